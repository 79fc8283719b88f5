import json
from pathlib import Path

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import Config, InputError
from fedjax_guard.report import verdict
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.knots import knots
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running import uploads
from fedjax_guard.workflow.settling.settle import settle
from fedjax_guard.workflow.study import conduct
from fedjax_guard.workflow.sweeping.grid import cross

ELM = {"model": "elm", "hidden": "32", "clients": 5, "repair": "none", "backdoor_guard": "none"}


def run(data, **options):
    with conduct({"run": Config(**ELM | options)}, data, Progress()) as study:
        (result,) = study.runs
        with np.load(study.folder / result.scores_file) as scores:
            return result, scores["probabilities"]


def test_the_federated_fit_is_the_pooled_one_and_its_bytes_are_counted(flows, monkeypatch):
    monkeypatch.setattr(uploads, "_KEPT_BYTES", 1)
    result, federated = run(flows, aggregator="mean", score_train=True)
    _, pooled = run(flows, algorithm="pooled")
    np.testing.assert_allclose(federated, pooled, atol=1e-3)
    assert len(result.rounds) == result.config["rounds"] == 1
    assert result.communication["uplink_bytes"] == 5 * 4 * (32 * 33 // 2 + 32 * 3 + 3)
    assert np.sum(result.train_metrics["confusion"]) == result.data["train_rows"]

    guarded, bounded = run(flows)
    np.testing.assert_allclose(bounded, pooled, atol=0.05)
    assert "bounded" in guarded.guards
    assert guarded.metrics["accuracy"] > 0.9
    assert not any(client["suspected"] for client in guarded.clients)


def test_a_forger_wrecks_the_plain_sum_but_is_caught_by_default(flows):
    assert run(flows, attack="sign_flip", aggregator="mean")[0].metrics["accuracy"] < 0.6
    for options in ({"attack": "sign_flip"}, {"attack": "nan"}):
        result, _ = run(flows, **options)
        assert result.metrics["accuracy"] > 0.9
        assert [c["suspected"] for c in result.clients] == [c["poisoned"] for c in result.clients]
        assert result.rounds[0]["rejected_updates"] == 1
    assert run(flows, attack="nan", aggregator="mean")[0].metrics["accuracy"] > 0.9


def test_a_round_of_liars_alone_ends_with_a_useless_model_and_no_crash(flows):
    result, probabilities = run(flows, attack="nan", attackers=1, backdoor_guard="cells")
    assert result.rounds[0]["accepted_updates"] == 0
    np.testing.assert_allclose(probabilities, 1 / 3, rtol=1e-5)
    assert "the model learnt nothing" in verdict.warnings(result)[0]


def test_one_large_client_cannot_set_an_indicators_knots():
    features, sizes = np.zeros((120, 2), "f"), np.array([10, 10, 100])
    features[::2, 0], features[20:] = 1, 1
    cohort = Cohort(("a", "b", "c"), sizes, features, np.zeros(120, int), number_columns=0)
    half, rare = knots(Config(scaler_guard=True), cohort).sum(axis=0)
    assert (half, rare) in ((16, 1), (17, 1))
    assert knots(Config(scaler_guard=False), cohort).sum(axis=0).min() > 24


def test_a_settled_config_is_accepted_and_a_sweep_gives_each_model_its_own_options():
    grid = cross(Config(proximal=0.1, dropout=0.2), {"model": "mlp,elm", "ridge": [1, 2]})
    settled = [settle(config) for config in grid.configs.values()]
    assert [(c.ridge, c.proximal) for c in settled] == [(None, 0.1), (1, None), (2, None)]
    assert [settle(config) for config in settled] == settled
    with pytest.raises(InputError, match="--ridge"):
        cross(Config(ridge=1), {"model": "mlp,inception_time"})


def test_a_classifier_that_refuses_the_rows_is_named():
    few = {"f0": np.arange(6.0), "label": np.array(["a", "b"] * 3)}
    with pytest.raises(InputError, match=r"--model=.*knn: .*n_neighbors"):
        run(few, model="experiments.acdiiot_bssa.baselines:knn", algorithm="pooled", clients=1)


def test_selection_keeps_whole_columns_in_front_of_any_model(flows, small):
    random = np.random.default_rng(1)
    table = {
        "noise": flows["f3"],
        "f0": flows["f0"],
        "port": random.choice(["a", "b"], 450).astype(object),
        "kind": np.where(flows["label"] == "scan", "syn", random.choice(["x", "y"], 450)),
        "label": flows["label"],
    }
    search = {"select_features": "bssa", "selection_population": 6, "selection_steps": 6}
    result = fedjax_guard.run(small | search | {"error_weight": 0.7}, table)
    assert result.data["features"] == ["f0", "kind"]
    assert result.metrics["accuracy"] > 0.9
    assert len(result.selection["history"]) == 6
    folder = Path(result.config["out"])
    assert "f0, kind" in (folder / "report.html").read_text()
    assert (folder / "figures" / "searches.pdf").exists()
    found = fedjax_guard.predict(folder, {name: table[name] for name in ("kind", "f0", "label")})
    assert found.metrics["accuracy"] > 0.9


def test_results_that_were_stored_without_the_newer_fields_still_open(flows):
    result, _ = run(flows)
    path = Path(result.config["out"]) / "results.json"
    stored = json.loads(path.read_text())
    for field in ("train_metrics", "selection", "tuning"):
        del stored["runs"][0][field]
    path.write_text(json.dumps(stored))
    assert run(flows)[0] == result


def test_a_scikit_learn_classifier_trains_on_the_pooled_rows(flows):
    model = "experiments.acdiiot_bssa.baselines:svm"
    result, probabilities = run(flows, model=model, algorithm="pooled", holdout="scan")
    assert np.all(probabilities[:, 2] == 0)
    assert all(row["recall"] > 0.9 for row in result.metrics["per_class"][:2])
    with pytest.raises(InputError, match="needs --algorithm=pooled"):
        run(flows, model=model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": "64,32"}, "one layer"),
        ({"algorithm": "scaffold"}, "--algorithm=scaffold does not apply"),
        ({"participation": 0.5}, "--participation=0.5 does not apply"),
        ({"attack": "alie", "attack_start": 2}, "--attack_start=2"),
        ({"attack": "alie", "hidden": 16_000}, "Lower --hidden or --clients"),
        ({"model": "mlp", "tune_elm": "aoa"}, "needs --model=elm"),
        ({"model": "mlp", "weight_scale": 2}, "--weight_scale=2.0 does not apply"),
        ({"proximal": 0.1}, "--proximal=0.1 does not apply"),
        ({"local_epochs": 9}, "--local_epochs=9 does not apply"),
        ({"tune_elm": "aoa", "ridge": 1}, "chooses --ridge"),
        ({"tune_elm": "gwo", "tuning_population": 2}, "--tuning_population.*at least 3"),
        ({"select_features": "bssa", "selection_population": 1}, "at least 2"),
    ],
)
def test_options_that_do_not_fit_are_refused(flows, options, message):
    with pytest.raises(InputError, match=message):
        run(flows, **options)


@pytest.mark.realdata
class TestOnRealTraffic:
    """N-BaIoT: Meidan et al., 2018, CC BY 4.0. Edge-IIoTset: Ferrag et al., 2022."""

    @pytest.mark.parametrize(
        ("path", "least"),
        [("nbaiot/nbaiot_sample.parquet", 0.994), ("edge_iiot/zeek_flows.csv", 0.993)],
    )
    def test_the_default_elm_is_accurate(self, real_data, path, least):
        assert fedjax_guard.run({"model": "elm"}, real_data / path).metrics["accuracy"] >= least

    def test_bssa_keeps_a_few_features_and_the_accuracy(self, real_data):
        options = {"model": "elm", "select_features": "bssa"}
        result = fedjax_guard.run(options, real_data / "nbaiot" / "nbaiot_sample.parquet")
        assert len(result.data["features"]) <= 10
        assert result.metrics["accuracy"] >= 0.994

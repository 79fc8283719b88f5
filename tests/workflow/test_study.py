import dataclasses
import json
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fedjax_guard
from fedjax_guard import Config, InputError
from fedjax_guard.workflow.progress import Progress


def test_a_path_a_frame_and_arrays_give_the_same_run(small, flows, flows_csv, capsys):
    frame = pd.DataFrame(flows)
    arrays = frame.drop(columns="label").to_numpy(), flows["label"]
    first, *others = (
        fedjax_guard.run(small | {"out": f"run{number}"}, data)
        for number, data in enumerate([flows_csv, frame, arrays])
    )
    assert first.metrics["accuracy"] > 0.95
    assert [run.metrics for run in others] == [first.metrics] * 2
    assert not capsys.readouterr().out


def test_results_json_has_the_promised_fields(small, flows):
    result = fedjax_guard.run(small | {"attack": "sparse_noise", "score_clients": True}, flows)
    folder = Path(result.config["out"])
    stored = json.loads((folder / "results.json").read_text())
    (run,) = stored["runs"]
    assert folder.parent == Path("runs")
    assert stored["format_version"] == 1
    assert run == vars(result)
    assert run["config"].keys() == {field.name for field in dataclasses.fields(Config)}
    assert (run["data"]["train_rows"], run["data"]["test_rows"]) == (360, 90)
    assert run["data"]["features"] == ["f0", "f1", "f2", "f3"]
    assert run["privacy"] is run["metrics"]["backdoor_success"] is None
    assert [(c["name"], c["rows"], c["suspected"]) for c in run["clients"]] == [
        ("0", 180, False),
        ("1", 180, False),
    ]
    assert sorted(client["poisoned"] for client in run["clients"]) == [False, True]
    sent = 3 * 2 * 4 * (4 * 8 + 8 + 8 * 3 + 3)  # rounds, clients, bytes, weights
    promised = {"uplink_bytes": sent, "uncompressed_bytes": sent, "tiers": None}
    assert promised.items() <= run["communication"].items()
    assert len(run["rounds"]) == 3
    last = run["rounds"][-1]
    assert 0.5 < last["worst_client_accuracy"] <= last["best_client_accuracy"] <= 1
    assert last["global_accuracy"] == pytest.approx(run["metrics"]["accuracy"])

    with np.load(folder / run["scores_file"]) as scores:
        truth, called = scores["labels"], scores["probabilities"].argmax(axis=1)
        assert scores["classes"][truth].tolist() == flows["label"][scores["rows"]].tolist()
    expected = {
        "accuracy": np.mean(truth == called),
        "macro_f1": metrics.f1_score(truth, called, average="macro"),
        "detection_rate": np.mean(called[truth > 0] > 0),
        "false_alarm_rate": np.mean(called[truth == 0] > 0),
    }
    assert {name: run["metrics"][name] for name in expected} == pytest.approx(expected)


def test_text_columns_and_missing_cells_train(small, flows):
    flows["f0"][::7] = np.nan
    del flows["f2"], flows["f3"]
    flows["proto"] = np.where(flows["label"] == "scan", "udp", "tcp")
    result = fedjax_guard.run(small, flows)
    assert result.data["features"] == ["f0", "f1", "proto"]
    assert result.metrics["accuracy"] > 0.9


class Watcher(Progress):
    def __init__(self, stop_at=None):
        self.begun, self.stop_at = [], stop_at

    def work(self, what, done, total, status=""):
        name = what.split()[-1]
        if not done:
            self.begun.append(name)
        elif name == self.stop_at:
            raise KeyboardInterrupt


def test_an_interrupted_study_carries_on(small, flows):
    def study(out, watcher, seeds=(0, 1)):
        configs = {f"seed{seed}": Config(**small, seed=seed, out=out) for seed in seeds}
        return fedjax_guard.run_study(configs, flows, watcher).runs

    with pytest.raises(KeyboardInterrupt):
        study("broken", Watcher(stop_at="seed1"))
    resumed = study("broken", watcher := Watcher())
    assert watcher.begun == ["seed1"]
    assert [run.rounds for run in resumed] == [run.rounds for run in study("whole", Watcher())]
    assert resumed[0].rounds != resumed[1].rounds
    with pytest.raises(InputError, match=r"flags or data\. It has no run named seed2\."):
        study("whole", Watcher(), seeds=(0, 1, 2))


def test_every_config_is_checked_before_any_trains(small, flows):
    configs = {"good": Config(**small), "bad": Config(**small | {"clients": 9999})}
    with pytest.raises(InputError, match="--clients=9999"):
        fedjax_guard.run_study(configs, flows, watcher := Watcher())
    assert not watcher.begun


def test_a_mistyped_option_is_named():
    with pytest.raises(InputError, match="Did you mean 'rounds'"):
        fedjax_guard.run({"round": 3})


@pytest.fixture
def own_parts(tmp_path, monkeypatch):
    source = """
        import flax.linen as nn
        import jax.numpy as jnp
        from fedjax_guard.attacks import Attack
        from fedjax_guard.defenses import Aggregator, Repair, Repaired

        def linear(num_classes):
            return nn.Dense(num_classes)

        def rotate():
            return Attack(lambda key, rows: rows._replace(labels=(rows.labels + 1) % 3))

        def rotate_back():
            def apply(key, rows, screen):
                return Repaired(rows._replace(labels=(rows.labels + 2) % 3), {})
            return Repair(apply)

        def first_round_only():
            def aggregate(updates, calls):
                return updates.vectors.mean(axis=0) * (calls == 0), calls + 1
            return Aggregator(aggregate, lambda _: jnp.int32(0))

        def nothing():
            return 3
    """
    (tmp_path / "own_parts.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("own_parts")
@pytest.mark.parametrize(("threat", "repaired"), [("tampered", True), ("malicious", False)])
def test_a_users_parts_drop_in(small, flows, threat, repaired):
    parts = {
        "model": "own_parts:linear",
        "attack": "own_parts:rotate",
        "repair": "own_parts:rotate_back",
        "aggregator": "own_parts:first_round_only",
    }
    options = {"attackers": 1, "defenses": "on", "threat": threat, "learning_rate": 0.3}
    result = fedjax_guard.run(small | parts | options, flows)
    assert [client["changed_cells"] for client in result.clients] == [180 * repaired] * 2
    assert (result.metrics["accuracy"] > 0.8) == repaired
    assert len({figures["test_loss"] for figures in result.rounds}) == 1


@pytest.mark.usefixtures("own_parts")
@pytest.mark.parametrize("kind", ["model", "attack", "aggregator"])
def test_a_users_part_of_the_wrong_type_is_refused_by_name(small, flows, kind):
    with pytest.raises(InputError, match=f"--{kind}=own_parts:nothing"):
        fedjax_guard.run(small | {kind: "own_parts:nothing"}, flows)

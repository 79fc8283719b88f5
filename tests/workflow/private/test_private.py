import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import Config, InputError
from fedjax_guard.workflow.preparing.dealing import deal
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan
from fedjax_guard.workflow.settling.settle import settle

PRIVATE = {"clients": 2, "rounds": 30, "hidden": "8", "defenses": "none", "epsilon": 8}


def with_canary(table, **cells):
    return {name: np.insert(each, 0, cells.get(name, each[0])) for name, each in table.items()}


def test_a_private_run_learns_keeps_its_budget_and_stores_no_secret(flows, flows_csv, capsys):
    from fedjax_guard.cli.main import main

    with flows_csv.open("a") as file:
        file.write("123456,0,0,0,canary\n")
    flags = [f"--{name}={value}" for name, value in PRIVATE.items()]
    assert main(["train", f"--data={flows_csv}", *flags, "--noise_seed", "zebra", "--out=a"]) == 0
    said = capsys.readouterr().out
    (run,) = json.loads(Path("a/results.json").read_text())["runs"]
    spent = [figures["epsilon"] for figures in run["rounds"]]
    assert spent == sorted(set(spent))
    assert 7.9 < spent[-1] == run["privacy"]["epsilon"] <= 8
    names = [each["name"] for each in run["privacy"]["mechanisms"]]
    assert names == ["classes", "scaler", "gradients"]
    assert run["metrics"]["accuracy"] > 0.9
    assert "hides any one row" in said
    assert "hides any one row" in Path("a/report.html").read_text()

    files = [path for path in Path("a").rglob("*") if path.is_file()]
    assert "zebra" not in said
    assert not any(b"zebra" in path.read_bytes() or path.name == "secret" for path in files)
    detector = fedjax_guard.load_detector("a")
    assert detector.classes == ("benign", "flood", "scan")
    assert detector.cells is detector.limits is None
    assert np.mean(fedjax_guard.predict("a", flows).prediction == flows["label"]) > 0.9


def test_only_a_noise_seed_repeats_the_noise(flows):
    def losses(out, **options):
        run = fedjax_guard.run(PRIVATE | options | {"out": out}, flows)
        return [figures["test_loss"] for figures in run.rounds]

    assert losses("a", noise_seed=1) == losses("b", noise_seed=1) != losses("c")
    assert losses("c") != losses("d")


def test_claims_for_the_score_are_paid_for_and_amplify_nothing(flows):
    options = {"clients": 4, "select_clients": "score", "compress": "topk_quantize", "keep": 0.5}
    run = fedjax_guard.run(PRIVATE | options | {"noise_seed": 0}, flows)
    *_, gradients, claims = run.privacy["mechanisms"]
    assert (gradients["sample_rate"], gradients["count"]) == (0.1, 30)
    assert (claims["name"], claims["count"]) == ("accuracy claims", 30)
    assert max(max(figures["claimed_accuracies"]) for figures in run.rounds) > 1
    assert run.privacy["epsilon"] <= 8


def test_a_malicious_client_does_not_clip_its_gradients(flows):
    options = PRIVATE | {"attack": "label_flip", "privacy_clip": 1e-6, "rounds": 1}
    tampered, malicious = (
        fedjax_guard.run(options | {"threat": threat}, flows).rounds[0]["weight_change"]
        for threat in ("tampered", "malicious")
    )
    assert tampered < 1e-4 < 1e-2 < malicious


def test_bare_noise_runs_a_robust_rule_and_promises_nothing(flows, small):
    options = {"noise_multiplier": 0.01, "noise_at": "server", "clients": 5, "defenses": "on"}
    run = fedjax_guard.run(small | options | {"aggregator": "median", "noise_seed": 0}, flows)
    assert run.privacy["epsilon"] is run.rounds[-1]["epsilon"] is None
    assert run.metrics["accuracy"] > 0.8


@pytest.mark.parametrize("duplicates", ["drop", "keep"])
@pytest.mark.parametrize("partition", ["iid", "dirichlet", "quantity", "column"])
def test_a_row_more_moves_no_other(flows, partition, duplicates):
    table = flows | {"site": np.array(["x", "y"], object)[np.arange(450) // 225]}
    config = Config(
        epsilon=3, clients=2, client_column="site", partition=partition, duplicates=duplicates
    )

    def places(columns):
        ((_, settled, (read, _, _)),) = plan({"run": config}, columns, Progress())
        test, shares, _ = deal(settled, read)
        return {
            (name, read.numbers[row].tobytes())
            for name, rows in (shares | {"test": test}).items()
            for row in rows
        }

    before = places(table)
    for canary in ({"f0": 9.5, "label": "a new class"}, {"site": "y"}):
        after = places(with_canary(table, **canary))
        assert before <= after
        assert len(after - before) <= 1


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({}, 0.5),
        ({"select_clients": "uniform"}, 1),
        ({"select_clients": "poisson", "noise_at": "clients"}, 1),
    ],
)
def test_only_secret_poisson_sampling_amplifies(options, rate):
    from fedjax_guard.workflow.private.budget import budget

    config = settle(Config(privacy="client", participation=0.5, rounds=2, **options))
    assert budget(config, (), 10).training.sample_rate == rate


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "--epsilon=0: must be a number above 0"),
        ({"delta": 1}, "--delta=1: must be a number above 0, below 1"),
        ({"noise_multiplier": 0.3}, "cannot be met by --noise_multiplier=0.3"),
        ({"repair": "cells"}, "cannot cover --repair=cells"),
        ({"backdoor_guard": "cells"}, "cannot cover --backdoor_guard=cells"),
        ({"aggregator": "fltrust"}, "without noise"),
        ({"max_rows": 100}, "cannot cover --max_rows"),
        ({"split": "time"}, "cannot cover --split=time"),
        ({"tune_rates": "pso_gwo"}, "cannot cover --tune_rates"),
        ({"privacy": "client", "aggregator": "median"}, "sized for a plain sum"),
        ({"privacy": "client", "select_clients": "score"}, "score is a release"),
        ({"privacy": "client", "attack": "alie"}, "honest updates before the noise"),
        ({"privacy": "client"}, "too few clients share a class"),
        ({"model": "elm"}, "excludes --model=elm"),
        ({"model": "inception_time"}, "BatchNorm"),
        ({"algorithm": "scaffold"}, "control variates"),
        ({"cut_layer": 1}, "excludes split learning"),
        ({"classes": "benign,other"}, "fewer than two"),
        ({"sample_rate": 0.1, "batch_size": 8}, "decide the same thing"),
    ],
)
def test_what_cannot_be_promised_is_refused(flows, options, message):
    with pytest.raises(InputError, match=message):
        fedjax_guard.run({"epsilon": 3, "rounds": 2, "noise_seed": 0} | options, flows)


def test_privacy_none_clears_the_rest_so_that_a_sweep_can_compare():
    plain = settle(Config())
    assert dataclasses.asdict(settle(Config(privacy="none", epsilon=3))) == vars(plain)


@pytest.mark.realdata
def test_record_privacy_on_nbaiot(real_data):
    data = real_data / "nbaiot" / "nbaiot_sample.parquet"
    assert fedjax_guard.run({"epsilon": 3, "noise_seed": 0}, data).metrics["accuracy"] > 0.95

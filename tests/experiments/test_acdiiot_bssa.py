import json
from pathlib import Path

import pytest

from experiments.acdiiot_bssa.__main__ import main
from experiments.acdiiot_bssa.grid import Grid, configs
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan


def test_a_small_study_fills_its_tables(flows_csv, capsys):
    runs = ["--stages=bssa+elm+aoa,elm", "--baselines=knn", "--hidden=32"]
    brief = ["--selection_steps=3", "--tuning_population=1", "--tuning_steps=1"]
    assert main([f"--data={flows_csv}", *runs, *brief, "--out=study"]) == 0
    ours, plain, knn = json.loads(Path("study/results.json").read_text())["runs"]
    assert "f3" not in ours["data"]["features"]
    assert ours["tuning"]["precision"] >= ours["tuning"]["history"][-1]
    assert min(run["metrics"]["accuracy"] for run in (ours, plain, knn)) > 0.85
    assert knn["train_metrics"]["accuracy"] == 1
    assert "not the paper's rows" in capsys.readouterr().out
    table = Path("study/tables/test.csv").read_text()
    assert "knn,published,none,none,,69.33" in table
    assert f"{100 * plain['metrics']['one_vs_rest_accuracy']:.2f}" in table


@pytest.mark.parametrize("flag", ["--model=mlp", "--stages=", "--baselines=tree", "--hidden=8,8"])
def test_bad_input_exits_2(flag, capsys):
    assert main([flag]) == 2
    assert flag.partition("=")[0] in capsys.readouterr().err


def test_the_elms_settings_reach_the_stages_that_do_not_tune_them(flows):
    given = {"ridge": 2, "activation": "relu", "weight_scale": 4, "learning_rate": 0.01}
    planned = {each.name: each.config for each in plan(configs(given, Grid()), flows, Progress())}
    assert [planned[name].ridge for name in ("elm", "elm+aoa", "dnn")] == [2, None, None]
    assert planned["dnn"].learning_rate == 0.01
    assert planned["dnn"].rounds == planned["inception_time"].rounds

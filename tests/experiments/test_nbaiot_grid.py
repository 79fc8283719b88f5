import csv
import dataclasses
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import experiments
from experiments.nbaiot import layout
from experiments.nbaiot.__main__ import main
from experiments.nbaiot.grid import Grid, configs
from fedjax_guard.cli import flags
from fedjax_guard.workflow.config import SECTIONS, Config
from fedjax_guard.workflow.settling.settle import settle


def listed(name):
    path = Path(experiments.__file__).parent / "flags" / f"nbaiot_{name}.flags"
    given = flags.parse([f"--flagfile={path}"], (Grid, *SECTIONS))
    grid = Grid(**{f.name: given.pop(f.name) for f in dataclasses.fields(Grid) if f.name in given})
    return {name: settle(run) for name, run in configs(Config(**given), grid).items()}


# A seed has a clean run, 2 repairs of clean data, 4 methods and 4 more β a level, and 4 by round.
@pytest.mark.parametrize(("name", "count"), [("quick", 9), ("paper", 3 * 39), ("strict", 3 * 39)])
def test_each_flagfile_gives_its_runs(name, count):
    runs = listed(name)
    assert len(runs) == len(set(runs.values())) == count
    for title, run in runs.items():
        method, _, level = title.partition("#")[0].partition("@")
        assert run.attackers == float(level or 0)
        assert run.seed == int(title.partition("#")[2] or 0)
        assert (run.defenses == "none") == (method in ("attacked", "rounds"))
        if "ialm" in method:
            assert run.repair == method
        if method.startswith("beta="):
            assert (run.repair, run.beta) == ("momentum_ialm", float(method[5:]))


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("paper", ("keep", "keep", "zscore", "raw", "inception_transformer")),
        ("strict", ("drop", "remove", "quantile", "scaled", "mlp")),
    ],
)
def test_every_run_keeps_its_protocol(name, protocol):
    runs = listed(name).values()
    assert {(r.duplicates, r.leaks, r.scaler, r.noise_units, r.model) for r in runs} == {protocol}


def test_a_tiny_study_fills_every_table(flows):
    pd.DataFrame(flows).assign(site=np.arange(450) % 2).to_csv("sites.csv", index=False)
    options = (
        "--data=sites.csv --client_column=site --partition=iid --clients=2 --rounds=2 --hidden=8 "
        "--tables=levels,harm,rounds,beta,timing,devices,holdout --levels=0.5 --betas=0.5 "
        "--round_levels=0 --seeds=2 --out=out"
    )
    assert main(options.split()) == 0
    tables = {
        path.stem: list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
        for path in Path("out/tables").glob("*.csv")
    }
    assert {name: len(rows) for name, rows in tables.items()} == {
        **dict.fromkeys(["rounds", "devices", "device_support", "holdout", "clients"], 2),
        **{"runs": 7, "levels": 15, "timing": 4, "beta": 1, "classes": 3},
    }
    runs = {run["name"]: run for run in json.loads(Path("out/results.json").read_text())["runs"]}
    ours = [100 * runs[f"ialm@0.5#{seed}"]["metrics"]["accuracy"] for seed in (0, 1)]
    row, projected, quoted = (row for row in tables["levels"] if row["run"] == "ialm@0.5")
    assert float(row["accuracy"]) == pytest.approx(np.mean(ours), abs=0.006)
    assert float(row["accuracy sd"]) == pytest.approx(np.std(ours, ddof=1), abs=0.006)
    assert projected["source"] == "ours, projected"
    assert (quoted["source"], quoted["accuracy"]) == ("published", "77.58")
    assert [row["repeats"] for row in tables["timing"]] == ["20"] * 4
    assert [row["held-out class"] for row in tables["holdout"]] == ["flood", "scan"]
    assert [row["test rows"] for row in tables["devices"]] == ["225", "225"]


def test_the_table_by_round_ends_where_the_shortest_repeat_does():
    repeats = [SimpleNamespace(rounds=range(count)) for count in (1000, 53)]
    assert layout._shown_rounds(repeats)[-1] == (53, (52, 52))

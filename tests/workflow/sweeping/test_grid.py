import itertools
from pathlib import Path

import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.workflow.sweeping.axes import label, read_axes
from fedjax_guard.workflow.sweeping.grid import cross


@pytest.mark.parametrize(
    ("flag", "given", "values"),
    [
        ("rounds", "1, 2", (1, 2)),
        ("rounds", np.arange(1, 3), (1, 2)),
        ("rounds", 5, (5,)),
        ("header", "true,false", (True, False)),
        ("repair", [None, "none"], (None, "none")),
        ("hidden", "128,64", ((128, 64),)),
        ("hidden", "[128,64], [8],4", ((128, 64), (8,), (4,))),
        ("hidden", [(8, 4), "2,1"], ((8, 4), (2, 1))),
        ("drop", "", ((),)),
        ("drop", "Flow Bytes/s,rate [Hz]", (("Flow Bytes/s", "rate [Hz]"),)),
        ("drop", "[],[a,rate [Hz]]", ((), ("a", "rate [Hz]"))),
        ("holdout", "[DoS, slow],scan", ("DoS, slow", "scan")),
        ("data", "a.csv,b.csv", ("a.csv", "b.csv")),
        ("data", "one,file.csv", ("one,file.csv",)),
        ("data", "[ab]*.csv", ("[ab]*.csv",)),
        ("out", "new,folder", ("new,folder",)),
    ],
)
def test_lists_are_read_by_one_rule(flag, given, values):
    Path("one,file.csv").touch()
    assert read_axes(Config(), {flag: given}, None)[flag] == values


def test_labels_read_back_as_their_values():
    lists = {"hidden": ((8, 4), ()), "attackers": (0.0, 1e-5), "label": ("a,b", "c")}
    written = {flag: ",".join(map(label, values)) for flag, values in lists.items()}
    assert read_axes(Config(), written, None) == {"seed": (0,), **lists}


@pytest.mark.parametrize(
    ("lists", "options", "named"),
    [
        ({"round": [1]}, {}, "Did you mean 'rounds'"),
        ({"rounds": []}, {}, "--rounds: give from 1"),
        ({"rounds": itertools.count(1)}, {}, "--rounds: give from 1"),
        ({"rounds": "1,,2"}, {}, "one of the values is empty"),
        ({"rounds": "1,0"}, {}, "--rounds=0"),
        ({"dropout": "0.1,.10"}, {}, "0.1 is listed twice"),
        ({"out": ["a", "b"]}, {}, "one folder"),
        ({"seed": "0,1"}, {"seeds": 2}, "--seeds=2, but --seed"),
        ({"rounds": range(1, 101)}, {"seeds": 101}, "101 of --seed × 100 of --rounds make 10,100"),
        ({"defenses": "on,none", "repair": "none,ialm"}, {}, "run defenses=none repair=ialm"),
        ({"rounds": "1,2"}, {"baseline": "rounds=3"}, "rounds=3 is not one of 1, 2"),
        ({"rounds": "1,2"}, {"baseline": "repair=none"}, "--repair is not swept"),
        ({"rounds": "1,2"}, {"baseline": "3"}, "no swept flag's value"),
        ({"rounds": "1,2", "heads": "1,2"}, {"baseline": "2"}, "of --heads and --rounds"),
    ],
)
def test_a_bad_grid_is_refused_with_its_cause(lists, options, named):
    with pytest.raises(InputError, match=named):
        cross(Config(), lists, **options)


def test_runs_that_share_their_rows_are_neighbours_in_whatever_order_flags_come():
    grid = cross(Config(seed=7), {"rounds": "1,2", "scaler": "zscore,minmax"}, seeds=2)
    assert list(grid.configs) == [
        f"scaler={scaler} rounds={rounds}#{seed}"
        for seed in (7, 8)
        for scaler in ("zscore", "minmax")
        for rounds in (1, 2)
    ]
    assert grid.configs["scaler=minmax rounds=1#8"] == Config(scaler="minmax", rounds=1, seed=8)


def test_cells_without_an_attacker_are_one_run():
    lists = {"attack": "none,sparse_noise", "attackers": "0,0.5", "poison_rate": "0.1,0.2"}
    grid = cross(Config(), lists)
    attacked = [f"attack=sparse_noise attackers=0.5 poison_rate={rate}" for rate in (0.1, 0.2)]
    assert [cell.name for cell in grid.cells] == ["attack=none"] * 6 + attacked
    assert list(grid.configs) == ["attack=none", *attacked]


def test_a_backdoor_without_attackers_keeps_a_run_to_measure_its_trigger():
    grid = cross(Config(attackers=0), {"attack": "none,backdoor,alie+ipm"})
    assert [cell.name for cell in grid.cells] == ["attack=none", "attack=backdoor", "attack=none"]


@pytest.mark.parametrize(
    ("flag", "ignores", "reads", "option"),
    [
        ("repair", "cells", "momentum_ialm", "beta"),
        ("attack", "alie", "alie+label_flip", "poison_rate"),
        ("aggregator", "mean", "krum", "tolerated"),
        ("pre_aggregators", "[]", "[arc,clipping]", "clip_norm"),
    ],
)
def test_an_option_that_no_chosen_part_reads_adds_no_run(flag, ignores, reads, option):
    grid = cross(Config(), {flag: f"{ignores},{reads}", option: "0.1,0.2"})
    distinct = [f"{flag}={reads} {option}={value}" for value in (0.1, 0.2)]
    assert list(grid.configs) == [f"{flag}={ignores}", *distinct]


def test_an_option_that_a_users_part_reads_keeps_runs_apart(tmp_path, monkeypatch):
    (tmp_path / "reads_options.py").write_text("def rule(beta, poison_rate): ...")
    monkeypatch.syspath_prepend(tmp_path)
    lists = {"beta": "0.1,0.2", "poison_rate": "0.1,0.2"}
    assert len(cross(Config(aggregator="reads_options:rule"), lists).configs) == 4


def test_a_hash_in_a_value_does_not_pass_for_a_seed():
    grid = cross(Config(), {"label": "a#1,a%231"}, seeds=2)
    assert len(grid.configs) == 4
    assert len({name.partition("#")[0] for name in grid.configs}) == 2


@pytest.mark.parametrize(
    ("lists", "given", "baseline"),
    [
        ({"rounds": "1,2", "repair": "none,cells"}, None, {"repair": "none"}),
        ({"rounds": "1,2", "dropout": "0,0.5"}, None, {"rounds": 1, "dropout": 0}),
        ({"rounds": "1,2", "repair": "none,cells"}, "cells", {"repair": "cells"}),
        ({"dropout": [0, 3 * 0.1]}, {"dropout": 0.3}, {"dropout": 3 * 0.1}),
        (
            {"rounds": "1,2", "hidden": "[4],[8,4]"},
            "hidden=[8,4],rounds=2",
            {"hidden": (8, 4), "rounds": 2},
        ),
    ],
)
def test_the_baseline_is_the_first_defence_unless_named(lists, given, baseline):
    assert cross(Config(), lists, baseline=given).baseline == baseline

import base64
import csv
import dataclasses
import html
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from scipy import stats

import fedjax_guard
from fedjax_guard import Config
from fedjax_guard.report import terminal
from fedjax_guard.report.page import write_report
from fedjax_guard.report.sweep import figures, layout
from fedjax_guard.report.sweep.measures import ACCURACY, BACKDOOR
from fedjax_guard.report.sweep.terminal import show
from fedjax_guard.report.verdict import first_warnings
from fedjax_guard.workflow.config import fill
from fedjax_guard.workflow.settling.settle import settle
from fedjax_guard.workflow.study import Study
from fedjax_guard.workflow.sweeping.grid import cross

LISTS = {"attack": "none,sparse_noise", "attackers": "0,0.25,0.5", "repair": "none,cells"}
TRAINED = []


@pytest.fixture
def real_run(small, flows):
    if not TRAINED:
        TRAINED.append(fedjax_guard.run(small, flows))
    return TRAINED[0]


def accuracy(config):
    """Falls with the attackers: a tenth as fast with the repair, and faster at later seeds."""
    share = config.attackers * (config.attack != "none") * (1 + config.seed**2 / 10)
    return 0.99 - config.seed / 100 - share * (0.1 if config.repair == "cells" else 1)


@pytest.fixture
def swept(real_run):
    """Makes up a grid's results. Attacked runs have a backdoor success, of 1 − accuracy."""

    def swept(lists, seeds=3, baseline=None):
        grid, runs = cross(Config(), lists, seeds, baseline), []
        for name, given in grid.configs.items():
            config = fill(settle(given), attackers=0.0, threat="tampered")
            backdoor = None if config.attack == "none" else 1 - accuracy(config)
            metrics = real_run.metrics | {"accuracy": accuracy(config), BACKDOOR.key: backdoor}
            changes = {"name": name, "config": vars(config), "metrics": metrics}
            runs.append(dataclasses.replace(real_run, **changes))
        return grid, runs

    return swept


def tables_of(grid, runs):
    return {
        table.name: [dict(zip(table.header, row, strict=True)) for row in table.rows]
        for table in layout.lay_out(grid, runs).tables
    }


def test_cells_that_are_one_run_share_a_row_that_claims_no_attackers(swept):
    rows = tables_of(*swept(LISTS))["cells"]
    assert len(rows) == 6
    assert [rows[0][key] for key in ("attackers", "threat", "accuracy", "backdoor success")] == [
        "any",
        "none",
        "98.00 ± 1.00",
        "–",
    ]
    assert rows[-1]["threat"] == "sparse_noise 50% tampered"


def test_differences_are_paired_by_seed(swept):
    grid, runs = swept(LISTS)
    repaired, baseline = (
        [100 * run.metrics["accuracy"] for run in runs if f"0.5 repair={repair}" in run.name]
        for repair in ("cells", "none")
    )
    expected = [np.mean(repaired) - np.mean(baseline)]
    expected += stats.ttest_rel(repaired, baseline).confidence_interval()
    *_, row = rows = tables_of(grid, runs)["differences_accuracy"]
    assert [each["attackers"] for each in rows] == ["any", "0.25", "0.5"]
    found = [float(row[key]) for key in ("difference", "95% low", "95% high")]
    assert found == pytest.approx(expected, abs=0.005)


def test_one_seed_gives_differences_from_the_chosen_baseline_without_intervals(swept):
    tables = tables_of(*swept(LISTS, seeds=1, baseline="attack=none"))
    rows = tables["differences_accuracy"]
    assert [row["difference"] for row in rows] == ["-25.00", "-2.50", "-50.00", "-5.00"]
    assert "95% low" not in rows[0]
    assert "differences_backdoor_success" not in tables


def test_the_worst_case_is_the_lowest_accuracy_and_the_highest_backdoor_success(swept):
    tables = tables_of(*swept(LISTS | {"attack": "sparse_noise", "attackers": "0.1,0.5,0.2"}, 1))
    assert [row["worst case"] for row in tables["map_accuracy"]] == ["49.00", "94.00"]
    assert [row["worst case"] for row in tables["map_backdoor_success"]] == ["51.00", "6.00"]


def test_the_map_has_a_panel_for_each_setting_that_adds_something(swept):
    grid, runs = swept(LISTS, seeds=1)
    assert [list(row.values()) for row in tables_of(grid, runs)["map_accuracy"]] == [
        ["attackers=0.25", "repair=none", "99.00", "74.00", "74.00"],
        ["attackers=0.25", "repair=cells", "99.00", "96.50", "96.50"],
        ["attackers=0.5", "repair=none", "99.00", "49.00", "49.00"],
        ["attackers=0.5", "repair=cells", "99.00", "94.00", "94.00"],
    ]
    said = layout.lay_out(grid, runs).summary[1]
    assert said.endswith("is repair=cells: 94.00%, at attack=sparse_noise attackers=0.5.")


def test_lines_follow_each_defence_in_order_of_the_flag(swept):
    charts = layout.lay_out(*swept(LISTS | {"attackers": "0.5,0,0.25"}, seeds=1)).charts
    (chart,) = (chart for chart in charts if chart.name == "accuracy_by_attackers")
    (axes,) = chart.draw().axes
    assert axes.get_title() == "attack=sparse_noise"
    np.testing.assert_allclose(
        [line.get_xydata() for line in axes.lines],
        [[[0, 0.99], [0.25, 0.74], [0.5, 0.49]], [[0, 0.99], [0.25, 0.965], [0.5, 0.94]]],
    )


def test_shades_keep_high_accuracies_apart_even_in_grey():
    fills = [figures.shade(ACCURACY, share)[0] for share in (0.1, 0.96, 0.995)]
    greys = np.array(list(map(to_rgb, fills))) @ [0.3, 0.59, 0.11]
    assert np.diff(greys).min() > 0.25


def test_a_users_values_stay_text_in_the_page_and_its_files(swept):
    values = ["<b>#1", "$x$", "=1+1"]
    grid, runs = swept({"label": values, "repair": "none,cells"})
    write_report(Study(Path("out"), runs), layout.lay_out(grid, runs), None)
    page = Path("out/report.html").read_text(encoding="utf-8")
    heat_map = base64.b64decode(re.search(r'base64,([^"]*)', html.unescape(page))[1]).decode()
    assert "<b>" not in page
    assert all(f"label={html.escape(value)}</text>" in heat_map for value in values)
    with Path("out/tables/cells.csv").open(encoding="utf-8-sig") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {"<b>#1", "$x$", "'=1+1"}
    assert r"\$x\$" in Path("out/tables/map_accuracy.tex").read_text(encoding="utf-8")


def test_two_thousand_runs_are_all_in_the_tables_and_only_the_first_in_the_figures(swept):
    lists = {"repair": "none,cells", "rounds": range(1, 251)}
    laid_out = layout.lay_out(*swept(lists, seeds=4))
    assert [len(table.rows) for table in laid_out.tables] == [500, 500, 250]
    assert "Only the first cells fit" in laid_out.charts[0].caption
    assert len(laid_out.charts[0].draw().axes) == figures.MOST_PANELS + 1


def test_warnings_are_said_once_and_only_the_first_few(real_run):
    def ignoring(count, name):
        figures = {"rejected_updates": count, "accepted_updates": 0}
        return dataclasses.replace(real_run, name=name, rounds=[figures])

    first, *others, last = first_warnings([ignoring(1 + n // 3, f"run{n}") for n in range(30)])
    assert first == (
        "run0 and 2 more: 1 of 1 updates were not finite and were ignored, "
        "so the model learnt nothing."
    )
    assert len(others) == 7
    assert last.startswith("And 2 more")


def test_a_narrow_terminal_cuts_no_figure_short(swept, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "80")
    grid, runs = swept(LISTS)
    show(terminal.Terminal(), grid.with_results(runs))
    shown = capsys.readouterr().out
    assert "(continued)" in shown
    assert "…" not in shown
    for table in layout.lay_out(grid, runs).tables:
        assert all(cell in shown for row in table.rows for cell in row if "±" in cell)

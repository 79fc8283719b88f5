"""The study's summary, tables and charts, with the published figures beside ours."""

import functools
import statistics
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from experiments.depoisoning_fsl import published
from experiments.depoisoning_fsl.grid import METHODS, Cell
from experiments.depoisoning_fsl.measures import labels_right, on_test_rows
from fedjax_guard.report.drawing import COLOURS, panel_grid
from fedjax_guard.report.layout import Chart, Layout
from fedjax_guard.report.tables import NOTHING, Table, percent, repeats, setting, spread_note
from fedjax_guard.workflow.storing.results import Result

Cells = dict[Cell, list[Result]]

_COLOURS = dict(zip(METHODS, (*COLOURS[:3], *COLOURS[4:]), strict=True))


def lay_out(runs: Sequence[Result]) -> Layout:
    """Makes a table for each data set. The run in detail is the last, at the highest rate."""
    cells = {Cell.named(name): group for name, group in repeats(runs).items()}
    tables, worst = list(dict.fromkeys(c.table for c in cells)), max(c.rate for c in cells)
    flipped = {
        t: {c: g for c, g in cells.items() if (c.table, c.rate) == (t, worst)} for t in tables
    }
    compared = [group[0] for group in flipped[tables[-1]].values()]
    return Layout(
        title="Flipped labels under federated split learning",
        headline=compared[-1],
        tables=[*(_scores(table, cells) for table in tables), *_search(cells, worst)],
        panels={t: [run for group in flipped[t].values() for run in group] for t in tables},
        compared=compared,
        summary=[_sentence(table, worst, flipped[table]) for table in tables],
        charts=[
            Chart(
                "flips",
                "Labels and accuracy as more labels are flipped",
                "A band spans the seeds. Dashed lines are the published accuracies.",
                functools.partial(_curves, cells, tables),
            )
        ],
    )


def _sentence(table: str, rate: float, cells: Cells) -> str:
    shares = ", ".join(
        f"{cell.method} {statistics.fmean(map(labels_right, group)):.1f}%"
        for cell, group in cells.items()
    )
    return f"Labels right on {table} at {rate:.0%} flips, by repair: {shares}."


def _scores(table: str, cells: Cells) -> Table:
    def row(cell: Cell, group: list[Result]) -> list[str]:
        _, *means = np.mean([on_test_rows(run) for run in group], axis=0)
        quoted = published.figures(*cell)
        return [
            *(cell.method, f"{cell.rate:.0%}", *setting(group[0])),
            percent(labels_right(run) / 100 for run in group),
            percent(run.metrics["accuracy"] for run in group),
            *(f"{mean:.3f}" for mean in means),
            *(NOTHING if figure is None else f"{figure:g}" for figure in quoted),
        ]

    own = {cell: group for cell, group in cells.items() if cell.table == table}
    theirs = ("paper's accuracy", "its corr.", "its MAE*", "its RMSE*")
    return Table(
        table,
        f"{table}: {next(iter(own.values()))[0].data['train_rows']:,} training rows",
        ["repair", "flipped", "threat", "guards", "labels right", *published.MEASURES, *theirs],
        [row(cell, group) for cell, group in own.items()],
        f"{spread_note(own.values())}Labels right and accuracy are in per cent, on training and on "
        "test rows. *Not comparable: the published errors contradict the published accuracy.",
    )


def _search(cells: Cells, rate: float) -> list[Table]:
    """Shows Algorithm 2's global loss in the rounds that try new settings."""
    searched = {c: g for c, g in cells.items() if (c.method, c.rate) == ("depoisoning", rate)}
    reports = {
        cell: [c["label_repair"] for run in group for c in run.clients if c["label_repair"]]
        for cell, group in searched.items()
    }
    rounds = range(max((len(each["losses"]) for r in reports.values() for each in r), default=0))
    rows = [
        [
            cell.table,
            *setting(group[0]),
            *(percent(_loss(run, number) for run in group) for number in rounds),
            str(statistics.mode(each["neighbors"] for each in reports[cell])),
        ]
        for cell, group in searched.items()
        if reports[cell]
    ]
    header = ["table", "threat", "guards", *(f"round {n + 1}" for n in rounds), "neighbours kept"]
    title = f"DepoisoningFSL's lowest loss so far, at {rate:.0%} flips (%)"
    caption = "The share of given labels that the repair contradicts, over all edge nodes."
    return [Table("repair_loss", title, header, rows, caption)] if rows else []


def _loss(run: Result, number: int) -> float | None:
    """A run that `--stop_below` ended has no figure for the later rounds."""
    return run.rounds[number]["repair_loss"] if number < len(run.rounds) else None


def _curves(cells: Cells, tables: list[str]) -> Figure:
    figure, grid = panel_grid(2, len(tables), 7.5 / max(len(tables), 2) + 0.5, 2.2)
    for table, (above, below) in zip(tables, grid.T, strict=True):
        for method, colour in _COLOURS.items():
            line = sorted(cell for cell in cells if cell[:2] == (table, method))
            if not line:
                continue
            rates = [100 * cell.rate for cell in line]
            for axes, measure in ((above, labels_right), (below, lambda r: on_test_rows(r)[0])):
                values = np.array([[measure(run) for run in cells[cell]] for cell in line])
                axes.plot(rates, values.mean(axis=1), ".-", color=colour, label=method)
                axes.fill_between(
                    rates, values.min(1), values.max(1), color=colour, alpha=0.2, lw=0
                )
            quoted = np.array([published.figures(*cell)[0] for cell in line], float)
            below.plot(rates, quoted, "--", color=colour, lw=0.8)
        above.set_title(table)
        below.set_xlabel("labels flipped (%)")
    grid[0, 0].set_ylabel("labels right (%)")
    grid[1, 0].set_ylabel("test accuracy (%)")
    grid[0, -1].legend(fontsize=7)
    return figure

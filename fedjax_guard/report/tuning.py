"""What a search's report shows: its winner, the Pareto front, and every candidate."""

import shlex
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from fedjax_guard.report import drawing, tables
from fedjax_guard.report.layout import Chart, Layout, plain_layout
from fedjax_guard.report.tables import NOTHING, Table
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.sweeping.axes import label
from fedjax_guard.workflow.tuning.journal import Search
from fedjax_guard.workflow.tuning.search import Tuning
from fedjax_guard.workflow.tuning.trials import Trial

_GREY, _ORANGE, _BLUE = "#aaaaaa", drawing.COLOURS[1], drawing.COLOURS[4]


def lay_out(tuning: Tuning) -> Layout:
    """Puts the search in front of its winner's run."""
    search, plain = tuning.search, plain_layout([tuning.result])
    caption = (
        "Each point is a candidate, on validation rows. None beats one on the front in accuracy, "
        "bytes and ε at once."
    )
    everyone = _table(search, "candidates", "Every candidate", search.trials)
    return plain._replace(
        title="Tuned federated intrusion detector",
        tables=[front_table(search), *plain.tables, everyone],
        summary=summary(tuning),
        charts=[Chart("pareto", "Pareto front", caption, lambda: _draw(search))],
    )


def front_table(search: Search) -> Table:
    """Lists the front, and the winner and the untuned run wherever they lie."""
    front = search.front
    others = [trial for trial in (search.winner, search.trials[0]) if trial not in front]
    shown = front + others[: 1 if search.winner is search.trials[0] else 2]
    return _table(search, "pareto", "Pareto front of accuracy, ε and bytes", shown)


def summary(tuning: Tuning) -> list[str]:
    """Says what won, what it gained, and how to train it again."""
    search, run = tuning.search, tuning.result
    winner, untuned = search.winner, search.trials[0]
    flags = " ".join(f"--{f}={as_text(v)}" for f, v in winner.flags.items() if v is not None)
    against = "No candidate beat the untuned run"
    if winner is not untuned:
        against = f"The untuned run has {_figures(untuned)}"
    private = (
        "No candidate trained on private rows, so only this run's ε is spent. Training it again "
        "spends that again."
    )
    return [
        f"Of {len(search.trials):,} candidates, the winner is {flags}.",
        f"On {search.validation_rows:,} validation rows of {search.source} it has "
        f"{_figures(winner)}. {against}.",
        f"Trained on all training rows, it scores {run.metrics['accuracy']:.2%} on "
        f"{run.data['test_rows']:,} test rows, on which no candidate trained or was scored.",
        *([] if winner.epsilon is None else [private]),
        f"To train it again: fedjax-guard train --flagfile={shlex.quote(str(tuning.flagfile))}",
    ]


def _figures(trial: Trial) -> str:
    budget = "" if trial.epsilon is None else f" and ε = {trial.epsilon:g}"
    return f"{trial.accuracy:.2%} accuracy for {trial.uplink_bytes:,} uplink bytes{budget}"


def _table(search: Search, name: str, title: str, trials: Sequence[Trial]) -> Table:
    flags = [flag for flag in search.space if flag != "epsilon"]
    options, winner = search.options, search.winner

    def row(trial: Trial) -> list[str]:
        roles = ["winner"] * (trial is winner) + ["untuned"] * (not trial.step)
        return [
            ", ".join(roles) or f"step {trial.step}",
            *(NOTHING if trial.flags[flag] is None else label(trial.flags[flag]) for flag in flags),
            tables.percent([trial.accuracy]),
            NOTHING if trial.epsilon is None else label(trial.epsilon),
            f"{trial.uplink_bytes:,}",
            f"{trial.objective:.4f}",
        ]

    names = [flag.replace("_", " ") for flag in flags]
    return Table(
        name,
        f"{title}, on validation rows",
        ["candidate", *names, "accuracy %", "ε", "uplink bytes", "objective"],
        list(map(row, trials)),
        f"The objective is {options.accuracy_weight:g} × error + {options.privacy_weight:g} × ε + "
        f"{options.bytes_weight:g} × bytes, the last two as shares of the untuned run's, "
        "uncompressed.",
    )


def _draw(search: Search) -> Figure:
    panels = [("uplink_bytes", "uplink bytes")] * any(each.uplink_bytes for each in search.trials)
    panels += [("epsilon", "ε")] * (search.winner.epsilon is not None)
    figure, (row,) = drawing.panel_grid(1, len(panels) + 1, 4.0, 3.0)
    for (cost, title), axes in zip(panels, row, strict=False):
        _trade_off(axes, search, cost)
        axes.set(xlabel=title, ylabel="validation error (%)")
    steps, objectives = np.array([(each.step, each.objective) for each in search.trials]).T
    lowest = [objectives[steps <= step].min() for step in np.unique(steps)]
    row[-1].plot(steps, objectives, ".", color=_GREY, label="candidate")
    row[-1].plot(np.unique(steps), lowest, color=_BLUE, label="best so far")
    row[-1].set(xlabel=f"step of {search.options.search}", ylabel="objective")
    row[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in row:
        drawing.logarithmic(axes)
    row[0].legend(fontsize=7)
    return figure


def _trade_off(axes: Axes, search: Search, cost: str) -> None:
    def points(trials: Sequence[Trial]) -> np.ndarray:
        errors = (max(1 - each.accuracy, 0.5 / search.validation_rows) for each in trials)
        return np.array([[getattr(each, cost) for each in trials], [100 * e for e in errors]])

    axes.plot(*points(search.trials), ".", color=_GREY, label="candidate")
    line = "none" if search.winner.epsilon else "-"  # with ε, the front is a surface
    front = points(search.front)
    axes.plot(*front, "o", ls=line, drawstyle="steps-pre", ms=4, color=_BLUE, label="front")
    axes.plot(*points(search.trials[:1]), "s", ms=8, mfc="none", color="black", label="untuned")
    axes.plot(*points([search.winner]), "*", ms=13, color=_ORANGE, label="winner")
    axes.set_xscale("log")
    if cost == "epsilon":
        budgets = sorted({each.epsilon or 0 for each in search.trials})
        axes.set_xticks(budgets, list(map(label, budgets)))
    else:
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=EngFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())

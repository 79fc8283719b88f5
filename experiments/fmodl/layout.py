"""The study's summary, tables and charts, with the published figures beside ours."""

import functools
import statistics
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from experiments.fmodl import published
from experiments.fmodl.grid import COMPRESSORS, LEVELS, STEPS
from fedjax_guard.report import costs
from fedjax_guard.report.drawing import COLOURS, panel_grid
from fedjax_guard.report.layout import Chart, Layout
from fedjax_guard.report.tables import NOTHING, Table, metric, repeats, spread_note
from fedjax_guard.workflow.storing.results import Result

Groups = dict[str, list[Result]]

_HEADER = ["run", "what", "accuracy (%)", "macro F1 (%)", "ε", *costs.HEADER]
_PUBLISHED = " and ".join(f"{accuracy:g}%" for accuracy in published.ACCURACIES)


def lay_out(runs: Sequence[Result]) -> Layout:
    """Makes a table for the steps and for each curve. The run in detail is the whole method."""
    groups = repeats(runs)
    steps, private, compressed = (
        {name: group for name, group in groups.items() if _kind(name) in kinds}
        for kinds in (STEPS, LEVELS, COMPRESSORS)
    )
    shown = list((steps or groups).values())[: len(COLOURS)]
    headline = groups.get("fmodl", shown[-1])[0]
    tables = [
        _with_published(_table("steps", "FedAvg, each part, and the whole", steps)),
        _table("privacy", "Accounted privacy", private),
        _table("compression", "Compression", compressed),
    ]
    plain = groups.get("fedavg")
    band = " A band spans the seeds." if len(groups) < len(runs) else ""
    return Layout(
        title="Swarm-tuned, private, compressed federated learning",
        headline=headline,
        tables=[table for table in (*tables, costs.turns_table(headline)) if table.rows],
        panels={"": [run for group in shown for run in group]},
        compared=list({run.name: run for run in (shown[0][0], headline)}.values()),
        summary=_summary(steps),
        charts=[
            Chart(
                "privacy_utility",
                "Accuracy against privacy",
                f"A smaller ε is more private.{band}",
                functools.partial(_curves, private, plain, "ε", _epsilon),
            ),
            Chart(
                "bytes_accuracy",
                "Accuracy against bytes",
                f"All that clients sent in a run.{band}",
                functools.partial(_curves, compressed, plain, "uplink (MB)", _megabytes),
            ),
        ],
    )


def _kind(name: str) -> str:
    return name.partition("@")[0]


def _accuracies(group: Sequence[Result]) -> list[float]:
    return [100 * run.metrics["accuracy"] for run in group]


def _epsilon(run: Result) -> float:
    return (run.privacy or {}).get("epsilon") or np.nan


def _megabytes(run: Result) -> float:
    return run.communication["uplink_bytes"] / 1e6


def _summary(steps: Groups) -> list[str]:
    said = [
        f"{STEPS[name][0].upper()}{STEPS[name][1:]}: {statistics.fmean(_accuracies(group)):.2f}% "
        f"with {statistics.fmean(map(_megabytes, group)):,.2f} MB sent."
        for name, group in steps.items()
        if name in ("fedavg", "fmodl", "accounted")
    ]
    return [*said, f"The paper reports {_PUBLISHED}, on data sets that it does not name."]


def _table(name: str, title: str, groups: Groups) -> Table:
    def row(name: str, group: list[Result]) -> list[str]:
        epsilon = max(map(_epsilon, group))
        return [
            name,
            STEPS.get(name) or _describe(group[0]),
            *(metric(group, figure) for figure in ("accuracy", "macro_f1")),
            NOTHING if np.isnan(epsilon) else f"{epsilon:.2f}",
            *costs.cells(group),
        ]

    rows = [row(*each) for each in groups.items()]
    spread = spread_note(groups.values()) if groups else ""
    caption = f"{spread}A run without an ε has no guarantee. Time and energy are simulated."
    return Table(name, title, _HEADER, rows, caption)


def _describe(run: Result) -> str:
    config = run.config
    if run.privacy:
        return f"{config['privacy']} level, {len(run.clients):,} clients"
    kept = f"the largest {100 * config['keep']:g}%" if config["keep"] else "every weight"
    return f"{kept} at {config['bits'] or 32} bits"


def _with_published(table: Table) -> Table:
    blank = [NOTHING] * (len(table.header) - 3)
    quoted = [["paper", "published", f"{each:.2f}", *blank] for each in published.ACCURACIES]
    return table._replace(rows=table.rows and table.rows + quoted)


def _curves(
    groups: Groups, plain: list[Result] | None, label: str, measure: Callable[[Result], float]
) -> Figure | None:
    """Draws accuracy against a measure: one line for each kind of run."""
    if not groups:
        return None
    figure, ((axes,),) = panel_grid(1, 1, 7.2, 3.2)
    for colour, kind in zip(
        COLOURS[4:] + COLOURS[1:], dict.fromkeys(map(_kind, groups)), strict=False
    ):
        line = sorted(
            (statistics.fmean(map(measure, group)), _accuracies(group))
            for name, group in groups.items()
            if _kind(name) == kind
        )
        places, values = map(np.array, zip(*line, strict=True))
        axes.plot(places, values.mean(axis=1), "o-", color=colour, ms=3, label=kind)
        axes.fill_between(places, values.min(1), values.max(1), color=colour, alpha=0.2, lw=0)
    if plain:
        reached, sent = statistics.fmean(_accuracies(plain)), _megabytes(plain[0])
        axes.axhline(reached, color=COLOURS[0], lw=0.8, label=f"FedAvg: {sent:,.1f} MB, no privacy")
    for number, accuracy in enumerate(published.ACCURACIES):
        axes.axhline(
            accuracy, color=COLOURS[0], ls=":", lw=0.8, label="" if number else "published"
        )
    axes.set(xscale="log", xlabel=label, ylabel="test accuracy (%)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(fontsize=7, loc="outside right upper")
    return figure

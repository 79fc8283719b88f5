"""What a report says about the rounds' costs, and about who took part in them."""

import collections
import statistics
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedjax_guard.report.drawing import COLOURS, legend, panel_grid, short
from fedjax_guard.report.tables import (
    MOST_CLIENTS,
    NOTHING,
    Table,
    metric,
    more_clients,
    percent,
    repeats,
    spread_note,
)
from fedjax_guard.workflow.settling.participation import OPTIONS
from fedjax_guard.workflow.storing.results import Result

_BY_ROUND = (
    ("uplink_bytes", "uplink (kB)", 1e-3),
    ("simulated_seconds", "simulated time (s)", 1),
    ("simulated_joules", "simulated energy (J)", 1),
)
HEADER = ("rounds", "uplink (MB)", "compression ratio", "time (s)", "energy (J)")


def cost_tables(runs: Sequence[Result]) -> list[Table]:
    """Compares the runs' costs, if some option bears on them. Of one run, also lists the turns."""
    groups = repeats(_metered(runs))
    costs = Table(
        "costs",
        "What training cost",
        ["run", "accuracy (%)", *HEADER],
        [[name, metric(group, "accuracy"), *cells(group)] for name, group in groups.items()],
        f"{spread_note([runs[:1], *groups.values()])}Time and energy are simulated.",
    )
    tables = [costs, turns_table(runs[0])] if len(runs) == 1 else [costs]
    return [table for table in tables if table.rows]


def cells(runs: Sequence[Result]) -> list[str]:
    """Writes the mean costs of some repeats, under `HEADER`."""
    sent, whole, seconds, joules = (
        statistics.fmean(run.communication[name] for run in runs)
        for name in ("uplink_bytes", "uncompressed_bytes", "simulated_seconds", "simulated_joules")
    )
    return [
        f"{statistics.fmean(len(run.rounds) for run in runs):,.0f}",
        f"{sent / 1e6:,.3f}",
        f"{whole / sent:,.1f}" if sent else NOTHING,
        f"{seconds:,.1f}",
        f"{joules:,.0f}",
    ]


def turns_table(run: Result) -> Table:
    """One row for each client of a run that lists its senders, the most often chosen first."""
    listed = [figures for figures in run.rounds if "senders" in figures]
    turns = collections.Counter(client for figures in listed for client in figures["senders"])
    claims, rates = (
        {
            client: value
            for figures in listed
            if name in figures
            for client, value in zip(figures["senders"], figures[name], strict=True)
        }
        for name in ("claimed_accuracies", "learning_rates")
    )
    ranked = sorted(range(len(run.clients)) if listed else (), key=lambda client: -turns[client])
    return Table(
        "turns",
        f"Who took part: {run.name}",
        ["client", "rounds", "verdict", "last claimed accuracy (%)", "last learning rate"],
        [
            [
                run.clients[client]["name"],
                f"{turns[client]:,}",
                run.clients[client]["verdict"],
                percent([claims.get(client)]),
                NOTHING if rates.get(client) is None else f"{rates[client]:.2e}",
            ]
            for client in ranked[:MOST_CLIENTS]
        ],
        more_clients(len(ranked)),
    )


def by_round(runs: Sequence[Result]) -> Figure | None:
    """Draws each round's bytes, time and energy, if some option bears on them."""
    if not (runs := _metered(runs)):
        return None
    figure, (row,) = panel_grid(1, len(_BY_ROUND), 3.2, 2.4)
    for (name, label, unit), axes in zip(_BY_ROUND, row, strict=True):
        for colour, run in zip(COLOURS, runs, strict=False):
            values = unit * np.array([figures[name] for figures in run.rounds])
            rounds = np.arange(1, len(values) + 1)
            axes.plot(rounds, values, ".-", color=colour, ms=3, lw=1, label=short(run.name))
        axes.set(xlabel="round", ylabel=label, ylim=(0, 1.1 * axes.dataLim.ymax or 1))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    legend(row[0])
    return figure


def _metered(runs: Sequence[Result]) -> list[Result]:
    """Gives the runs that have costs, or none if no run tries to lower them."""
    tries = any(
        run.config["participation"] < 1
        or any(run.config.get(option) not in (None, "none") for option in OPTIONS)
        for run in runs
    )
    return [run for run in runs if tries and "simulated_seconds" in run.communication]

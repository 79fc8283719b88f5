"""What a report says about the searches before training: convergence, and what was chosen."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedjax_guard.errors import first_few
from fedjax_guard.report.drawing import COLOURS, legend, panel_grid, short
from fedjax_guard.report.tables import Table, percent, repeats
from fedjax_guard.workflow.storing.results import Result

_MOST_NAMED = 12


def convergence(runs: Sequence[Result]) -> Figure | None:
    """Draws each search's best value by the candidates scored, with a band over the seeds."""
    panels = [
        (kind, label, groups)
        for kind, label in (("selection", "fitness"), ("tuning", "validation precision (%)"))
        if (groups := repeats(run for run in runs if getattr(run, kind)))
    ]
    if not panels:
        return None
    figure, (row,) = panel_grid(1, len(panels), 4.8, 3.0)
    for (kind, label, groups), axes in zip(panels, row, strict=True):
        drawn: list[list] = []
        for name, group in groups.items():
            histories = [getattr(run, kind)["history"] for run in group]
            if histories in drawn or len(drawn) == len(COLOURS):  # runs may share a search
                continue
            colour, values = COLOURS[len(drawn)], np.array(histories, float)
            values *= 100 if kind == "tuning" else 1
            scored = group[0].config[f"{kind}_population"] * np.arange(1, values.shape[1] + 1)
            axes.plot(scored, values.mean(axis=0), ".-", color=colour, ms=2, label=short(name))
            axes.fill_between(scored, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
            drawn.append(histories)
        title = "Feature selection: lower is better" if kind == "selection" else "Tuning the ELM"
        axes.set(title=title, xlabel="candidates scored", ylabel=f"best {label}")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        legend(axes)
    return figure


def search_tables(runs: Sequence[Result]) -> list[Table]:
    """Lists the features and the settings that each run chose, if any did."""
    selected = Table(
        "features",
        "Chosen features",
        ["run", "fitness", "kept", "features"],
        [
            [
                run.name,
                f"{run.selection['fitness']:.4f}",
                f"{len(run.data['features'])}/{run.selection['offered']}",
                first_few(run.data["features"], _MOST_NAMED),
            ]
            for run in runs
            if run.selection
        ],
        "Fitness weighs a small ELM's validation error against the share of features kept.",
    )
    tuned = Table(
        "tuning",
        "Tuned ELM settings",
        ["run", "validation precision (%)", "width", "ridge", "weight scale", "activation"],
        [
            [
                run.name,
                percent([run.tuning["precision"]]),
                *(_setting(run.tuning["settings"][name]) for name in ("hidden", "ridge", "scale")),
                run.tuning["settings"]["activation"],
            ]
            for run in runs
            if run.tuning
        ],
        "The defaults stay where the search does not beat them.",
    )
    return [table for table in (selected, tuned) if table.rows]


def _setting(value: float | None) -> str:
    return "default" if value is None else f"{value:.5g}" if value >= 100 else f"{value:.3g}"

"""The figures of a run's training, errors and repairs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedjax_guard.report.drawing import COLOURS, legend, logarithmic, panel_grid, short
from fedjax_guard.report.tables import repeats
from fedjax_guard.workflow.storing.results import Result

_STAGE_COLOURS = {"clean": "#555555", "attacked": "#D55E00", "repaired": "#0072B2"}
_MOST_CLASSES = 30
_MOST_COUNTED_CLASSES = 15
_MOST_SOLVES = 20


def learning_curves(panels: dict[str, list[Result]]) -> Figure | None:
    """Draws test error and training loss by round, with a band over the repeats."""
    if all(run.config["model"] == "elm" for runs in panels.values() for run in runs):
        return None
    figure, grid = panel_grid(2, len(panels), 7.5 / max(len(panels), 2) + 1.2, 2.2, share_y="row")
    for (title, runs), (above, below) in zip(panels.items(), grid.T, strict=True):
        for colour, (name, group) in zip(COLOURS, repeats(runs).items(), strict=False):
            errors = 100 * (1 - _by_round(group, "global_accuracy"))
            one_row = 100 / group[0].data["test_rows"]
            for axes, values in (
                (above, errors.clip(min=one_row / 2)),
                (below, _by_round(group, "train_loss")),
            ):
                rounds = np.arange(1, values.shape[1] + 1)
                axes.plot(rounds, values.mean(axis=0), ".-", color=colour, ms=3, label=short(name))
                axes.fill_between(
                    rounds, values.min(0), values.max(0), color=colour, alpha=0.2, lw=0
                )
        above.set_title(short(title, 64 // min(len(panels), 2)))
        legend(above)
        below.set_xlabel("round")
        for axes in (above, below):
            logarithmic(axes)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    grid[0, 0].set_ylabel("test error (%)")
    grid[1, 0].set_ylabel("training loss")
    return figure


def confusion_matrices(runs: Sequence[Result]) -> Figure:
    """Draws each run's share of each true class by predicted class, for the largest classes."""
    across = min(len(runs), 3)
    size = 5.0 if across == 1 else 3.9
    figure, grid = panel_grid(-(-len(runs) // across), across, size, size)
    for axes in grid.flat[len(runs) :]:
        axes.remove()
    for run, axes in zip(runs, grid.flat, strict=False):
        counts = np.array(run.metrics["confusion"])
        shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
        shares = (counts / counts.sum(axis=1, keepdims=True).clip(min=1))[np.ix_(shown, shown)]
        edges = np.arange(len(shown) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
        names = [short(run.data["classes"][index], 20) for index in shown]
        axes.set_xticks(range(len(shown)), names, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(shown)), names)
        axes.set(
            title=short(run.name, int(12 * size)),
            xlabel="predicted",
            ylabel="true",
            ylim=edges[[-1, 0]],
        )
        for row, column in (
            np.argwhere(shares >= 0.005) if len(shown) <= _MOST_COUNTED_CLASSES else ()
        ):
            share = shares[row, column]
            colour = "white" if share > 0.6 else "black"
            axes.text(
                column,
                row,
                f"{100 * share:.0f}",
                ha="center",
                va="center",
                size=6.5,
                c=colour,
                in_layout=False,
            )
    return figure


def solver_convergence(runs: Sequence[Result]) -> Figure | None:
    """Draws the residual of each client's robust PCA by iteration, if any run solved one."""
    figure, ((axes,),) = panel_grid(1, 1, 5.0, 2.8)
    for colour, run in zip(COLOURS, runs, strict=False):
        histories = [(client["repair"] or {}).get("history") for client in run.clients]
        for number, history in enumerate(list(filter(None, histories))[:_MOST_SOLVES]):
            label = "" if number else short(run.name)
            axes.plot(range(1, len(history) + 1), history, color=colour, lw=0.7, label=label)
    if not axes.lines:
        return None
    logarithmic(axes)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="iteration", ylabel="relative residual")
    legend(axes)
    return figure


def feature_histograms(runs: Sequence[Result]) -> Figure | None:
    """Draws a few scaled features at each stage: one row of panels for each run."""
    runs = [run for run in runs if run.histograms]
    if not runs:
        return None
    figure, grid = panel_grid(len(runs), max(len(run.histograms) for run in runs), 2.7, 1.9)
    for run, row in zip(runs, grid, strict=True):
        for histogram, axes in zip(run.histograms, row, strict=False):
            for stage, counts in histogram["counts"].items():
                filled = stage == "clean"
                colour, alpha = _STAGE_COLOURS[stage], 0.3 if filled else 1
                axes.stairs(
                    counts, histogram["edges"], color=colour, fill=filled, alpha=alpha, label=stage
                )
            axes.set_title(short(histogram["feature"]))
            logarithmic(axes)
        row[0].set_ylabel(f"rows\n{short(run.name)}")
        legend(row[0])
    for axes in grid[-1]:
        axes.set_xlabel("scaled value")
    return figure


def _by_round(runs: Sequence[Result], name: str) -> np.ndarray:
    rounds = min(len(run.rounds) for run in runs)
    return np.array([[figures[name] for figures in run.rounds[:rounds]] for run in runs], float)

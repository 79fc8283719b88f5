"""Chooses what a sweep's report shows."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from fedjax_guard.errors import counted
from fedjax_guard.report.costs import cost_tables
from fedjax_guard.report.layout import Chart, Layout, plain_layout
from fedjax_guard.report.privacy import privacy_tables
from fedjax_guard.report.sweep import figures, tables
from fedjax_guard.report.sweep.measures import ACCURACY, Measure, measured
from fedjax_guard.report.sweep.panels import Panel, arrange, defense_name, group, in_effect
from fedjax_guard.report.tables import Table
from fedjax_guard.workflow.config import AttackOptions
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.sweeping.axes import spell
from fedjax_guard.workflow.sweeping.grid import Cell, Grid, escape


def lay_out(grid: Grid, runs: Sequence[Result]) -> Layout:
    """Opens with the comparisons, and ends with the details of the hardest setting's runs."""
    grid = grid.with_results(runs)
    maps = [tables.map_table(grid, *each) for each in heat_maps(grid).items()]
    settings = group(grid.cells, grid.conditions if grid.defenses else [])
    hardest = min(settings, key=lambda name: min(map(ACCURACY.mean, settings[name])))
    rivals = group(settings[hardest], grid.defenses or list(grid.axes))
    curves = [
        dataclasses.replace(run, name=f"{escape(name) or cell.name}#{seed}")
        for name, (cell, *_) in rivals.items()
        for seed, run in zip(grid.seeds, cell.runs, strict=True)
    ]
    best = ACCURACY.best(settings[hardest]).runs[0]
    return Layout(
        title=f"Sweep over {', '.join(grid.axes) or 'seeds'}",
        headline=best,
        tables=[*maps, *comparisons(grid)],
        panels={hardest: plain_layout(curves).panels[""]},
        compared=[best],
        summary=summary(grid),
        charts=list(_charts(grid)),
    )


def comparisons(grid: Grid) -> list[Table]:
    """Gives the table of cells, those of differences from the baseline, and that of costs."""
    differences = (tables.differences_table(grid, measure) for measure in measured(grid.cells))
    runs = {run.name: run for cell in grid.cells for run in cell.runs}
    return [
        tables.cells_table(grid),
        *filter(None, differences),
        *cost_tables([*runs.values()]),
        *privacy_tables([*runs.values()]),
    ]


def heat_maps(grid: Grid) -> dict[Measure, list[Panel]]:
    """Sets defences against the attacks or, if there is one attack, against an option of it."""
    varied = [field.name for field in dataclasses.fields(AttackOptions) if field.name in grid.axes]
    if not varied and not grid.defenses:
        return {}
    across = "attack" if "attack" in varied or not varied else varied[0]
    return {each: arrange(grid, cells, across) for each, cells in measured(grid.cells).items()}


def summary(grid: Grid) -> list[str]:
    """Says what was run and, for each measure, what did best."""
    counts = {"cell": len(grid.cells), "seed": len(grid.seeds), "distinct run": len(grid.configs)}
    cells, seeds, runs = (counted(n, noun) for noun, n in counts.items())
    said = [f"{cells} × {seeds}: {runs}."]
    for measure, some in measured(grid.cells).items():
        if grid.defenses and grid.conditions:
            said.append(_most_robust(grid, measure, some))
        elif len(some) > 1:
            best, worst = measure.best(some), measure.worst(some)
            said.append(
                f"{measure.title.capitalize()} runs from {measure.mean(best):.2%} ({best.name}) "
                f"to {measure.mean(worst):.2%} ({worst.name})."
            )
    return said


def _most_robust(grid: Grid, measure: Measure, cells: Sequence[Cell]) -> str:
    worst = {name: measure.worst(some) for name, some in group(cells, grid.defenses).items()}
    best = measure.best(worst.values())
    names = [
        defense_name(name, grid.defenses, cell)
        for name, cell in worst.items()
        if measure.mean(cell) == measure.mean(best)
    ]
    tied = f" (tied with {len(names) - 1:,} more)" if len(names) > 1 else ""
    where = spell(in_effect([best], grid.conditions)) or "every setting"
    return (
        f"The defence with the best worst case in {measure.title} is {names[0]}{tied}: "
        f"{measure.mean(best):.2%}, at {where}."
    )


def _charts(grid: Grid) -> Iterator[Chart]:
    for measure, panels in heat_maps(grid).items():
        shown = figures.maps_that_fit(panels)
        cut = (
            len(shown) < len(panels)
            or max(len(panel.rows) for panel in shown) > figures.MOST_ROWS
            or max(len(panel.columns) for panel in shown) > figures.MOST_COLUMNS
        )
        yield Chart(
            f"map_{measure.key}",
            f"{measure.title.capitalize()} by defence and {panels[0].across}",
            _caption(grid, "Means over the seeds.", "Darker is worse.", cut),
            functools.partial(figures.heat_maps, measure, shown),
        )
    for flag, values in grid.axes.items():
        if all(type(value) in (int, float) for value in values):
            yield from _line_charts(grid, flag)


def _line_charts(grid: Grid, flag: str) -> Iterator[Chart]:
    for measure, cells in measured(grid.cells).items():
        panels = [panel for panel in arrange(grid, cells, flag) if panel.varies]
        if panels:
            cut = len(panels) > figures.MOST_PANELS or len(panels[0].rows) > figures.MOST_LINES
            yield Chart(
                f"{measure.key}_by_{flag}",
                f"{measure.title.capitalize()} against {flag}",
                _caption(grid, "A band spans the seeds.", "A line for each defence.", cut),
                functools.partial(figures.line_plots, measure, panels[: figures.MOST_PANELS]),
            )


def _caption(grid: Grid, of_seeds: str, key: str, cut: bool) -> str:
    seeds = of_seeds if len(grid.seeds) > 1 else "One seed."
    rest = " Only the first cells fit; the tables hold them all." if cut else ""
    return f"{key} {seeds} The scale is logarithmic in the distance from a perfect score.{rest}"

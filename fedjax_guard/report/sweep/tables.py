"""What a sweep's tables say."""

from collections.abc import Sequence

from fedjax_guard.report.sweep.measures import BACKDOOR, Measure, measured, paired_difference
from fedjax_guard.report.sweep.panels import WORST_CASE, Panel, in_effect
from fedjax_guard.report.tables import (
    NOTHING,
    Table,
    metric,
    percent,
    runs_table,
    setting,
    spread_note,
)
from fedjax_guard.workflow.sweeping.axes import label, spell
from fedjax_guard.workflow.sweeping.grid import Cell, Grid


def cells_table(grid: Grid) -> Table:
    """One row for each cell, or for each set of cells that are the same run."""
    distinct: dict[str, Cell] = {}
    for cell in grid.cells:
        distinct.setdefault(cell.name, cell)
    table = runs_table([run for cell in distinct.values() for run in cell.runs])
    backdoor = [BACKDOOR] if BACKDOOR in measured(grid.cells) else []
    merged = "Cells that are the same run share a row; 'any' marks a flag without effect. "
    return Table(
        "cells",
        table.title,
        [*(grid.axes or ["run"]), *table.header[1:], *(each.title for each in backdoor)],
        [
            [
                *(_values(grid, [cell]) or [name]),
                *figures,
                *(metric(cell.runs, each.key) for each in backdoor),
            ]
            for cell, (name, *figures) in zip(distinct.values(), table.rows, strict=True)
        ],
        merged * (len(distinct) < len(grid.cells)) + table.caption,
    )


def differences_table(grid: Grid, measure: Measure) -> Table | None:
    """One row for each cell that is another run than its baseline, if there is any."""
    cells = {spell(cell.values): cell for cell in grid.cells}
    ends = ["95% low", "95% high"] if len(grid.seeds) > 1 else []
    rows: dict[tuple[str, str], list[str]] = {}
    bases = [cells[spell(cell.values | grid.baseline)] for cell in grid.cells]
    for cell, base in zip(grid.cells, bases, strict=True):
        shares, base_shares = measure.shares(cell), measure.shares(base)
        if cell.name != base.name and shares and base_shares:
            difference = paired_difference(shares, base_shares)[: 1 + len(ends)]
            figures = [percent([measure.mean(each)]) for each in (cell, base)]
            figures += [percent([figure], sign="+") for figure in difference]
            row = [*_values(grid, [cell, base]), *setting(cell.runs[0]), *figures]
            rows.setdefault((cell.name, base.name), row)
    if not rows:
        return None
    baseline = spell(in_effect(bases, list(grid.baseline)) or grid.baseline)
    return Table(
        f"differences_{measure.key}",
        f"Difference in {measure.title} from {baseline} (points)",
        [*grid.axes, "threat", "guards", measure.title, "baseline", "difference", *ends],
        list(rows.values()),
        f"Paired by seed, over {len(grid.seeds)} seeds. Each interval is Student's t, with no "
        "correction for the number of rows."
        if ends
        else "One seed gives no confidence interval: use --seeds.",
    )


def map_table(grid: Grid, measure: Measure, panels: Sequence[Panel]) -> Table:
    """The heat map's figures: one row for each defence in each panel."""
    titled = any(panel.title for panel in panels)
    rows = [
        ([panel.title] * titled + [defense], row)
        for panel in panels
        for defense, row in panel.with_worst_cases(measure).items()
    ]
    headings = list(dict.fromkeys(heading for _, row in rows for heading in row))
    headings.sort(key=WORST_CASE.__eq__)
    worst = f"The worst case is the row's {'lowest' if measure.ideal else 'highest'} mean. "
    return Table(
        f"map_{measure.key}",
        f"{measure.title.capitalize()} by defence and {panels[0].across} (%)",
        ["setting"] * titled + ["defence", *headings],
        [
            names + [percent(measure.shares(row[h])) if h in row else NOTHING for h in headings]
            for names, row in rows
        ],
        spread_note([grid.cells[0].runs])
        + worst * (WORST_CASE in headings)
        + "The table of results names each figure's threat and guards.",
    )


def _values(grid: Grid, cells: Sequence[Cell]) -> list[str]:
    values = in_effect(cells, list(grid.axes))
    return [label(values[flag]) if flag in values else "any" for flag in grid.axes]

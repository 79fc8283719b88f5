"""Prints a sweep's tables, with the heat maps last, where the eye lands."""

import functools

from fedjax_guard.report.sweep import figures, layout, tables
from fedjax_guard.report.sweep.measures import Measure
from fedjax_guard.report.tables import NOTHING, Table
from fedjax_guard.report.terminal import Terminal
from fedjax_guard.workflow.sweeping.grid import Grid

_MOST_ROWS = 200


def show(terminal: Terminal, grid: Grid) -> None:
    """Prints the tables and the summary of a grid that has its results."""
    for table in layout.comparisons(grid):
        terminal.wide_table(_top(table), names=max(len(grid.axes), 1))
    for measure, panels in layout.heat_maps(grid).items():
        table = _top(tables.map_table(grid, measure, panels))
        names = table.header.index("defence") + 1
        terminal.wide_table(table, names, functools.partial(_style, measure))
    terminal.note("")
    for sentence in layout.summary(grid):
        terminal.note(sentence)


def _top(table: Table) -> Table:
    if (hidden := len(table.rows) - _MOST_ROWS) <= 0:
        return table
    caption = f"{hidden:,} more rows are in tables/{table.name}.csv. {table.caption}"
    return table._replace(rows=table.rows[:_MOST_ROWS], caption=caption)


def _style(measure: Measure, figure: str) -> str:
    if figure == NOTHING:
        return ""
    fill, ink = figures.shade(measure, float(figure.split()[0]) / 100)
    return f"{ink} on {fill}"

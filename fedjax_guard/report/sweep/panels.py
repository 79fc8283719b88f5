"""Arranges a sweep's cells in panels, with defences down and one flag across."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from fedjax_guard.report.sweep.measures import Measure
from fedjax_guard.report.tables import setting
from fedjax_guard.workflow.sweeping.axes import label, spell
from fedjax_guard.workflow.sweeping.grid import Cell, Grid

WORST_CASE = "worst case"


@dataclasses.dataclass(frozen=True)
class Panel:
    """The cells that agree in all but their defence and one flag.

    Attributes:
        title: What they agree in.
        across: That one flag.
        rows: For each defence, its cell at each of the flag's values.
    """

    title: str
    across: str
    rows: dict[str, dict[Any, Cell]]

    @property
    def columns(self) -> list[Any]:
        """Lists the values across."""
        return list(dict.fromkeys(value for row in self.rows.values() for value in row))

    @property
    def names(self) -> set[str]:
        """Names the distinct runs here, less their seeds."""
        return {cell.name for row in self.rows.values() for cell in row.values()}

    @property
    def varies(self) -> bool:
        """Tells whether the flag across has any effect here."""
        return any(len({cell.name for cell in row.values()}) > 1 for row in self.rows.values())

    def with_worst_cases(self, measure: Measure) -> dict[str, dict[str, Cell]]:
        """Gives the rows by heading, each ending in its worst case if there are several."""
        several = len(self.columns) > 1
        return {
            defense: {label(value): cell for value, cell in row.items()}
            | ({WORST_CASE: measure.worst(row.values())} if several else {})
            for defense, row in self.rows.items()
        }


def arrange(grid: Grid, cells: Sequence[Cell], across: str) -> list[Panel]:
    """Makes a panel for each combination of the flags that are neither a defence nor `across`.

    A panel in which `across` has no effect is left out if the others show its runs.
    """
    defenses = [flag for flag in grid.defenses if flag != across]
    others = [flag for flag in grid.conditions if flag != across]
    panels = []
    for title, members in group(cells, others).items():
        rows = {
            defense_name(defense, defenses, row[0]): {_value(cell, across): cell for cell in row}
            for defense, row in group(members, defenses).items()
        }
        panels.append(Panel(title, across, rows))
    shown = {name for panel in panels if panel.varies for name in panel.names}
    return [panel for panel in panels if panel.varies or not panel.names <= shown]


def group(cells: Sequence[Cell], flags: Sequence[str]) -> dict[str, list[Cell]]:
    """Groups cells by some flags. Groups that differ only in a flag without effect become one."""
    groups: dict[tuple, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(tuple(cell.values[flag] for flag in flags), []).append(cell)
    named: dict[str, list[Cell]] = {}
    for members in groups.values():
        named.setdefault(spell(in_effect(members, flags)), members)
    return named


def in_effect(cells: Sequence[Cell], flags: Sequence[str]) -> Mapping[str, Any]:
    """Gives the first cell's values of those flags that have an effect on any of the cells."""
    return {f: cells[0].values[f] for f in flags if any(f not in cell.idle for cell in cells)}


def defense_name(spelt: str, flags: Sequence[str], cell: Cell) -> str:
    """Shortens `aggregator=krum` to `krum`. A defence that does not vary goes by its guards."""
    if not spelt:
        return setting(cell.runs[0])[1]
    return spelt.replace("aggregator=", "", 1) if "aggregator" in flags else spelt


def _value(cell: Cell, flag: str) -> Any:
    return cell.values.get(flag, cell.runs[0].config[flag])

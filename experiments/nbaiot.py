"""usage: python -m experiments.nbaiot [--flag=value ...]

Poisons N-BaIoT with sparse noise, and compares no defence, IALM, momentum IALM and the default
repair with a clean run. Without --data it runs on synthetic traffic.
"""  # noqa: D415

import dataclasses
import sys
from typing import Any

from fedjax_guard.cli.command import execute
from fedjax_guard.workflow.config import SECTIONS, Config
from fedjax_guard.workflow.options import SOME, many, option, read_fields

METHODS: dict[str, dict[str, Any]] = {
    "attacked": {"defenses": "none", "repair": "none"},
    "ialm": {"repair": "ialm"},
    "momentum_ialm": {"repair": "momentum_ialm"},
    "default": {},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """The study."""

    levels: tuple[float, ...] = option(
        (0.5, 1.0), many(SOME), "The shares of clients to attack. --attackers gives a single one."
    )

    def __post_init__(self) -> None:
        read_fields(self)


def configs(base: Config, grid: Grid) -> dict[str, Config]:
    """Names the study's runs."""
    runs = {"clean": base.replace(attack="none", attackers=0)}
    for level in grid.levels if base.attackers is None else [base.attackers]:
        attacked = base.replace(attack=base.attack or "sparse_noise", attackers=level)
        runs |= {f"{name}@{level:g}": attacked.replace(**rest) for name, rest in METHODS.items()}
    return runs


def _study(given: dict[str, Any]) -> None:
    grid = Grid(**{f.name: given.pop(f.name) for f in dataclasses.fields(Grid) if f.name in given})
    runs = configs(Config(**given), grid)

    from fedjax_guard.report import tables
    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.study import run_study

    with Terminal() as terminal:
        folder, results = run_study(runs, progress=terminal)
        terminal.table(tables.runs_table(results))
        terminal.note(f"Results are in {folder}")


if __name__ == "__main__":
    sys.exit(execute(__doc__, (Grid, *SECTIONS), _study))

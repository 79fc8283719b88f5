"""`python -m experiments.nbaiot`."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from typing import Any

from experiments.flagfiles import shipped
from experiments.nbaiot.grid import Grid, configs
from fedjax_guard.cli.command import execute
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import SECTIONS, Config
from fedjax_guard.workflow.progress import Progress

_PROGRAM = "python -m experiments.nbaiot"
_USAGE = f"""usage: {_PROGRAM} [--flag=value ...]

Poisons N-BaIoT with sparse noise, and compares no defence, IALM, momentum IALM and the default
repair with a clean run. Without --data it runs on synthetic traffic."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the study, and gives the exit status."""
    return execute(_PROGRAM, _USAGE, (Grid, *SECTIONS), _study, shipped(arguments))


def _study(given: dict[str, Any], command: str) -> None:
    grid = Grid(**{f.name: given.pop(f.name) for f in dataclasses.fields(Grid) if f.name in given})
    base = Config(**given)
    if base.attackers is not None:
        if not base.attackers:
            raise InputError(
                "--attackers=0: the study needs an attack; its clean run is there anyway."
            )
        grid = dataclasses.replace(grid, levels=(base.attackers,))

    from experiments.nbaiot.layout import lay_out
    from fedjax_guard.api import run_study
    from fedjax_guard.report.terminal import Terminal

    with Terminal() as terminal:
        runs = configs(base, grid, *_devices_and_attacks(base, grid, terminal))
        layout = functools.partial(lay_out, base, grid)
        study = run_study(runs, progress=terminal, lay_out=layout, command=command)
        for table in layout(study.runs).tables:
            if table.name in {"runs", *grid.tables} - {"levels"}:  # that one is too wide
                terminal.table(table)
        terminal.close(study)


def _devices_and_attacks(
    base: Config, grid: Grid, progress: Progress
) -> tuple[Sequence[str], Sequence[str]]:
    """Looks into the data for what the grid leaves out in turn."""
    if not {"devices", "holdout"} & set(grid.tables):
        return (), ()

    from fedjax_guard.workflow.preparing.loading import load
    from fedjax_guard.workflow.settling.settle import settle_with

    table = load(base, progress=progress).table
    benign = settle_with(base, table).benign
    if "devices" in grid.tables and table.groups is None:
        raise InputError("--tables=devices: name the column of devices with --client_column.")
    if "holdout" in grid.tables and benign is None:
        raise InputError("--tables=holdout: name the harmless class with --benign.")
    devices = table.groups.names if table.groups and "devices" in grid.tables else ()
    return devices, [
        name for name in table.labels.names if name != benign and "holdout" in grid.tables
    ]


if __name__ == "__main__":
    sys.exit(main())

"""`python -m experiments.nbaiot`."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from experiments.command import Design, run_grid
from experiments.nbaiot.grid import Grid, configs
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config

_ABOUT = """\
Poisons N-BaIoT with sparse noise, and compares no defence, IALM, momentum IALM and the default
repair with a clean run. Without --data it runs on synthetic traffic."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the study, and gives the exit status."""
    return run_grid("experiments.nbaiot", _ABOUT, Grid, _design, arguments)


def _design(given: dict[str, Any], grid: Grid) -> Design:
    base = Config(**given)
    if base.attackers is not None:
        if not base.attackers:
            raise InputError(
                "--attackers=0: the study needs an attack; its clean run is there anyway."
            )
        grid = dataclasses.replace(grid, levels=(base.attackers,))
    printed = {"runs", *grid.tables} - {"levels"}  # that one is too wide
    return Design(configs(base, grid, *_devices_and_attacks(base, grid)), (base, grid), printed)


def _devices_and_attacks(base: Config, grid: Grid) -> tuple[Sequence[str], Sequence[str]]:
    """Looks into the data for what the grid leaves out in turn."""
    if not {"devices", "holdout"} & set(grid.tables):
        return (), ()

    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.preparing.loading import load
    from fedjax_guard.workflow.settling.settle import find_benign

    with Terminal() as terminal:
        table = load(base, progress=terminal).table
    benign = find_benign(base.benign, table.labels.names)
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

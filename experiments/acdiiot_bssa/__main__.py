"""`python -m experiments.acdiiot_bssa`."""

import sys
from collections.abc import Sequence

from experiments.acdiiot_bssa.grid import Grid, configs
from experiments.command import Design, run_grid

_ABOUT = """\
Chooses features with a binary salp swarm, tunes an ELM with AOA, takes each stage out in turn, and
trains the paper's baselines. Without --data it runs on synthetic traffic."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the study, and gives the exit status."""
    return run_grid(
        "experiments.acdiiot_bssa",
        _ABOUT,
        Grid,
        lambda given, grid: Design(configs(given, grid)),
        arguments,
    )


if __name__ == "__main__":
    sys.exit(main())

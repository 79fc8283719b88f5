"""`python -m experiments.depoisoning_fsl`."""

import sys
from collections.abc import Sequence

from experiments.command import Design, run_grid
from experiments.depoisoning_fsl.grid import Grid, configs

_ABOUT = """\
Flips labels at every edge node, repairs them by each method, and trains by SplitFed. --data is a
folder that holds the paper's four tables, or any one table. By default it is synthetic traffic."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the study, and gives the exit status."""
    return run_grid(
        "experiments.depoisoning_fsl",
        _ABOUT,
        Grid,
        lambda given, grid: Design(configs(given, grid)),
        arguments,
    )


if __name__ == "__main__":
    sys.exit(main())

"""`python -m experiments.fmodl`."""

import sys
from collections.abc import Sequence

from experiments.command import Design, run_grid
from experiments.fmodl.grid import Grid, configs

_ABOUT = """\
Trains FedAvg on non-IID clients, then with each of FMODL's parts, then with all of them, and traces
accuracy against privacy and against bytes. --data is any one table, such as N-BaIoT or NSL-KDD. By
default it is synthetic traffic. The 16 runs take a few minutes;
--flagfile=experiments/flags/fmodl_full.flags makes 75."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the study, and gives the exit status."""
    return run_grid(
        "experiments.fmodl",
        _ABOUT,
        Grid,
        lambda given, grid: Design(configs(given, grid)),
        arguments,
    )


if __name__ == "__main__":
    sys.exit(main())

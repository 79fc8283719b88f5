"""`python -m experiments.benchmarks`."""

import dataclasses
import importlib
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fedjax_guard.cli.command import execute
from fedjax_guard.workflow.config import SYNTHETIC
from fedjax_guard.workflow.options import PATH, SWITCH, many, one_of, option, read_fields

_PROGRAM = "python -m experiments.benchmarks"
_USAGE = f"""usage: {_PROGRAM} [--flag=value ...]

Times our code beside its peers, one process at a time. Each peer is installed, on first use, into
an environment of its own in the cache. Keep the machine otherwise idle."""
_MODULES = {
    **dict.fromkeys(("solvers", "rounds", "inception", "commands", "scale"), "suites"),
    "aggregation": "aggregation",
    **dict.fromkeys(("optimizers", "optimizer_quality"), "swarms"),
    **dict.fromkeys(("elm_fits", "selection"), "machines"),
    **dict.fromkeys(("labels", "label_quality"), "labels"),
    "tuning": "tuning",
    "crowds": "crowds",
    "dp_sgd": "private",
    **dict.fromkeys(("predicting", "detector_quality"), "detectors"),
    **dict.fromkeys(("functions", "components", "estimators", "every_command"), "board"),
    "own_tables": "boosting",
}
_ON_REQUEST = (
    "scale",
    "crowds",
    "optimizer_quality",
    "label_quality",
    "own_tables",
    "tuning",
    "predicting",
    "detector_quality",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Benchmarks."""

    data: str = option(SYNTHETIC, PATH, "The table to measure on.")
    suites: tuple[str, ...] = option(
        tuple(name for name in _MODULES if name not in _ON_REQUEST),
        many(one_of(*_MODULES)),
        "What to time. scale needs 14 GiB of memory and 15 GB of temporary disk.",
    )
    peers: bool = option(True, SWITCH, "Whether to time the peers too.")

    def __post_init__(self) -> None:
        read_fields(self)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the benchmarks, and gives the exit status."""
    return execute(_PROGRAM, _USAGE, (Options,), _measure, arguments)


def _measure(given: dict[str, Any], command: str) -> None:
    options = Options(**given)

    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.storing.results import environment

    with Terminal() as terminal:
        terminal.note(f"Data: {options.data}. {environment()}")
        for name in options.suites:
            suite = getattr(importlib.import_module(f"{__package__}.{_MODULES[name]}"), name)
            with tempfile.TemporaryDirectory() as scratch:
                terminal.table(suite(options.data, Path(scratch), options.peers))


if __name__ == "__main__":
    sys.exit(main())

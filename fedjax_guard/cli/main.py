"""`fedjax-guard`: picks the subcommand."""

import sys
from collections.abc import Sequence

from fedjax_guard import __version__
from fedjax_guard.cli import predict, repair, sweep, train, tune
from fedjax_guard.cli.command import execute
from fedjax_guard.errors import suggest
from fedjax_guard.workflow.config import SECTIONS
from fedjax_guard.workflow.sweeping.axes import SweepOptions
from fedjax_guard.workflow.tuning.options import TuneOptions

_USAGE = """usage: fedjax-guard COMMAND [--flag=value ...]

  train    Train one federated detector.
  sweep    Train every combination of some flags' values, and compare them.
  tune     Search for the flags that best trade accuracy against privacy and bytes.
  predict  Score new rows with a trained detector.
  repair   Tell whether a table was tampered with, and restore its cells and labels.

`fedjax-guard COMMAND --help` lists a command's flags."""

_COMMANDS = {
    "train": (train.USAGE, SECTIONS, train.train),
    "sweep": (sweep.USAGE, (SweepOptions, *SECTIONS), sweep.sweep),
    "tune": (tune.USAGE, (TuneOptions, *SECTIONS), tune.tune),
    "predict": (predict.USAGE, (predict.Options,), predict.predict),
    "repair": (repair.USAGE, (repair.Options,), repair.repair),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a subcommand, and gives the exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in _COMMANDS:
        return execute(f"fedjax-guard {name}", *_COMMANDS[name], rest)
    if name in ("-h", "--help", "--version"):
        print(__version__ if name == "--version" else _USAGE)
        return 0
    print(f"error: {name}: no such command. {suggest(name, _COMMANDS)}", file=sys.stderr)
    return 2

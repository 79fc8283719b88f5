"""What a study's command does: lists its runs, trains them, and prints the report's tables."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.cli.command import execute
from fedjax_guard.cli.flags import take
from fedjax_guard.workflow.config import SECTIONS, Config


class Design(NamedTuple):
    """What a study makes of its flags.

    Attributes:
        configs: The runs, by name.
        context: What its `layout.lay_out` takes before the results.
        printed: The names of the tables that the terminal shows, if not all.
    """

    configs: Mapping[str, Config]
    context: tuple = ()
    printed: set[str] | None = None


def run_grid(
    package: str,
    about: str,
    grid_type: type,
    design: Callable[[dict[str, Any], Any], Design],
    arguments: Sequence[str] | None,
) -> int:
    """Runs `python -m package`, and gives the exit status.

    Args:
        package: Its `layout.lay_out` is imported late, so that nothing waits for Matplotlib.
        about: What `--help` says of the study.
        grid_type: The dataclass of the study's own flags.
        design: (the other flags, those) -> the study.
        arguments: By default the process's.
    """

    def study(given: dict[str, Any], command: str) -> None:
        grid = grid_type(**take(given, grid_type))
        _conduct(package, design(given, grid), command)

    program = f"python -m {package}"
    usage = f"usage: {program} [--flag=value ...]\n\n{about}"
    arguments = [_shipped(each) for each in (sys.argv[1:] if arguments is None else arguments)]
    return execute(program, usage, (grid_type, *SECTIONS), study, arguments)


def _conduct(package: str, design: Design, command: str) -> None:
    from fedjax_guard.api import run_study
    from fedjax_guard.report.terminal import Terminal

    def lay_out(runs: Sequence[Any]) -> Any:
        return importlib.import_module(f"{package}.layout").lay_out(*design.context, runs)

    with Terminal() as terminal:
        done = run_study(design.configs, progress=terminal, lay_out=lay_out, command=command)
        layout = lay_out(done.runs)
        for table in layout.tables:
            if design.printed is None or table.name in design.printed:
                terminal.table(table)
        if layout.summary:
            terminal.note(" ".join(layout.summary))
        terminal.close(done)


def _shipped(argument: str) -> str:
    """Finds a flagfile of `experiments/flags/` inside the package, where there is no checkout."""
    flag, _, path = argument.partition("=")
    if flag == "--flagfile" and path.startswith("experiments/flags/") and not Path(path).exists():
        return f"{flag}={Path(__file__).parents[1] / path}"
    return argument

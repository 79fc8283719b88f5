"""`fedjax-guard sweep`: lists of flags crossed, with one report that compares the runs."""

from typing import Any

from fedjax_guard.cli.flags import take
from fedjax_guard.workflow.sweeping.axes import SweepOptions

USAGE = """usage: fedjax-guard sweep [--flag=value,value,... ...]

Trains every combination of the listed values, and compares them in tables, heat maps and plots.
Brackets hold one value that has commas of its own: --hidden=[128,64],[32]. Without brackets, a
flag that is a list in `train` is one value here too. The same command resumes a stopped sweep."""


def sweep(given: dict[str, Any], command: str) -> None:
    """Runs the grid that the flags give, and prints its tables."""
    options = take(given, SweepOptions)

    from fedjax_guard import api
    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.study import Study

    with Terminal() as terminal:
        swept = api.sweep(None, given, **options, progress=terminal, command=command)

        from fedjax_guard.report.sweep.terminal import show

        show(terminal, swept.grid)
        terminal.close(Study(swept.folder, swept.runs))

"""`fedjax-guard tune`: a search for the training options, and its winner's run."""

from typing import Any

from fedjax_guard.cli.flags import take
from fedjax_guard.workflow.tuning.options import TuneOptions

USAGE = """usage: fedjax-guard tune [--flag=value --flag=low..high --flag=value,value ...]

Searches the learning rate, batch size, network shape, participation, compression and, under
--privacy, ε, on validation rows. A flag with one value is held, and one with a range or a list is
searched there: --learning_rate=0.001..0.01 --hidden=[128,64],[32]. Shows the Pareto front, trains
the winner, and writes it as a flagfile for `train`. The same command resumes a stopped search."""


def tune(given: dict[str, Any], command: str) -> None:
    """Runs the search that the flags give, and prints its tables."""
    options = take(given, TuneOptions)

    from fedjax_guard import api
    from fedjax_guard.report import tables, tuning
    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.study import Study

    with Terminal() as terminal:
        tuned = api.tune(None, given, progress=terminal, command=command, **options)
        terminal.table(tuning.front_table(tuned.search))
        terminal.table(tables.runs_table([tuned.result]))
        for sentence in tuning.summary(tuned):
            terminal.note(sentence)
        terminal.close(Study(tuned.folder, [tuned.result]))

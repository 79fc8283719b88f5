"""`fedjax-guard train`: one run, from a table to results."""

from typing import Any

from fedjax_guard.workflow.config import Config

USAGE = """usage: fedjax-guard train [--flag=value ...]

Trains one federated detector, judges each client's data, and writes results.json."""


def train(given: dict[str, Any]) -> None:
    """Runs the config that the flags give, and prints its tables."""
    config = Config(**given)

    from fedjax_guard.report import tables
    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.study import run_study

    with Terminal() as terminal:
        folder, (run,) = run_study({"train": config}, progress=terminal)
        terminal.table(tables.classes_table(run))
        if run.guards:
            terminal.table(tables.clients_table(run))
        terminal.table(tables.runs_table([run]))
        for warning in tables.warnings(run):
            terminal.note(warning)
        terminal.note(f"Results are in {folder}")

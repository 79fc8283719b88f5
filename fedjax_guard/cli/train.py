"""`fedjax-guard train`: one run, from a table to a report."""

from typing import Any

from fedjax_guard.workflow.config import Config

USAGE = """usage: fedjax-guard train [--flag=value ...]

Trains one federated detector, judges each client, and writes results.json and report.html."""


def train(given: dict[str, Any], command: str) -> None:
    """Runs the config that the flags give, and prints its tables."""
    config = Config(**given)

    from fedjax_guard.api import run_study
    from fedjax_guard.report.terminal import Terminal

    with Terminal() as terminal:
        study = run_study({"train": config}, progress=terminal, command=command)

        from fedjax_guard.report.summary import show

        show(terminal, *study.runs)
        terminal.close(study)

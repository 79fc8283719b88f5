"""`fedjax-guard train`: one run, from a table to a report."""

from typing import Any

from fedjax_guard.workflow.config import Config

USAGE = """usage: fedjax-guard train [--flag=value ...]

Trains one federated detector, judges each client, and writes results.json and report.html."""


def train(given: dict[str, Any], command: str) -> None:
    """Runs the config that the flags give, and prints its tables."""
    config = Config(**given)

    from fedjax_guard.api import run_study
    from fedjax_guard.report import costs, privacy, searches, tables, verdict
    from fedjax_guard.report.terminal import Terminal

    with Terminal() as terminal:
        study = run_study({"train": config}, progress=terminal, command=command)
        (run,) = study.runs
        terminal.table(tables.classes_table(run))
        if run.guards:
            terminal.table(tables.clients_table(run))
        for table in (
            *searches.search_tables([run]),
            *costs.cost_tables([run]),
            *privacy.privacy_tables([run]),
            tables.runs_table([run]),
        ):
            terminal.table(table)
        terminal.note(f"{verdict.detector(run)} {verdict.clients(run)}")
        for sentence in privacy.verdicts(run):
            terminal.note(sentence)
        terminal.close(study)

"""Prints one run's tables, with the verdicts last, where the eye lands."""

from fedjax_guard.report import costs, privacy, searches, tables, verdict
from fedjax_guard.report.terminal import Terminal
from fedjax_guard.workflow.storing.results import Result


def show(terminal: Terminal, run: Result) -> None:
    """Prints the tables and the verdicts of a finished run."""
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

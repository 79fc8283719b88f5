"""What a report shows."""

from collections.abc import Sequence
from typing import NamedTuple

from fedjax_guard.report import tables
from fedjax_guard.report.tables import Table
from fedjax_guard.workflow.results import Result

_MOST_SHOWN = 6


class Layout(NamedTuple):
    """A report's contents.

    Attributes:
        title: Its heading.
        headline: The run that the verdict is about, and whose classes and clients are listed.
        tables: The tables that compare runs.
        panels: The panels of learning curves: each one's title, and its runs with their repeats.
        compared: The runs whose confusion matrices, solvers and features are drawn.
    """

    title: str
    headline: Result
    tables: list[Table]
    panels: dict[str, list[Result]]
    compared: list[Result]


def plain_layout(runs: Sequence[Result]) -> Layout:
    """Lists every run, and draws the first few."""
    groups = list(tables.repeats(runs).values())[:_MOST_SHOWN]
    return Layout(
        title="Federated intrusion detector",
        headline=runs[0],
        tables=[tables.runs_table(runs)],
        panels={"": [run for group in groups for run in group]},
        compared=[group[0] for group in groups],
    )

"""What a report shows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from fedjax_guard.report import costs, privacy, searches, tables
from fedjax_guard.report.tables import Table
from fedjax_guard.workflow.storing.results import Result

_MOST_SHOWN = 6


class Chart(NamedTuple):
    """A figure yet to be drawn. `name` is the stem of its PDF; `draw` gives None if it is empty."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure | None]


class Layout(NamedTuple):
    """A report's contents.

    Attributes:
        title: Its heading.
        headline: The run that the verdict is about, and whose classes and clients are listed.
        tables: The tables that compare runs.
        panels: The panels of learning curves: each one's title, and its runs with their repeats.
        compared: The runs whose confusion matrices, solvers and features are drawn.
        summary: Sentences about all the runs. If there are any, the page opens with them, the
            charts and the tables, and the headline run comes after.
        charts: The figures that go with the summary.
    """

    title: str
    headline: Result
    tables: list[Table]
    panels: dict[str, list[Result]]
    compared: list[Result]
    summary: Sequence[str] = ()
    charts: Sequence[Chart] = ()


def search_chart(runs: Sequence[Result]) -> Chart:
    """Shows how the searches before training converged."""
    caption = "The best value so far, on validation rows. A band spans the seeds."
    return Chart(
        "searches", "Convergence of the searches", caption, lambda: searches.convergence(runs)
    )


def plain_layout(runs: Sequence[Result]) -> Layout:
    """Lists every run, and draws the first few."""
    groups = list(tables.repeats(runs).values())[:_MOST_SHOWN]
    return Layout(
        title="Federated intrusion detector",
        headline=runs[0],
        tables=[
            tables.runs_table(runs),
            *searches.search_tables(runs),
            *costs.cost_tables(runs),
            *privacy.privacy_tables(runs),
        ],
        panels={"": [run for group in groups for run in group]},
        compared=[group[0] for group in groups],
    )

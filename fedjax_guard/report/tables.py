"""What the tables say, apart from how they are drawn."""

import re
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fedjax_guard.errors import counted
from fedjax_guard.workflow.preparing.screening import UNCHECKED
from fedjax_guard.workflow.storing.results import Result

NOTHING = "–"
HEADLINES = {
    "accuracy": "accuracy",
    "macro F1": "macro_f1",
    "attacks detected": "detection_rate",
    "false alarms": "false_alarm_rate",
}
MOST_CLIENTS = 30


class Table(NamedTuple):
    """A grid of text. `name` is the stem of its CSV and LaTeX files."""

    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Tells which columns hold figures. The first holds names, however they look."""
        return [
            column > 0 and all(re.fullmatch(r"[-+–±×/%\d.,e ]*", row[column]) for row in self.rows)
            for column in range(len(self.header))
        ]


def repeats(runs: Iterable[Result]) -> dict[str, list[Result]]:
    """Groups the runs whose names differ only after a `#`."""
    groups: dict[str, list[Result]] = {}
    for run in runs:
        groups.setdefault(run.name.partition("#")[0], []).append(run)
    return groups


def percent(shares: Iterable[float | None], sign: str = "") -> str:
    """Writes shares as a percentage without its sign: their mean and, of several, their spread.

    Example:
        >>> percent([0.5]), percent([0.5, 0.6, 0.7]), percent([None])
        ('50.00', '60.00 ± 10.00', '–')
    """
    values = [100 * share for share in shares if share is not None]
    if not values:
        return NOTHING
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):{sign}.2f}{spread}"


def metric(runs: Iterable[Result], name: str) -> str:
    """Writes one of the metrics of some repeats."""
    return percent(run.metrics[name] for run in runs)


def setting(run: Result) -> list[str]:
    """Names a run's threat, and its guards with any algorithm other than FedAvg."""
    config, threat = run.config, "none"
    if config["attack"] != "none" and config["attackers"]:
        threat = (
            f"{config['attack']} {100 * config['attackers']:.4g}% {config['threat'] or 'mixed'}"
        )
    # The default rule brings server momentum, which a comparison of rules must not hide.
    algorithm = config.get("algorithm", "fedavg")
    named = f" ({algorithm})" if algorithm != "fedavg" else ""
    return [threat, ("+".join(run.guards) or "none") + named]


def caught(runs: Iterable[Result]) -> str:
    """Counts the suspected clients against the simulation's truth."""
    clients = [client for run in runs for client in run.clients]
    if all(client["verdict"] == UNCHECKED for client in clients):
        return NOTHING
    poisoned = sum(client["poisoned"] for client in clients)
    rightly = sum(client["poisoned"] and client["suspected"] for client in clients)
    wrongly = sum(client["suspected"] for client in clients) - rightly
    return f"{rightly}/{poisoned}" + (f" +{wrongly}" if wrongly else "")


def spread_note(groups: Iterable[Sequence[Result]]) -> str:
    """Says what ± means, if it appears."""
    most = max(map(len, groups))
    return f"Mean ± standard deviation over {most} seeds. " if most > 1 else ""


def runs_table(runs: Sequence[Result]) -> Table:
    """One row for each run, or for each set of repeats."""
    figures, groups = HEADLINES.values(), repeats(runs)
    kind = "synthetic test rows" if runs[0].data["synthetic"] else "test rows"
    return Table(
        "runs",
        f"Results on {kind} (%)",
        ["run", "threat", "guards", *HEADLINES, "clients caught"],
        [
            [
                name,
                *setting(group[0]),
                *(metric(group, figure) for figure in figures),
                caught(group),
            ]
            for name, group in groups.items()
        ],
        spread_note(groups.values())
        + "Clients caught: the poisoned ones that are suspected, + any others that are.",
    )


def classes_table(run: Result) -> Table:
    """One row for each class."""
    return by_class(run.metrics, f"By class (%): {run.name}", "test rows")


def by_class(metrics: dict[str, Any], title: str, rows: str) -> Table:
    """Lays out each class's figures. `rows` heads the column of their counts."""
    figures = ("precision", "recall", "f1", "alarm_rate")
    return Table(
        "classes",
        title,
        ["class", "precision", "recall", "F1", "called an attack", rows],
        [
            [row["name"], *(percent([row[figure]]) for figure in figures), f"{row['support']:,}"]
            for row in metrics["per_class"]
        ],
    )


def clients_table(run: Result) -> Table:
    """One row for each client, suspects first."""
    ranked = sorted(run.clients, key=lambda client: not client["suspected"])
    return Table(
        "clients",
        f"Clients: {run.name}",
        ["client", "rows", "really poisoned", "verdict", "why", "cells changed", "labels changed"],
        [
            [
                client["name"],
                f"{client['rows']:,}",
                "yes" if client["poisoned"] else "no",
                client["verdict"],
                client["reason"],
                NOTHING if client["changed_cells"] is None else f"{client['changed_cells']:,}",
                f"{client.get('changed_labels', 0):,}",
            ]
            for client in ranked[:MOST_CLIENTS]
        ],
        more_clients(len(ranked)),
    )


def more_clients(clients: int) -> str:
    """Says where the clients are that a table leaves out, if it does."""
    hidden = clients - MOST_CLIENTS
    return f"results.json has {counted(hidden, 'more client')}." if hidden > 0 else ""

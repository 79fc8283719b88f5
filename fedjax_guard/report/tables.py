"""What the tables say, apart from how they are drawn."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fedjax_guard.workflow.results import Result

_MOST_CLIENTS = 30


class Table(NamedTuple):
    """A titled grid of text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def percent(share: float | None) -> str:
    """Writes a share as a percentage, without the sign."""
    return "–" if share is None else f"{100 * share:.2f}"


def threat(run: Result) -> str:
    """Names who is attacked, and how."""
    config = run.config
    if config["attack"] == "none" or not config["attackers"]:
        return "none"
    return f"{config['attack']}, {100 * config['attackers']:.4g}% {config['threat']}"


def verdicts(run: Result) -> str:
    """Counts the suspected clients against the simulation's truth."""
    if all(client["verdict"] == "not checked" for client in run.clients):
        return "–"
    poisoned = sum(client["poisoned"] for client in run.clients)
    caught = sum(client["poisoned"] and client["suspected"] for client in run.clients)
    wrongly = sum(client["suspected"] for client in run.clients) - caught
    return f"{caught}/{poisoned}" + (f" +{wrongly}" if wrongly else "")


def runs_table(runs: Sequence[Result]) -> Table:
    """One row for each run."""
    figures = ("accuracy", "macro_f1", "detection_rate", "false_alarm_rate")
    data = runs[0].data
    kind = "synthetic test rows" if data["synthetic"] else "test rows"
    return Table(
        f"Results on {data['test_rows']:,} {kind} (%)",
        [
            "run",
            "threat",
            "guards",
            "accuracy",
            "macro F1",
            "detection rate",
            "false alarms",
            "caught",
        ],
        [
            [
                run.name,
                threat(run),
                ", ".join(run.guards) or "none",
                *(percent(run.metrics[figure]) for figure in figures),
                verdicts(run),
            ]
            for run in runs
        ],
        "caught: poisoned clients that are suspected, + any other clients that are.",
    )


def classes_table(run: Result) -> Table:
    """One row for each class."""
    return Table(
        "By class (%)",
        ["class", "precision", "recall", "F1", "test rows"],
        [
            [
                row["name"],
                *(percent(row[f]) for f in ("precision", "recall", "f1")),
                f"{row['support']:,}",
            ]
            for row in run.metrics["per_class"]
        ],
    )


def clients_table(run: Result) -> Table:
    """One row for each client, suspects first."""
    ranked = sorted(run.clients, key=lambda client: not client["suspected"])
    hidden = len(ranked) - _MOST_CLIENTS
    return Table(
        "Clients",
        ["client", "rows", "poisoned", "verdict", "why", "cells changed"],
        [
            [
                client["name"],
                f"{client['rows']:,}",
                "yes" if client["poisoned"] else "no",
                client["verdict"],
                client["reason"],
                f"{client['changed_cells']:,}",
            ]
            for client in ranked[:_MOST_CLIENTS]
        ],
        f"{hidden:,} more clients are in results.json." if hidden > 0 else "",
    )


def warnings(run: Result) -> list[str]:
    """Says what went wrong in a run that still finished."""
    found = []
    if rejected := sum(figures["rejected_updates"] for figures in run.rounds):
        sent = rejected + sum(figures["accepted_updates"] for figures in run.rounds)
        found.append(f"{rejected:,} of {sent:,} updates were not finite and were ignored")
    if stuck := sum((client["repair"] or {}).get("converged") is False for client in run.clients):
        found.append(f"the repair did not converge at {stuck:,} clients")
    if unsure := sum(client["verdict"] == "cannot tell" for client in run.clients):
        found.append(f"the screen cannot tell whether {unsure:,} clients were tampered with")
    return [f"{run.name}: {text}." for text in found]


def is_number(cell: str) -> bool:
    """Tells whether a cell holds figures, which align right."""
    return bool(re.fullmatch(r"[-+–±×/%\d.,e ]*", cell))

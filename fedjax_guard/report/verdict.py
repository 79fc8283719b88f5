"""A run in a few plain sentences."""

from collections.abc import Sequence
from typing import Any

from fedjax_guard.errors import counted, first_few
from fedjax_guard.workflow.preparing.screening import UNCHECKED, UNSURE
from fedjax_guard.workflow.storing.results import Result

_MOST_NAMED = 10
_MOST_WARNINGS = 8


def detector(run: Result) -> str:
    """Says how good the detector is."""
    said, unseen = quality(run.metrics, "test"), run.metrics["holdout_detection_rate"]
    if unseen is not None:
        said += f" It never saw {run.config['holdout']}, and calls {unseen:.2%} of it an attack."
    if run.config.get("stop_below") and len(run.rounds) < run.config["rounds"]:
        said += f" Training converged in round {len(run.rounds):,} of {run.config['rounds']:,}."
    return said


def quality(metrics: dict[str, Any], kind: str) -> str:
    """Puts into words the figures on some `kind` of rows."""
    rows = sum(row["support"] for row in metrics["per_class"])
    said = (
        f"The detector names the right class for {metrics['accuracy']:.2%} of "
        f"{rows:,} {kind} rows (macro F1 {metrics['macro_f1']:.2%})."
    )
    if metrics["detection_rate"] is not None and metrics["false_alarm_rate"] is not None:
        said += (
            f" It raises an alarm on {metrics['detection_rate']:.2%} of attack rows, and on "
            f"{metrics['false_alarm_rate']:.2%} of benign ones."
        )
    worst = min(
        (row for row in metrics["per_class"] if row["support"]), key=lambda row: row["recall"]
    )
    if worst["recall"] < 0.9:
        said += (
            f" Its weakest class is {worst['name']}, with a recall of {worst['recall']:.0%} on "
            f"{counted(worst['support'], kind + ' row')}."
        )
    return said


def clients(run: Result) -> str:
    """Says which clients are suspected."""
    names = [client["name"] for client in run.clients if client["suspected"]]
    count = len(run.clients)
    if all(client["verdict"] == UNCHECKED for client in run.clients):
        return f"No client was checked: {run.clients[0]['reason']}."
    if not names:
        return f"No client is suspected, of {count:,}."
    return f"{len(names):,} of {count:,} clients are suspected: {first_few(names, _MOST_NAMED)}."


def warnings(run: Result) -> list[str]:
    """Says what went wrong in a run that still finished."""
    found = []
    if rejected := sum(figures["rejected_updates"] for figures in run.rounds):
        sent = rejected + sum(figures["accepted_updates"] for figures in run.rounds)
        fault = "impossible" if "bounded" in run.guards else "not finite"
        outcome = ", so the model learnt nothing" if rejected == sent else ""
        found.append(f"{rejected:,} of {sent:,} updates were {fault} and were ignored{outcome}")
    if stuck := sum((client["repair"] or {}).get("converged") is False for client in run.clients):
        found.append(f"the repair did not converge at {counted(stuck, 'client')}")
    if unsure := sum(client["verdict"] == UNSURE for client in run.clients):
        found.append(f"the screen cannot tell whether {unsure:,} clients were tampered with")
    if run.config.get("select_clients") == "score":
        places = [run.clients[c]["suspected"] for each in run.rounds for c in each["senders"]]
        even = sum(client["suspected"] for client in run.clients) / len(run.clients)
        if sum(places) > even * len(places):
            found.append(
                f"the score gave {sum(places) / len(places):.0%} of the places to the {even:.0%} "
                "of clients that are suspected"
            )
    return [f"{run.name}: {text}." for text in found]


def first_warnings(runs: Sequence[Result]) -> list[str]:
    """Gives the first few warnings, each once however many runs share it, and counts the rest."""
    sharing: dict[str, list[str]] = {}
    for run in runs:
        for warning in warnings(run):
            sharing.setdefault(warning.removeprefix(run.name), []).append(run.name)
    found = [
        first + f" and {len(others):,} more" * bool(others) + text
        for text, (first, *others) in sharing.items()
    ]
    if (hidden := len(found) - _MOST_WARNINGS) <= 0:
        return found
    return [*found[:_MOST_WARNINGS], f"And {hidden:,} more; results.json has each run's figures."]

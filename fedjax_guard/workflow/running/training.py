"""Runs the rounds that a config asks for, and scores the model after each."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fedjax_guard import federated
from fedjax_guard.defenses.audit import Audit
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.federated import evaluation, mesh, retuning
from fedjax_guard.models import Variables
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running import scoring
from fedjax_guard.workflow.running.engine import step
from fedjax_guard.workflow.running.feeding import feeder
from fedjax_guard.workflow.running.ledger import Ledger
from fedjax_guard.workflow.running.metering import round_usage
from fedjax_guard.workflow.running.outset import set_out
from fedjax_guard.workflow.settling.participation import is_over
from fedjax_guard.workflow.settling.splitting import Tiers, add_traffic
from fedjax_guard.workflow.storing.checkpoints import Checkpoints


class Trained(NamedTuple):
    """The outcome of training.

    Attributes:
        logits: The last model's, for each test row.
        projected_logits: The same for the projected test rows, if there are any.
        train_logits: The same for the training rows, under `--score_train`.
        rounds: The figures of each round.
        rejections: How many of each client's updates were not finite.
        charges: What the audit of its updates holds against each client, if anything.
        sent_bytes: The size of all that clients sent, where the rounds do not record it.
        seconds: The time that the rounds took, compilation and scoring included.
        tuning: The record of the search for the ELM's settings, if there was one.
        tiers: Under split learning, the bytes on each link.
        variables: The last model's.
        cells: The second look's cell model, if that guard is on.
        extended_after: The rounds after which a command asked for more, if any did.
    """

    logits: np.ndarray
    projected_logits: np.ndarray | None
    train_logits: np.ndarray | None
    rounds: list[dict[str, Any]]
    rejections: np.ndarray
    charges: Sequence[str | None]
    sent_bytes: int
    seconds: float
    tuning: dict[str, Any] | None = None
    tiers: Tiers | None = None
    variables: Variables | None = None
    cells: CellModel | None = None
    extended_after: list[int] | None = None


def train(
    config: Config,
    prepared: Prepared,
    classes: Sequence[str],
    on_round: Callable[[int, float], None],
    checkpoints: Checkpoints | None = None,
) -> Trained:
    """Trains, and calls `on_round` with the number of rounds done and the test accuracy.

    With `checkpoints`, it carries on from the last of them, and leaves one at its end.
    """
    cohort, devices, count = prepared.cohort, mesh.all_devices(), len(prepared.cohort.names)
    audit = Audit(count, alike=config.partition == "iid")
    ledger = Ledger(config.rounds, audit, np.zeros(count, int))
    feed = feeder(config, prepared)
    outset = set_out(config, prepared, classes, feed(0).clients)
    engine, state, key, model, _, first, meter = outset
    if checkpoints and checkpoints.rounds_done:
        state = ledger.resume(checkpoints, state)
    cells, benign = (
        scoring.shared_cell_model(config, cohort),
        scoring.guarded_class(config, classes),
    )
    scorer = functools.partial(scoring.scorer, outset.scored, guard=cells, benign=benign)
    whole = prepared.test_features, prepared.test_labels
    test = scoring.for_rounds(config, whole)
    triggered = prepared.triggered and scoring.for_rounds(config, prepared.triggered)
    score, score_trigger = scorer(test), triggered and scorer(triggered)
    plain = evaluation.in_blocks(*test, devices) if config.score_clients else None

    def launch(state: federated.State, number: int) -> tuple:
        clients, roles, step_size = feed(number)
        state, report = step(engine, state, clients, key, step_size, roles)
        local = report.models and evaluation.accuracies(model, devices, report.models, plain)
        fooled = score_trigger and score_trigger(state.variables).accuracy
        return state, score(state.variables), report._replace(models=None), local, fooled

    def enter(scored: evaluation.Evaluation, *outcome: Any) -> None:
        report, local, fooled = jax.device_get(outcome)
        step_size = feed(len(ledger.rounds)).step_size
        if report.audit is not None:
            slots = report.clients, report.accepted, report.rejected
            audit.note(
                *slots, report.audit, step_size, retuning.leeway(report.rates, report.accepted)
            )
        ledger.rejections[report.clients[report.rejected]] += 1
        senders = report.clients[report.accepted | report.rejected]
        ledger.tiers = add_traffic(ledger.tiers, config, first, cohort.sizes, senders)
        figures = round_figures(report, scored, local) | {"backdoor_success": fooled}
        ledger.rounds.append(figures | round_usage(meter, report, step_size))

    scored = running = None
    while not is_over(config, ledger.rounds):
        number = len(ledger.rounds)
        state, scored, *outcome = running or launch(state, number)
        # The devices go on while this round is read.
        running = launch(state, number + 1) if number + 1 < config.rounds else None
        enter(scored, *outcome)
        if checkpoints and (is_over(config, ledger.rounds) or checkpoints.is_due()):
            ledger.save(checkpoints, state)
        on_round(number + 1, ledger.rounds[-1]["global_accuracy"])

    if test is whole:
        scored = scored or score(state.variables)
    else:  # the last round's figures are those of all test rows
        scored = scorer(whole)(state.variables)
        ledger.rounds[-1] |= {
            "global_accuracy": float(scored.accuracy),
            "test_loss": float(scored.loss),
            "backdoor_success": prepared.triggered
            and float(scorer(prepared.triggered)(state.variables).accuracy),
        }
    projected, on_training = other_logits(
        config, prepared, lambda rows: scorer(rows)(state.variables)
    )
    return Trained(
        logits=np.asarray(scored.logits)[: len(prepared.test_labels)],
        projected_logits=projected,
        train_logits=on_training,
        rounds=ledger.rounds,
        rejections=ledger.rejections,
        charges=audit.charges(),
        sent_bytes=sum(ledger.tiers["node_to_edge"].values()) if ledger.tiers else 0,
        seconds=ledger.seconds,
        tiers=ledger.tiers,
        variables=state.variables,
        cells=cells,
        extended_after=ledger.extended_after or None,
    )


def other_logits(
    config: Config,
    prepared: Prepared,
    evaluate: Callable[[tuple[np.ndarray, np.ndarray]], evaluation.Evaluation],
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Scores the projected test rows and the training rows, where those are wanted."""

    def logits(features: np.ndarray | None, labels: np.ndarray) -> np.ndarray | None:
        if features is None:
            return None
        return np.asarray(evaluate((features, labels)).logits)[: len(labels)]

    return (
        logits(prepared.projected_features, prepared.test_labels),
        logits(*prepared.cohort.whole()) if config.score_train else None,
    )


def round_figures(
    report: federated.Report, scored: evaluation.Evaluation, local: Any
) -> dict[str, Any]:
    """Gives a round's entry in `results.json`."""
    accuracies = [] if local is None else local[report.accepted]
    return {
        "global_accuracy": float(scored.accuracy),
        "best_client_accuracy": max(accuracies, default=None),
        "worst_client_accuracy": min(accuracies, default=None),
        "train_loss": float(report.loss),
        "test_loss": float(scored.loss),
        "accepted_updates": report.accepted.sum(),
        "rejected_updates": report.rejected.sum(),
    }

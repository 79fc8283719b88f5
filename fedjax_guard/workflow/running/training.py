"""Runs the rounds that a config asks for, and scores the model after each."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from fedjax_guard import federated
from fedjax_guard.defenses.audit import Audit
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running.engine import step
from fedjax_guard.workflow.running.examining import Examiner, Marks
from fedjax_guard.workflow.running.feeding import feeder
from fedjax_guard.workflow.running.ledger import Ledger, is_over
from fedjax_guard.workflow.running.metering import round_usage
from fedjax_guard.workflow.running.outset import set_out
from fedjax_guard.workflow.running.traffic import add_traffic, uplink
from fedjax_guard.workflow.running.trained import Trained, other_logits, round_figures
from fedjax_guard.workflow.storing.checkpoints import Checkpoints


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
    sizes, feed = prepared.cohort.sizes, feeder(config, prepared)
    audit = Audit(len(sizes), alike=config.partition == "iid")
    ledger = Ledger(config.rounds, audit, np.zeros(len(sizes), int))
    outset = set_out(config, prepared, classes, feed(0).clients)
    state = outset.state
    if checkpoints and checkpoints.rounds_done:
        state = ledger.resume(checkpoints, state)
    examiner = Examiner(config, prepared, classes, outset)

    def launch(
        state: federated.State, number: int
    ) -> tuple[federated.State, federated.Report, Marks]:
        clients, roles, step_size = feed(number)
        state, report = step(outset.engine, state, clients, outset.key, step_size, roles)
        marks = examiner.after_round(state.variables, report.models)
        return state, report._replace(models=None), marks

    def enter(report: federated.Report, marks: Marks, step_size: float) -> None:
        report, local = jax.device_get((report, marks.local))
        figures = round_figures(report, marks.scored, marks.fooled, local)
        ledger.tiers = add_traffic(ledger.tiers, config, outset.first, sizes, report)
        ledger.enter(report, step_size, figures | round_usage(outset.meter, report, step_size))

    marks = running = None
    while not is_over(config, ledger.rounds):
        number = len(ledger.rounds)
        state, report, marks = running or launch(state, number)
        # The devices go on while this round is read.
        running = launch(state, number + 1) if number + 1 < config.rounds else None
        enter(report, marks, feed(number).step_size)
        if checkpoints and (is_over(config, ledger.rounds) or checkpoints.is_due()):
            ledger.save(checkpoints, state)
        on_round(number + 1, ledger.rounds[-1]["global_accuracy"])

    if marks is None or examiner.thinned:  # the last round's figures are those of all test rows
        marks = examiner.on_all_rows(state.variables)
        ledger.rounds[-1] |= {
            "global_accuracy": float(marks.scored.accuracy),
            "test_loss": float(marks.scored.loss),
            "backdoor_success": None if marks.fooled is None else float(marks.fooled),
        }
    projected, on_training = other_logits(
        config, prepared, lambda rows: examiner.scorer(rows)(state.variables)
    )
    return Trained(
        logits=np.asarray(marks.scored.logits)[: len(prepared.test_labels)],
        projected_logits=projected,
        train_logits=on_training,
        rounds=ledger.rounds,
        rejections=ledger.rejections,
        charges=audit.charges(),
        sent_bytes=uplink(ledger.tiers),
        seconds=ledger.seconds,
        tiers=ledger.tiers,
        variables=state.variables,
        cells=examiner.cells,
        extended_after=ledger.extended_after or None,
    )

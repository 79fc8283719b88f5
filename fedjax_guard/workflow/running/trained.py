"""What training gives, whether it took many rounds or one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fedjax_guard import federated
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.federated import evaluation
from fedjax_guard.models import Variables
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running.traffic import Tiers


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
    report: federated.Report, scored: evaluation.Evaluation, fooled: Any, local: Any = None
) -> dict[str, Any]:
    """Gives a round's entry in `results.json`.

    `fooled` is the backdoor's success, and `local` the accuracy of each slot's own model.
    """
    accuracies = [] if local is None else local[report.accepted]
    return {
        "global_accuracy": float(scored.accuracy),
        "best_client_accuracy": max(accuracies, default=None),
        "worst_client_accuracy": min(accuracies, default=None),
        "train_loss": float(report.loss),
        "test_loss": float(scored.loss),
        "accepted_updates": report.accepted.sum(),
        "rejected_updates": report.rejected.sum(),
        "backdoor_success": None if fooled is None else float(fooled),
    }

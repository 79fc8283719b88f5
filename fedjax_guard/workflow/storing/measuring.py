"""The metrics of a run, by name."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fedjax_guard import metrics
from fedjax_guard.workflow.config import Config


def measure(
    labels: np.ndarray, logits: np.ndarray, classes: tuple[str, ...], config: Config
) -> dict[str, Any]:
    """Scores the test rows. Figures about alarms are None unless the benign class is known."""
    benign = classes.index(config.benign) if config.benign else None
    confusion, areas = jax.device_get(_count(labels, logits, benign or 0))
    figures = of_confusion(confusion, classes, config.benign)
    roc_auc, pr_auc = (None, None) if benign is None else areas
    alarms = {row["name"]: row["alarm_rate"] for row in figures["per_class"]}
    unseen = alarms.get(config.holdout)
    return figures | {"roc_auc": roc_auc, "pr_auc": pr_auc, "holdout_detection_rate": unseen}


def of_confusion(
    confusion: np.ndarray, classes: Sequence[str], benign_name: str | None
) -> dict[str, Any]:
    """Gives the figures that follow from a confusion matrix alone."""
    benign = classes.index(benign_name) if benign_name else None
    scores, rates = jax.device_get(_score(confusion, benign or 0))
    detection, false_alarms = (None, None) if benign is None else rates
    alarms = [
        None if benign is None or not row.any() else 1 - row[benign] / row.sum()
        for row in confusion
    ]
    by_class = {name: getattr(scores, name) for name in ("precision", "recall", "f1", "support")}
    return {
        **{name: value for name, value in scores._asdict().items() if name not in by_class},
        "detection_rate": detection,
        "false_alarm_rate": false_alarms,
        "per_class": [
            {
                "name": name,
                **{key: each[index] for key, each in by_class.items()},
                "alarm_rate": alarms[index],
            }
            for index, name in enumerate(classes)
        ],
        "confusion": confusion,
    }


@jax.jit
def _count(labels: Array, logits: Array, benign: int) -> tuple[Array, tuple[Array, Array]]:
    classes = logits.shape[1]
    # Log odds keep apart the confident rows, whose probabilities all round to 1.
    attacks = (jnp.arange(classes) != benign)[None]
    odds = jax.nn.logsumexp(logits, axis=1, where=attacks) - logits[:, benign]
    confusion = metrics.confusion_matrix(labels, logits.argmax(axis=1), classes)
    return confusion, metrics.curve_areas(labels != benign, odds)


@jax.jit
def _score(confusion: Array, benign: int) -> tuple[metrics.Scores, tuple[Array, Array]]:
    return metrics.scores(confusion), metrics.alarm_rates(confusion, benign)

"""The record of a run, as `results.json` holds it."""

import dataclasses
import importlib.metadata
import math
import os
import platform
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fedjax_guard import __version__, metrics
from fedjax_guard.workflow.config import SYNTHETIC, Config
from fedjax_guard.workflow.guarding import SUSPECTED
from fedjax_guard.workflow.preparation import Prepared
from fedjax_guard.workflow.training import Trained


@dataclasses.dataclass(frozen=True)
class Result:
    """One run's entry in `results.json`. `docs/results-format.md` describes the fields."""

    name: str
    config: dict[str, Any]
    guards: list[str]
    data: dict[str, Any]
    metrics: dict[str, Any]
    clients: list[dict[str, Any]]
    privacy: dict[str, Any] | None
    communication: dict[str, Any]
    rounds: list[dict[str, Any]]
    seconds: dict[str, float]
    environment: dict[str, Any]
    scores_file: str


def record(
    name: str,
    config: Config,
    source: dict[str, Any],
    prepared: Prepared,
    trained: Trained,
    scores_file: str,
) -> Result:
    """Puts a finished run into plain values. `source` describes the table that it read."""
    cohort, classes = prepared.cohort, source["classes"]
    clients = [
        {
            "name": cohort.names[client],
            "rows": cohort.sizes[client],
            "poisoned": client in prepared.poisoned,
            "suspected": finding.verdict == SUSPECTED,
            **finding._asdict(),
            "rejected_updates": trained.rejections[client],
        }
        for client, finding in enumerate(prepared.findings)
    ]
    fields = {
        "name": name,
        "config": vars(config.replace(clients=len(clients))),
        "guards": _guards(config),
        "data": {
            **source,
            "synthetic": source["source"] == SYNTHETIC,
            "train_rows": len(cohort.labels),
            "test_rows": len(prepared.test_labels),
            "features": prepared.columns,
        },
        "metrics": _metrics(prepared.test_labels, trained.logits, classes, config.benign),
        "clients": clients,
        "privacy": None,
        "communication": {
            "uplink_bytes": trained.sent_bytes,
            "uncompressed_bytes": trained.sent_bytes,
        },
        "rounds": trained.rounds,
        "seconds": {**prepared.seconds, "train": trained.seconds},
        "environment": environment(),
        "scores_file": scores_file,
    }
    return Result(**plain(fields))


def plain(value: Any) -> Any:
    """Converts arrays and tuples to JSON's types. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def environment() -> dict[str, Any]:
    """Describes the software and the devices."""
    libraries = ("jax", "jaxlib", "flax", "optax", "numpy", "duckdb")
    return {
        "python": platform.python_version(),
        "fedjax_guard": __version__,
        **{name: importlib.metadata.version(name) for name in libraries},
        "devices": [device.device_kind for device in jax.devices()],
        "cores": os.cpu_count(),
    }


def _guards(config: Config) -> list[str]:
    if config.defenses == "none":
        return []
    return ["scaler", "screen", *([] if config.repair == "none" else [f"repair={config.repair}"])]


def _metrics(
    labels: np.ndarray, logits: np.ndarray, classes: tuple[str, ...], benign: str | None
) -> dict[str, Any]:
    harmless = classes.index(benign) if benign else 0
    confusion, scores, detection = jax.device_get(_measure(labels, logits, harmless))
    overall = {name: getattr(scores, name) for name in scores._fields[:4]}
    by_class = {name: getattr(scores, name) for name in scores._fields[4:]}
    names = ("detection_rate", "false_alarm_rate", "roc_auc", "pr_auc")
    return {
        **overall,
        **{name: value if benign else None for name, value in zip(names, detection, strict=True)},
        "backdoor_success": None,
        "per_class": [
            {"name": name, **{figure: values[index] for figure, values in by_class.items()}}
            for index, name in enumerate(classes)
        ],
        "confusion": confusion,
    }


@jax.jit
def _measure(labels: Array, logits: Array, benign: int) -> tuple[Array, metrics.Scores, tuple]:
    classes = logits.shape[1]
    confusion = metrics.confusion_matrix(labels, logits.argmax(axis=1), classes)
    # Log odds keep apart the confident rows, whose probabilities all round to 1.
    attacks = (jnp.arange(classes) != benign)[None]
    odds = jax.nn.logsumexp(logits, axis=1, where=attacks) - logits[:, benign]
    detection = (
        *metrics.alarm_rates(confusion, benign),
        *metrics.curve_areas(labels != benign, odds),
    )
    return confusion, metrics.scores(confusion), detection

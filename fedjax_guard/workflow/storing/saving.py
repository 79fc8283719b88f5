"""Puts a finished run into its study's folder: its detector, its scores and its record."""

import dataclasses
from typing import Any

import numpy as np
from scipy import special

from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.detector import assemble, storage
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running.trained import Trained
from fedjax_guard.workflow.storing.results import record
from fedjax_guard.workflow.storing.store import Store


def save_run(
    store: Store,
    number: int,
    name: str,
    config: Config,
    source: dict[str, Any],
    prepared: Prepared,
    trained: Trained,
) -> None:
    """Stores the study's run of that number. `source` describes the table that it read."""
    placed = config.replace(out=store.folder)
    result = record(name, placed, source, prepared, trained, f"scores/{number}.npz")
    resolved = config.replace(label=source["label"])  # the flag may give only its position
    if detector := assemble(resolved, prepared, source["classes"], trained):
        result = dataclasses.replace(result, detector_file=f"detectors/{number}.npz")
        if hosts.is_first():
            storage.save(detector, store.folder / str(result.detector_file))
    scores = {
        "classes": np.array(source["classes"]),
        "rows": prepared.test_rows,
        "labels": prepared.test_labels,
        "probabilities": special.softmax(trained.logits, axis=1),
    }
    store.add(result, scores)
    discard_secret(store, number, config)


def discard_secret(store: Store, number: int, config: Config) -> None:
    """Deletes the checkpoints of a finished run if it is private, and its secret with them."""
    if config.privacy != "none":
        store.checkpoints(number, config.checkpoint_seconds).discard()

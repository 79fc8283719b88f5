"""The solvers and the estimators, as a script would call them on a table of NumPy arrays."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from experiments.benchmarks import shapes
from experiments.benchmarks.probes import timed
from fedjax_guard import defenses, elm, rpca

HIDDEN, TOLERANCE = 1024, 1e-4
_PATIENCE_SECONDS = 1


def _key() -> jax.Array:
    return jax.random.key(0)


def _halves(features: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
    return (features[::2], labels[::2]), (features[1::2], labels[1::2])


def _machine(features: np.ndarray, labels: np.ndarray, classes: int) -> elm.Model:
    return elm.fit(_key(), features, labels, classes, HIDDEN)


# (features, labels, classes) -> the call. What is done on the way to the call is not timed.
FUNCTIONS: dict[str, Callable[..., Callable[[], Any]]] = {
    "rpca.ialm": lambda x, *_: partial(rpca.ialm, x, tol=TOLERANCE),
    "rpca.momentum_ialm": lambda x, *_: partial(rpca.momentum_ialm, x, tol=TOLERANCE),
    "rpca.fit_subspace": lambda x, *_: partial(rpca.fit_subspace, x),
    "rpca.project": lambda x, *_: partial(
        rpca.project, rpca.fit_subspace(rpca.ialm(x[:2000]).low_rank), x
    ),
    "defenses.repair_cells": lambda x, *_: partial(defenses.repair_cells, x),
    "defenses.repair_labels": lambda *table: partial(defenses.repair_labels, _key(), *table),
    "elm.fit": lambda *table: partial(_machine, *table),
    "elm.predict": lambda x, *rest: partial(elm.predict, _machine(x, *rest), x),
    "elm.select_features": lambda x, y, classes: partial(
        elm.select_features, _key(), *_halves(x, y), classes, 64, steps=4
    ),
    "elm.tune": lambda x, y, classes: partial(
        elm.tune, _key(), *_halves(x, y), classes, steps=2, widths=(128, 256)
    ),
}


# The two searches above and these are cut short, to keep the whole suite within minutes.
ESTIMATORS: dict[str, dict[str, Any]] = {
    "RobustPCA": {},
    "CellRepair": {},
    "BSSASelector": {"hidden": 64, "steps": 4},
    "ELMClassifier": {"hidden": HIDDEN},
    "FederatedClassifier": {"rounds": 5},
}
READ_NO_LABELS = ("rpca.", "defenses.repair_cells", "RobustPCA", "CellRepair")


def function(path: str, name: str) -> dict[str, float]:
    """Times one of the functions."""
    return timed(FUNCTIONS[name](*shapes.read(path)), _PATIENCE_SECONDS)


def estimator(path: str, name: str, options: dict[str, Any]) -> list[dict[str, float]]:
    """Times an estimator's fit, and its use."""
    from fedjax_guard import estimators  # the functions' peak memory does without scikit-learn

    features, labels, _ = shapes.read(path)
    made = getattr(estimators, name)(**ESTIMATORS[name], **options)
    use = made.predict if hasattr(made, "predict") else made.transform
    calls = partial(made.fit, features, labels), partial(use, features)
    return [timed(call, _PATIENCE_SECONDS) for call in calls]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

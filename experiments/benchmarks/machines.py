"""Times the ELM beside hpelm, and its feature selection beside mealpy with a NumPy ELM."""

import json
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.benchmarks.probes import timed
from experiments.benchmarks.processes import gib, ours, peer
from fedjax_guard import elm, swarm
from fedjax_guard.report.tables import NOTHING, Table
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.loading import load
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.settling.settle import settle

# The share of the rows, the width and the precision.
_FITS = (
    (0.1, 256, "float32"),
    (1, 512, "float32"),
    (1, 2048, "float32"),
    (1, 2048, "float64"),
    (3, 2048, "float32"),
)
# Rows to fit on (and as many to validate on), width, population and steps.
_SELECTIONS = ((1024, 64, 30, 40), (4096, 256, 30, 80))


def elm_fits(data: str, scratch: Path, peers: bool) -> Table:
    """Times fitting and predicting at several sizes, on quantile-scaled rows."""
    rows, path, whole = [], scratch / "rows.npz", _scaled(data)
    for share, hidden, precision in _FITS:
        sized = {
            name: array[np.arange(round(share * len(array))) % len(array)].astype(
                precision if array.ndim == 2 else int
            )
            for name, array in whole.items()
        }
        np.savez(path, allow_pickle=False, **sized)
        us, versus = ours(scratch, "fit_times", path, hidden, module="machines"), [NOTHING] * 4
        fit, predict = us["fit"]["seconds"], us["predict"]["seconds"]
        if peers:
            default, best = peer("hpelm", path, hidden, precision).values()
            versus = [
                f"{default['fit']:.3f} + {default['predict']:.3f}",
                *(
                    f"{t['fit'] / fit:.1f}× / {t['predict'] / predict:.1f}×"
                    for t in (default, best)
                ),
                f"{100 * best['accuracy']:.2f}",
            ]
        rows.append(
            [
                f"{len(sized['labels']):,}",
                f"{hidden:,}",
                precision,
                f"{us['fit']['cold'] + us['predict']['cold']:.1f}",
                f"{fit:.3f} + {predict:.3f}",
                gib(us["predict"]),
                f"{100 * us['accuracy']:.2f}",
                *versus,
            ]
        )
    header = ["rows", "units", "precision", "cold s", "warm s", "peak GiB", "accuracy", "hpelm s"]
    return Table(
        "elm_fits",
        "The ELM: fit + predict",
        [*header, "ours faster", "than its best", "its accuracy"],
        rows,
        "Its best: of two batch sizes and activations, with either of its BLAS on one thread.",
    )


def selection(data: str, scratch: Path, peers: bool) -> Table:
    """Times BSSA. Both sides propose as many masks, for ELMs of one width, on the same rows."""
    rows, path, whole = [], scratch / "rows.npz", _scaled(data)
    for count, *search in _SELECTIONS:
        np.savez(path, features=whole["features"][: 2 * count], labels=whole["labels"][: 2 * count])
        theirs = peer("mealpy", "select", path, *search) if peers else None
        hidden, population, steps = search
        for method in ("sigmoid_salp", "binary_salp"):
            us = ours(scratch, "selection_times", path, method, *search, module="machines")
            versus = [NOTHING] * 4
            if theirs:
                versus = [*_search_cells(theirs), f"{theirs['seconds'] / us['seconds']:.1f}×"]
            size = f"{count:,}", str(hidden), f"{population * steps:,}"
            rows.append([method, *size, f"{us['cold']:.1f}", *_search_cells(us), *versus])
    header = ["ours", "rows", "units", "masks", "cold s", "warm s", "distinct", "fitness"]
    return Table(
        "selection",
        "Feature selection by BSSA",
        [*header, "mealpy s", "its distinct", "its fitness", "ours faster"],
        rows,
        "sigmoid_salp is like for like: it has mealpy's transfer, and fits as many distinct masks. "
        "binary_salp, our default, converges, and saves the fits of masks that repeat.",
    )


def _search_cells(search: dict[str, float]) -> list[str]:
    return [f"{search['seconds']:.2f}", f"{search['distinct']:,}", f"{search['fitness']:.4f}"]


def _scaled(data: str) -> dict[str, np.ndarray]:
    config = Config(data=data, defenses="none")
    prepared = prepare(settle(config), load(config).table)
    order = np.random.default_rng(0).permutation(len(prepared.cohort.labels))
    tested = np.random.default_rng(0).permutation(len(prepared.test_labels))
    return {
        "features": prepared.cohort.features[order],
        "labels": prepared.cohort.labels[order],
        "test_features": prepared.test_features[tested],
        "test_labels": prepared.test_labels[tested],
    }


def fit_times(path: str, hidden: int) -> dict[str, Any]:
    """Times the ELM as a script would call it, on NumPy arrays."""
    with np.load(path) as stored:
        features, labels, test_features, test_labels = stored.values()
    jax.config.update("jax_enable_x64", features.dtype == np.float64)
    arguments = jax.random.key(0), features, labels, int(labels.max()) + 1, hidden
    fit, model = timed(lambda: elm.fit(*arguments)), elm.fit(*arguments)
    return {
        "fit": fit,
        "predict": timed(lambda: elm.predict(model, test_features)),
        "accuracy": float(np.mean(elm.predict(model, test_features) == test_labels)),
    }


def selection_times(
    path: str, method: str, hidden: int, population: int, steps: int
) -> dict[str, float]:
    """Times a whole selection, with half of the rows to fit on and half to validate on."""
    with np.load(path) as stored:
        features, labels = stored.values()
    training, validation = zip(np.split(features, 2), np.split(labels, 2), strict=True)
    arguments = jax.random.key(0), training, validation, int(labels.max()) + 1, hidden
    optimizer = getattr(swarm, method)(population)
    masks: set[bytes] = set()

    def select(optimizer: swarm.Optimizer) -> elm.Selection:
        return elm.select_features(*arguments, optimizer=optimizer, steps=steps)

    def ask_and_note(state: Any) -> jax.Array:
        asked = optimizer.ask(state)
        jax.debug.callback(lambda each: masks.update(map(bytes, np.asarray(each))), asked > 0.5)
        return asked

    times = timed(lambda: select(optimizer))
    found = select(optimizer._replace(ask=ask_and_note))  # apart, so that noting is not timed
    jax.effects_barrier()
    return times | {"fitness": float(found.fitness), "distinct": len(masks)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

"""Holds label repair against cleanlab: `labels` for speed, `label_quality` for the result."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.benchmarks.probes import timed
from experiments.benchmarks.processes import gib, ours, peer
from fedjax_guard import defenses
from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.report.tables import NOTHING, Table, percent
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.loading import load

_ROWS, _MOST_ROWS = 6000, 700_000
_RATE = 0.25
_SEEDS = (1, 2, 3)
_PEER = "cleanlab: a forest of 50 trees, 3 folds."


def labels(data: str, scratch: Path, peers: bool) -> Table:
    """Times the repair of one client, at 6,000 rows, ten times that, and 700,000."""
    table, path, rows, base = _table(data), scratch / "rows.npz", [], 0.0
    for count in (_ROWS, 10 * _ROWS, _MOST_ROWS):
        _draw(*table, count, _RATE, 0, path)
        us, versus = ours(scratch, "speed", path, module="labels"), [NOTHING] * 2
        base = base or us["seconds"]
        if peers and count < _MOST_ROWS:
            seconds = peer("cleanlab", "speed", path)["seconds"]
            versus = [f"{seconds:.2f}", f"{seconds / us['seconds']:.1f}×"]
        times = f"{us['cold']:.1f}", f"{us['seconds']:.3f}", f"{us['seconds'] / base:.1f}×"
        rows.append([f"{count:,}", *times, gib(us), *versus])
    header = ["rows", "cold s", "warm s", "of the first", "peak GiB", "cleanlab s", "ours faster"]
    caption = f"{_PEER} Its time is the better of one job and all cores. Rows repeat if too few."
    return Table("labels", "Repairing labels, 25% of them flipped", header, rows, caption)


def label_quality(data: str, scratch: Path, peers: bool) -> Table:
    """Compares the labels after repair with the true ones, for three draws of a client."""
    (features, truth), rows = _table(data), []
    for rate in (0.0, _RATE):
        paths = [scratch / f"{seed}.npz" for seed in _SEEDS]
        for seed, path in zip(_SEEDS, paths, strict=True):
            _draw(features, truth, min(_ROWS, len(truth)), rate, seed, path)
        us = [_quality(seed, path) for seed, path in zip(_SEEDS, paths, strict=True)]
        them = peer("cleanlab", "quality", *paths).values() if peers else [[]]
        best = max(them, key=lambda shares: statistics.fmean(shares or [0]))
        rows.append([f"{rate:.0%}", *map(percent, zip(*us, strict=True)), percent(best)])
    header = ["flips", "really flipped", "estimated", "changed", "labels right", "with cleanlab"]
    caption = f"{_PEER} The best of its filters, with flagged rows given the forest's class."
    return Table("label_quality", "Labels after repair (%)", header, rows, caption)


def speed(path: str) -> dict[str, float]:
    """Times the repair as a script would call it: on NumPy arrays, with JAX's own settings."""
    with np.load(path) as saved:
        table = saved["features"], saved["labels"], int(saved["classes"])
    return timed(lambda: defenses.repair_labels(jax.random.key(0), *table))


def _quality(seed: int, path: Path) -> tuple[float, ...]:
    with np.load(path) as saved:
        features, given, truth, classes = (
            saved[name] for name in ("features", "labels", "truth", "classes")
        )
    repair: Any = defenses.repair_labels(jax.random.key(seed), features, given, int(classes))
    figures = given != truth, repair.flip_rate, repair.flagged, repair.labels == truth
    return tuple(float(np.mean(figure)) for figure in figures)


def _table(data: str) -> tuple[np.ndarray, np.ndarray]:
    """Reads a table in its own units. `recipe:path` names the recipe of one without a header."""
    recipe, _, path = data.partition(":")
    named = path and not Path(data).exists()
    table = load(Config(data=path, dataset=recipe) if named else Config(data=data)).table
    rows = np.arange(len(table))
    return np.hstack([table.numbers, fit_encoding(table, rows)(table, rows)]), table.labels.codes


def _draw(
    features: np.ndarray, truth: np.ndarray, count: int, rate: float, seed: int, path: Path
) -> None:
    random, classes = np.random.default_rng(seed), int(truth.max()) + 1
    rows = np.resize(random.permutation(len(truth)), count)
    shifts = random.integers(1, classes, count) * (random.random(count) < rate)
    given = (truth[rows] + shifts) % classes
    np.savez(path, features=features[rows], labels=given, truth=truth[rows], classes=classes)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

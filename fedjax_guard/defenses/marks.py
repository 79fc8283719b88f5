"""Marks the single rows that look tampered with, at the cost of one matrix product.

Clean traffic has cells far from what their row implies, and more in some columns than in others.
So each column gets a limit of its own, well past the largest residual that most clients have.
This is NumPy, and runs between compiled steps.
"""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Int

from fedjax_guard.defenses.cell_model import FLAG_SIGMAS, CellModel
from fedjax_guard.linalg import serial_lapack

_MOST_CLIENTS = 0.75
_MARGIN = 1.5
_TELLING_ROWS, _BLOCK_ROWS = 400, 1024


@serial_lapack
def fit_limits(
    model: CellModel,
    samples: Float[np.ndarray, "clients rows columns"],
    real: Bool[np.ndarray, "clients rows"],
) -> Float[np.ndarray, " columns"]:
    """Sets the limits from each client's largest residuals. A quarter cannot lift them.

    Clients with too few rows to have met the rare ones report in groups, and count as one.
    """

    def consensus(reports: np.ndarray) -> np.ndarray:
        return np.quantile(reports, _MOST_CLIENTS, axis=0, method="lower")

    largest = np.array(
        [
            np.vstack([*_residuals(model, rows[mask])]).max(axis=0)
            for rows, mask in zip(samples, real, strict=True)
        ]
    )
    together = math.ceil(_TELLING_ROWS / real.sum(axis=1).mean())
    largest = np.maximum.reduceat(largest, range(0, max(len(largest) - together + 1, 1), together))
    usual = np.maximum(consensus(largest), FLAG_SIGMAS)
    return (usual * max(consensus((largest / usual).max(axis=1)), _MARGIN)).astype(np.float32)


def tampered(
    model: CellModel, limits: Float[np.ndarray, " columns"], rows: Float[np.ndarray, "rows columns"]
) -> Bool[np.ndarray, " rows"]:
    """Marks the rows with a cell past its column's limit."""
    return np.concatenate([(block > limits).any(axis=1) for block in _residuals(model, rows)])


def oddness(model: CellModel, rows: Float[np.ndarray, "rows features"]) -> Int[np.ndarray, " rows"]:
    """Counts each row's odd cells roughly, at a fraction of the cost of flagging them."""
    blocks = _residuals(model, rows[:, : len(model.mean)])
    return np.concatenate([np.count_nonzero(block > FLAG_SIGMAS, axis=1) for block in blocks])


def _residuals(model: CellModel, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yields, in blocks, each cell's distance in σ from what the rest of its row implies."""
    precision = np.asarray(model.precision)
    weights = precision / np.sqrt(precision.diagonal()) / np.asarray(model.spread)[:, None]
    discrete = np.flatnonzero(np.isfinite(model.levels).any(axis=0))
    for block in np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS)):
        residuals = (block - model.mean) @ weights
        unusual = (block[:, discrete] != model.levels[:, None, discrete]).all(axis=0)
        residuals[:, discrete] *= unusual
        yield np.abs(residuals, out=residuals)

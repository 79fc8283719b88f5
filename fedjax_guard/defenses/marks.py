"""Marks the single rows that look tampered with, at the cost of one matrix product.

Clean traffic has cells far from what their row implies, and more in some columns than in others.
So each column gets a limit of its own, well past the largest residual that most clients have.
This is NumPy, and runs between compiled steps.
"""

import numpy as np
from jaxtyping import Bool, Float

from fedjax_guard.defenses.cell_model import FLAG_SIGMAS, CellModel
from fedjax_guard.linalg import serial_lapack

_MOST_CLIENTS = 0.75
_MARGIN = 1.5
_BLOCK_ROWS = 1024


@serial_lapack
def fit_limits(
    model: CellModel,
    samples: Float[np.ndarray, "clients rows columns"],
    real: Bool[np.ndarray, "clients rows"],
) -> Float[np.ndarray, " columns"]:
    """Sets the limits from each client's largest residuals. A quarter cannot lift them."""

    def consensus(reports: np.ndarray) -> np.ndarray:
        return np.quantile(reports, _MOST_CLIENTS, axis=0, method="lower")

    largest = np.array(
        [
            _residuals(model, rows[mask]).max(axis=0)
            for rows, mask in zip(samples, real, strict=True)
        ]
    )
    usual = np.maximum(consensus(largest), FLAG_SIGMAS)
    return (usual * max(consensus((largest / usual).max(axis=1)), _MARGIN)).astype(np.float32)


@serial_lapack
def tampered(
    model: CellModel, limits: Float[np.ndarray, " columns"], rows: Float[np.ndarray, "rows columns"]
) -> Bool[np.ndarray, " rows"]:
    """Marks the rows with a cell past its column's limit."""
    blocks = np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS))
    return np.concatenate([(_residuals(model, block) > limits).any(axis=1) for block in blocks])


def _residuals(model: CellModel, rows: np.ndarray) -> np.ndarray:
    """Gives each cell's distance in σ from what the rest of its row implies; 0 at a usual level."""
    precision = np.asarray(model.precision)
    weights = precision / np.sqrt(precision.diagonal()) / np.asarray(model.spread)[:, None]
    residuals = np.abs((rows - model.mean) @ weights)
    discrete = np.flatnonzero(np.isfinite(model.levels).any(axis=0))
    residuals[:, discrete] *= (rows[:, discrete] != model.levels[:, None, discrete]).all(axis=0)
    return residuals

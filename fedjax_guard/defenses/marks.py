"""Marks the single rows that look tampered with, at the cost of one matrix product.

Clean traffic has cells far from what their row implies, and more in some columns than in others.
So each column gets a limit of its own, well past the largest residual that most clients have.
This is NumPy, and runs between compiled steps.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from fedjax_guard.defenses.cell_model import FLAG_SIGMAS, CellModel
from fedjax_guard.linalg import serial_lapack

_MOST_CLIENTS = 0.75
_MARGIN = 1.5
_TELLING_ROWS, _BLOCK_ROWS = 400, 1024


class Marks(NamedTuple):
    """What the residuals say of some rows.

    Attributes:
        tampered: Whether a cell is past its column's limit.
        oddness: 0 if the cell model would flag no cell. Otherwise the squared Mahalanobis
            distance, which foretells how many it would flag.
    """

    tampered: Bool[np.ndarray, " rows"]
    oddness: Float[np.ndarray, " rows"]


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
            np.vstack([cells for cells, _ in _residuals(model, rows[mask])]).max(axis=0)
            for rows, mask in zip(samples, real, strict=True)
        ]
    )
    together = math.ceil(_TELLING_ROWS / real.sum(axis=1).mean())
    largest = np.maximum.reduceat(largest, range(0, max(len(largest) - together + 1, 1), together))
    usual = np.maximum(consensus(largest), FLAG_SIGMAS)
    return (usual * max(consensus((largest / usual).max(axis=1)), _MARGIN)).astype(np.float32)


def mark(
    model: CellModel,
    limits: Float[np.ndarray, " columns"] | float,
    rows: Float[np.ndarray, "rows columns"],
) -> Marks:
    """Judges each row, in one pass."""
    parts = [
        ((cells > limits).any(axis=1), np.where((cells > FLAG_SIGMAS).any(axis=1), distances, 0))
        for cells, distances in _residuals(model, rows)
    ]
    return Marks(*map(np.concatenate, zip(*parts, strict=True)))


def _residuals(model: CellModel, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields, in blocks, each cell's residual in σ, and each row's squared Mahalanobis distance."""
    precision, spread = np.asarray(model.precision), np.asarray(model.spread)
    roots = np.sqrt(precision.diagonal())
    weights = precision / roots / spread[:, None]
    discrete = np.flatnonzero(np.isfinite(model.levels).any(axis=0))
    for block in np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS)):
        centred = block - model.mean
        residuals = centred @ weights
        distances = (centred * residuals) @ (roots / spread)
        unusual = (block[:, discrete] != model.levels[:, None, discrete]).all(axis=0)
        residuals[:, discrete] *= unusual
        yield np.abs(residuals, out=residuals), distances

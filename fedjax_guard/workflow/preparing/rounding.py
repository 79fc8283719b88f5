"""Keeps the cells of small clients out of a scaler, which is saved and handed on."""

import numpy as np

from fedjax_guard.data.scaling import Scaler

_MOST_ROWS = 1024  # a larger client's quantiles stop short of its extremes


def without_cells(scaler: Scaler, sizes: np.ndarray) -> Scaler:
    """Rounds the knots if some client is so small that its quantiles give its rows away."""
    if scaler.extends or sizes.min() > _MOST_ROWS:
        return scaler
    return scaler._replace(inputs=[_rounded(knots) for knots in scaler.inputs])


def _rounded(knots: np.ndarray) -> np.ndarray:
    """Keeps only the digits that tell each knot from its neighbours. An outlier keeps few.

    Example:
        >>> _rounded(np.array([0, 1, 17.123, 19.456, 123456.7])).tolist()
        [0.0, 1.0, 17.0, 19.0, 120000.0]
    """
    if len(knots) < 2:
        return knots
    gaps = np.pad(np.diff(knots), 1, mode="edge")
    step = 10 ** np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2))
    largest = np.finfo(np.float32).max
    return (np.round(knots / step) * step).clip(-largest, largest).astype(np.float32).astype(float)

"""Applies a scaler of many knots in compiled code, five times as fast as NumPy does."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from fedjax_guard.data.scaling import Scaler

_LEAST_GAP, _MOST_GAP, _MOST_ROUNDING = 1e-30, 1e38, 1e-5


def compiled(scaler: Scaler) -> Callable[[np.ndarray], np.ndarray]:
    """Gives a function that does what the scaler does, to within float32's rounding."""
    if scaler.extends or not len(scaler.inputs):
        return scaler.__call__
    size = 1 << max(map(len, scaler.inputs)).bit_length()
    inputs, outputs = np.full((2, len(scaler.inputs), size), np.inf, np.float32)
    awkward = np.array([not _fits_float32(knots) for knots in scaler.inputs])
    for column in np.flatnonzero(~awkward).tolist():
        x, y = scaler.inputs[column], scaler.outputs[column]
        inputs[column, : len(x)], outputs[column] = x, np.pad(y, (0, size - len(y)), mode="edge")
    tables, exact = jax.device_put((inputs, outputs)), scaler.only(awkward)

    def scale(numbers: np.ndarray) -> np.ndarray:
        scaled = np.asarray(_interpolate(*tables, numbers.T))
        if awkward.any():
            scaled = scaled.copy()
            scaled[:, awkward] = exact(numbers[:, awkward])
        return scaled

    return scale


def _fits_float32(knots: np.ndarray) -> bool:
    """XLA takes the tiniest numbers for 0, and float32 may not tell close knots apart."""
    gaps = np.diff(knots)
    with np.errstate(over="ignore"):
        rounding = np.abs(knots.astype(np.float32) - knots)
    apart = np.maximum(rounding[1:], rounding[:-1]) <= _MOST_ROUNDING * gaps
    return bool((apart & (gaps > _LEAST_GAP) & (gaps < _MOST_GAP)).all())


@jax.jit
def _interpolate(
    inputs: Float[Array, "columns knots"],
    outputs: Float[Array, "columns knots"],
    numbers: Float[Array, "columns rows"],
) -> Float[Array, "rows columns"]:
    """Bisects for all of a column's cells at once. Past the last knot, `inputs` are infinite."""

    def read(table: Array, at: Array) -> Array:
        return table.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def column(parts: tuple[Array, Array, Array]) -> Array:
        x, y, cells = parts
        at, step = jnp.zeros(cells.shape, jnp.int32), len(x)
        while step := step // 2:
            at = jnp.where(read(x, at + step) <= cells, at + step, at)
        along = (cells - read(x, at)) / (read(x, at + 1) - read(x, at))
        return read(y, at) + along.clip(0, 1) * (read(y, at + 1) - read(y, at))

    return lax.map(column, (inputs, outputs, numbers)).T

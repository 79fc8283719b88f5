"""Matrix products and factorisations as the solvers need them: exact, and using every core."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import threadpoolctl
from jax import lax
from jaxtyping import Array, ArrayLike, Float
from numpy.typing import DTypeLike

Tiles = list[list[Array]]
"""A symmetric matrix as rows of tiles. Each row ends at the diagonal."""

_ALIGNMENT = 64
_PANEL_COLUMNS, _MOST_PANELS = 192, 4
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocates a NumPy array that CPU devices share in place, where each would take a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray, rows: int, dtype: DTypeLike) -> np.ndarray:
    """Gives an array as `aligned_zeros` would hold it, padded to so many rows. Copies if needed."""
    in_place = array.flags.c_contiguous and not array.ctypes.data % _ALIGNMENT
    if in_place and (len(array), array.dtype) == (rows, dtype):
        return array
    padded = aligned_zeros((rows, *array.shape[1:]), dtype)
    padded[: len(array)] = array
    return padded


def as_array(values: ArrayLike) -> Array | np.ndarray:
    """Makes an array of a list or a DataFrame. `jit` moves it to a device with one copy at most."""
    return values if isinstance(values, jax.Array) else np.asarray(values)


def as_features(values: ArrayLike) -> Array | np.ndarray:
    """As `as_array`, with integers cast to float32 on the host: `jit` would wrap them at 2³¹."""
    values = as_array(values)
    whole = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    return values.astype(np.float32) if whole else values


def real_matrix(matrix: Array) -> Float[Array, "rows columns"]:
    """Checks a solver's input, and casts it to float32 unless it is float64."""
    if matrix.ndim != 2 or not matrix.size or jnp.iscomplexobj(matrix):
        raise ValueError(f"Expected a real matrix with some cells, not {jax.typeof(matrix)}.")
    return matrix if matrix.dtype == jnp.float64 else matrix.astype(jnp.float32)


def matmul(left: Array, right: Array) -> Array:
    """Multiplies at full precision; accelerators would otherwise round to TF32 or bfloat16."""
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


def gram(block: Float[Array, "rows columns"]) -> Float[Array, "columns columns"]:
    """Returns blockᵀ·block."""
    rows, columns = block.shape
    # XLA spreads a batch of products over CPU cores better than one long, thin product.
    parts = block.reshape(2 - rows % 2, -1, columns)
    return matmul(parts.mT, parts).sum(axis=0)


def gram_tiles(block: Float[Array, "rows columns"]) -> Tiles:
    """Returns blockᵀ·block without its upper tiles: a third less work on a wide block."""
    columns = block.shape[1]
    count = min(columns // _PANEL_COLUMNS, _MOST_PANELS)
    if count < 2:
        return [[gram(block)]]
    width = columns // count // 64 * 64  # whole vector registers; the last panel takes the rest
    return lower_tiles(jnp.split(block.T, [width * panel for panel in range(1, count)]))


def lower_tiles(panels: list[Float[Array, "_ rows"]]) -> Tiles:
    """Multiplies each panel by the transposes of itself and of those before it."""
    return [[matmul(panel, above.T) for above in panels[: i + 1]] for i, panel in enumerate(panels)]


def mirrored(tiles: Tiles) -> Float[Array, "columns columns"]:
    """Makes the whole matrix of its tiles."""
    return jnp.block(
        [[*row, *(below[i].T for below in tiles[i + 1 :])] for i, row in enumerate(tiles)]
    )


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
    importlib.import_module("scipy.linalg")  # loads the LAPACK that JAX calls on a CPU
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def serial_lapack(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Holds LAPACK to one thread while `function` runs on a CPU.

    After each small factorisation, OpenBLAS's idle threads spin and take cores from XLA's.
    """

    @functools.wraps(function)
    def run(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if jax.default_backend() != "cpu":
            return function(*args, **kwargs)
        with _blas().limit(limits=1):
            return jax.block_until_ready(function(*args, **kwargs))

    return run

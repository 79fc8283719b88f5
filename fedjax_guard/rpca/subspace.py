"""Splits new rows against a low-rank part that is already known.

Write L = U·Σ·Vᵀ. At the optimum of robust PCA, each row l of L minimises

    ½ lᵀ V Σ⁻¹ Vᵀ l + λ‖m − l‖₁    over the span of V,

which involves no other row. Solving it for a new row m therefore treats that row exactly as the
fitted ones were treated, shrinkage included, and takes no further SVD.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from fedjax_guard.blocks import sweep
from fedjax_guard.linalg import as_features, real_matrix, serial_lapack
from fedjax_guard.rpca import spectrum
from fedjax_guard.rpca.pursuit import masked

_STEPS = 30
_RHO = 1.35
_BLOCK_CELLS = 2**18


class Subspace(NamedTuple):
    """The singular values and right singular vectors of a low-rank part, and the λ that gave it."""

    values: Float[Array, " directions"]
    vectors: Float[Array, "columns directions"]
    lam: Float[Array, ""]


class Projection(NamedTuple):
    """Rows = low_rank + sparse at the known cells. `sparse` is zero at the others."""

    low_rank: Float[Array, "rows columns"]
    sparse: Float[Array, "rows columns"]


def fit_subspace(
    low_rank: Float[ArrayLike, "rows columns"],
    *,
    lam: float | Array | None = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> Subspace:
    """Summarises the low-rank part of a solve, for `project`.

    Args:
        low_rank: A `Decomposition`'s, or several clients' stacked.
        lam: The λ of that solve. Default: 1/√max(rows, columns).
        row_mask: False at padding rows.
    """
    return _fit_subspace(as_features(low_rank), lam, row_mask)


def project(
    subspace: Subspace,
    rows: Float[ArrayLike, "rows columns"],
    *,
    observed: Bool[ArrayLike, "rows columns"] | None = None,
) -> Projection:
    """Splits each row, on its own, into a part in the subspace and a sparse part.

    A row with NaN in a known cell comes back as NaN, and disturbs no other.

    Example:
        >>> from fedjax_guard.rpca import ialm
        >>> pattern = jnp.linspace(1, 2, 30)
        >>> fitted = fit_subspace(ialm(jnp.outer(jnp.linspace(1, 2, 40), pattern)).low_rank)
        >>> round(float(project(fitted, pattern.at[4].add(9.0)[None]).sparse[0, 4]), 1)
        9.0
    """
    return _project(subspace, as_features(rows), observed)


@serial_lapack
@jax.jit
def _fit_subspace(low_rank: Array, lam: Array | None, row_mask: Array | None) -> Subspace:
    low_rank = real_matrix(low_rank)
    (rows, columns), dtype = low_rank.shape, low_rank.dtype
    if row_mask is not None:
        chex.assert_shape(row_mask, (rows,))
        low_rank = jnp.where(row_mask[:, None], low_rank, 0)
    if lam is None:
        lam = lax.rsqrt(
            jnp.maximum(rows if row_mask is None else row_mask.sum(), columns).astype(dtype)
        )

    unit = spectrum.unit_of(low_rank)
    scaled = low_rank * (1 / unit)
    finite = jnp.isfinite(scaled).all()
    scaled = jnp.where(finite, scaled, 0)  # LAPACK may hang on what is not finite
    if rows >= columns:
        rough = spectrum.from_gram(spectrum.summed_gram(lambda block: block, scaled))
        values, vectors = spectrum.sharpened(rough, scaled, rough.values[-1])
    else:
        vectors, values, _ = jnp.linalg.svd(scaled.T, full_matrices=False)
    values = jnp.where(values > 10 * jnp.finfo(dtype).eps * values[0], values * unit, 0)
    return Subspace(jnp.where(finite, values, jnp.nan), vectors, lam.astype(dtype))


@jax.jit
def _project(subspace: Subspace, rows: Array, observed: Array | None) -> Projection:
    rows, (values, vectors, lam) = real_matrix(rows), subspace
    chex.assert_shape(rows, (None, len(vectors)))
    if observed is not None:
        chex.assert_equal_shape([rows, observed])

    def split(block: tuple, _: Array) -> tuple[Array, tuple]:
        cells, known = block

        # The steps of IALM, with a fixed ridge filter in place of the thresholded SVD.
        def step(number: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            low_rank, dual = carry
            tau = values[0] * _RHO ** -number.astype(values.dtype)
            target = low_rank + masked(cells - low_rank + dual, known).clip(-lam * tau, lam * tau)
            weights = jnp.where(values == 0, 0, values / (values + tau))
            low_rank = spectrum.shrink(spectrum.weighting(vectors, weights), target)
            return low_rank, (target - low_rank) * (1 / _RHO)

        low_rank, _ = lax.fori_loop(0, _STEPS, step, (jnp.zeros_like(cells),) * 2)
        whole = ~jnp.isnan(masked(cells, known)).any(axis=1, keepdims=True)
        return jnp.where(whole, low_rank, jnp.nan), ()

    # Each block builds the filters anew, which costs what a square of rows does.
    cells = max(_BLOCK_CELLS, 8 * vectors.size)
    low_rank, _ = sweep(split, (rows, observed), jnp.zeros_like(rows), cells=cells)
    return Projection(low_rank, masked(rows - low_rank, observed))

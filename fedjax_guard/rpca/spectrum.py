"""Singular value thresholding of a tall matrix, without an SVD of its rows.

With A = UΣVᵀ, the thresholded matrix is A·V·diag(max(1 − τ/σ, 0))·Vᵀ. Only V and Σ are needed, and
the small Gram matrix AᵀA holds both.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from fedjax_guard.blocks import sweep
from fedjax_guard.linalg import gram, matmul


class Spectrum(NamedTuple):
    """Singular values, largest first, and the right singular vectors as columns."""

    values: Float[Array, " columns"]
    vectors: Float[Array, "columns columns"]


class Shrinker(NamedTuple):
    """The linear map that scales one matrix's singular values down, whole and in two factors."""

    whole: Float[Array, "columns columns"]
    down: Float[Array, "columns narrow"]
    up: Float[Array, "narrow columns"]
    rank: Int[Array, ""]


def unit_of(matrix: Float[Array, "rows columns"]) -> Float[Array, ""]:
    """Gives the size of the largest cell. In that unit, squares neither overflow nor vanish."""
    tiny = jnp.finfo(matrix.dtype).tiny
    return jnp.maximum(matrix.max(), -matrix.min()).clip(tiny, 1 / tiny)


def from_gram(products: Float[Array, "columns columns"]) -> Spectrum:
    """Reads the spectrum of A off AᵀA. Values under about √ε of the largest are rounding noise."""
    squares, vectors = jnp.linalg.eigh(products)
    return Spectrum(jnp.sqrt(jnp.maximum(squares[::-1], 0)), vectors[:, ::-1])


def sharpened(
    rough: Spectrum,
    matrix: Float[Array, "rows columns"],
    threshold: Array,
    axes: tuple[str, ...] = (),
) -> Spectrum:
    """Recomputes the spectrum to full precision if `threshold` has sunk into its noise.

    Whitening by the rough spectrum leaves a well-conditioned matrix, whose Gram matrix loses
    nothing. The SVD of a square factor of that, with the whitening undone, is as exact as an SVD
    of the whole matrix (the idea of CholeskyQR2).
    """
    noise = 3 * jnp.finfo(matrix.dtype).eps ** 0.5 * rough.values[0]

    def sharpen(carry: tuple[Array, Spectrum]) -> tuple[Array, Spectrum]:
        lengths = jnp.maximum(rough.values, noise)[None, :]
        whiten = rough.vectors / lengths
        _, products = sweep(lambda block, _: ((), gram(matmul(block, whiten))), matrix)
        white = from_gram(lax.psum(products, axes))
        factor = matmul((white.vectors * white.values[None, :]).T, (rough.vectors * lengths).T)
        _, values, vectors = jnp.linalg.svd(factor)
        return jnp.array(False), Spectrum(values, vectors.T)

    # A loop of one turn at most: unlike `cond`, it is still skipped under `vmap`.
    return lax.while_loop(lambda carry: carry[0], sharpen, (threshold < noise, rough))[1]


def shrinker(spectrum: Spectrum, threshold: Array) -> Shrinker:
    """Builds the map that takes `threshold` off each singular value."""
    values, vectors = spectrum
    return weighting(vectors, jnp.where(values > threshold, 1 - threshold / values, 0))


def weighting(
    vectors: Float[Array, "columns directions"], weights: Float[Array, " directions"]
) -> Shrinker:
    """Builds the map that scales each direction by its weight. Weights of zero come last."""
    weighted = vectors * weights[None, :]
    narrow = len(weights) // 48 * 16  # up to a third of the directions, in whole vector registers
    rank = (weights != 0).sum(dtype=jnp.int32)
    return Shrinker(matmul(weighted, vectors.T), weighted[:, :narrow], vectors[:, :narrow].T, rank)


def shrink(shrinker: Shrinker, block: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """Applies the map to some rows, through its two thin factors while the rank fits in them."""
    if not shrinker.up.size:
        return matmul(block, shrinker.whole)
    return lax.cond(
        shrinker.rank <= len(shrinker.up),
        lambda: matmul(matmul(block, shrinker.down), shrinker.up),
        lambda: matmul(block, shrinker.whole),
    )

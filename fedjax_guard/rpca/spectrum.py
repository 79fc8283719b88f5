"""Singular value thresholding of a tall matrix, without an SVD of its rows.

With A = UΣVᵀ, the thresholded matrix is A·V·diag(max(1 − τ/σ, 0))·Vᵀ. Only V and Σ are needed, and
the small Gram matrix AᵀA holds both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PyTree

from fedjax_guard.blocks import sweep
from fedjax_guard.linalg import gram_tiles, matmul, mirrored

_WIDE, _FEW = 256, 32  # from so many columns on, a rank of up to so many is a case of its own
_MOST_POWER_STEPS = 12


class Spectrum(NamedTuple):
    """Singular values, largest first, and the right singular vectors as columns."""

    values: Float[Array, " columns"]
    vectors: Float[Array, "columns columns"]


class Shrinker(NamedTuple):
    """The linear map that scales one matrix's singular values down, whole and in two factors."""

    whole: Float[Array, "columns columns"] | None  # None if the factors hold every direction
    down: Float[Array, "columns narrow"]
    up: Float[Array, "narrow columns"]
    rank: Int[Array, ""]


def unit_of(matrix: Float[Array, "rows columns"]) -> Float[Array, ""]:
    """Gives the size of the largest cell. In that unit, squares neither overflow nor vanish."""
    tiny = jnp.finfo(matrix.dtype).tiny
    return jnp.maximum(matrix.max(), -matrix.min()).clip(tiny, 1 / tiny)


def summed_gram(
    transform: Callable[[Any], Array], matrices: PyTree, axes: tuple[str, ...] = ()
) -> Float[Array, "columns columns"]:
    """Gives AᵀA, where `transform` makes each block of A's rows from those of `matrices`."""
    _, tiles = sweep(lambda block, _: ((), gram_tiles(transform(block))), matrices)
    return mirrored(lax.psum(tiles, axes))


def from_gram(products: Float[Array, "columns columns"]) -> Spectrum:
    """Reads the spectrum of A off AᵀA. Values under about √ε of the largest are rounding noise."""
    squares, vectors = jnp.linalg.eigh(products)
    return Spectrum(jnp.sqrt(jnp.maximum(squares[::-1], 0)), vectors[:, ::-1])


def above(threshold: Array, products: Float[Array, "columns columns"], rank: Array) -> Spectrum:
    """As `from_gram`, but values under `threshold` may come back too small, with any vectors.

    While the expected `rank` is low, that spares a wide matrix its eigendecomposition.
    """
    if len(products) < _WIDE:
        return from_gram(products)
    blank = Spectrum(jnp.zeros_like(products[0]), jnp.zeros_like(products)), jnp.array(False)
    few, complete = _only_if(rank < _FEW, lambda: _few_above(threshold, products), blank)
    return _only_if(~complete, lambda: from_gram(products), few)


def _few_above(threshold: Array, products: Array) -> tuple[Spectrum, Bool[Array, ""]]:
    """Runs subspace iteration, and tells whether it found every value above `threshold`."""
    columns, rounding = len(products), 8 * jnp.finfo(products.dtype).eps

    def step(carry: tuple[Array, Array, Spectrum, Array]) -> tuple[Array, Array, Spectrum, Array]:
        steps, _, _, image = carry
        basis, _ = jnp.linalg.qr(image)
        image = matmul(products, basis)
        values, turn = from_gram(matmul(basis.T, image))
        vectors, image = matmul(basis, turn), matmul(image, turn)
        errors = jnp.linalg.norm(image - vectors * values[None] ** 2, axis=0)
        settled = jnp.all(errors <= rounding * values[0] ** 2, where=values > threshold)
        return steps + 1, settled, Spectrum(values, vectors), image

    start = products[:, :: columns // _FEW][:, :_FEW]
    _, settled, (values, vectors), _ = lax.while_loop(
        lambda carry: ~carry[1] & (carry[0] < _MOST_POWER_STEPS),
        step,
        (jnp.int32(0), jnp.array(False), Spectrum(start[0], start), start),
    )
    # No value was missed if what is left lies under the threshold: then this has a Cholesky factor.
    found = vectors * jnp.where(values > threshold, values, 0)[None]
    room = threshold**2 * jnp.eye(columns, dtype=products.dtype) - products + matmul(found, found.T)
    factor = lax.linalg.cholesky(room.T, symmetrize_input=False)
    complete = settled & jnp.isfinite(jnp.trace(factor)) & (threshold >= _noise(values))
    rest = (0, columns - _FEW)
    return Spectrum(jnp.pad(values, rest), jnp.pad(vectors, ((0, 0), rest))), complete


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
    noise = _noise(rough.values)

    def sharpen() -> Spectrum:
        lengths = jnp.maximum(rough.values, noise)[None, :]
        whiten = rough.vectors / lengths
        white = from_gram(summed_gram(lambda block: matmul(block, whiten), matrix, axes))
        factor = matmul((white.vectors * white.values[None, :]).T, (rough.vectors * lengths).T)
        _, values, vectors = jnp.linalg.svd(factor)
        return Spectrum(values, vectors.T)

    return _only_if(threshold < noise, sharpen, rough)


def _noise(values: Array) -> Array:
    """Gives the size under which a Gram matrix's rounding hides singular values."""
    return 3 * jnp.finfo(values.dtype).eps ** 0.5 * values[0]


def _only_if(needed: Array, compute: Callable[[], Any], otherwise: Any) -> Any:
    """Runs a loop of one turn at most: unlike `cond`, it is still skipped under `vmap`."""
    return lax.while_loop(
        lambda carry: carry[0], lambda _: (jnp.array(False), compute()), (needed, otherwise)
    )[1]


def shrinker(spectrum: Spectrum, threshold: Array) -> Shrinker:
    """Builds the map that takes `threshold` off each singular value."""
    values, vectors = spectrum
    return weighting(vectors, jnp.where(values > threshold, 1 - threshold / values, 0))


def weighting(
    vectors: Float[Array, "columns directions"], weights: Float[Array, " directions"]
) -> Shrinker:
    """Builds the map that scales each direction by its weight. Weights of zero come last."""
    weighted = vectors * weights[None, :]
    rank = (weights != 0).sum(dtype=jnp.int32)
    if 2 * len(weights) <= len(vectors):
        return Shrinker(None, weighted, vectors.T, rank)
    narrow = len(weights) // 48 * 16  # up to a third of the directions, in whole vector registers
    return Shrinker(matmul(weighted, vectors.T), weighted[:, :narrow], vectors[:, :narrow].T, rank)


def shrink(shrinker: Shrinker, block: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """Applies the map to some rows, through its two thin factors while the rank fits in them."""

    def thin(width: int) -> Callable[[], Array]:
        return lambda: matmul(matmul(block, shrinker.down[:, :width]), shrinker.up[:width])

    narrow, whole = len(shrinker.up), shrinker.whole
    widths = [_FEW] * (narrow > 2 * _FEW) + [narrow] * (narrow > 0)
    ways = [thin(width) for width in widths]
    if whole is not None:
        ways.append(lambda: matmul(block, whole))
    return lax.switch(sum(jnp.int32(shrinker.rank > width) for width in widths), ways)

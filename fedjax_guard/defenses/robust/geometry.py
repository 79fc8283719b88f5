"""Lengths, angles, distances and means of updates, safe for any vector whose square is finite."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, ScalarLike

from fedjax_guard.defenses.aggregation import Updates
from fedjax_guard.linalg import matmul

_BLOCK_COLUMNS = 2**15
_SHORTEST = 1e-12  # far below it, squares round to zero and a length comes out too small


def norms(vectors: Float[Array, "*slots params"]) -> Float[Array, "*slots"]:
    """Gives each vector's length."""
    return jnp.sqrt(jnp.minimum(jnp.sum(vectors**2, axis=-1), jnp.finfo(vectors.dtype).max))


def cosines(
    vectors: Float[Array, "slots params"], others: Float[Array, "others params"]
) -> Float[Array, "slots others"]:
    """Gives the cosine of each pair, or NaN where one of the two has next to no length."""
    down, across = norms(vectors)[:, None], norms(others)[None]
    measured = jnp.minimum(down, across) > _SHORTEST
    return jnp.where(measured, matmul(vectors, others.T) / down / across, jnp.nan)


def shrinkage(lengths: Float[Array, " slots"], radius: ScalarLike) -> Float[Array, " slots"]:
    """Gives the factors that bring vectors of these lengths within a radius."""
    radius = jnp.asarray(radius, lengths.dtype)
    return jnp.where(lengths > radius, radius / jnp.where(lengths > radius, lengths, 1), 1)


def shares(weights: Float[Array, "*rows slots"]) -> Float[Array, "*rows slots"]:
    """Scales each row to add up to 1. A row of zeros stays as it is."""
    total = weights.sum(axis=-1, keepdims=True)
    return weights / jnp.where(total > 0, total, 1)


def mean_of(updates: Updates, chosen: Bool[Array, "*rows slots"]) -> Float[Array, "*rows params"]:
    """Averages the vectors that each row of `chosen` marks."""
    return matmul(shares(chosen.astype(updates.vectors.dtype)), updates.vectors)


def separations(updates: Updates) -> Float[Array, "slots slots"]:
    """Gives squared distances, in a unit so large that a whole row adds up without overflow.

    They come from inner products, so a distance is blurred where it is under about √ε of the two
    vectors' lengths. No third vector affects it.
    """
    products = jnp.nan_to_num(_inner_products(updates.vectors))
    # Exact symmetry leaves a tie between two mutual neighbours for their ids to settle.
    products = jnp.maximum(products, products.T) * 2.0 ** -(len(products).bit_length() + 2)
    squares = jnp.diagonal(products)
    return jnp.maximum(squares[:, None] + squares[None, :] - 2 * products, 0)


def _inner_products(vectors: Float[Array, "slots params"]) -> Float[Array, "slots slots"]:
    """Multiplies by blocks of columns, which XLA then transposes in cache."""

    def block(start: Array | int, width: int) -> Array:
        columns = lax.dynamic_slice_in_dim(vectors, start, width, axis=1)
        return matmul(columns, columns.T)

    def add(index: Array, total: Array) -> Array:
        return total + block(rest + index * _BLOCK_COLUMNS, _BLOCK_COLUMNS)

    blocks, rest = divmod(vectors.shape[1], _BLOCK_COLUMNS)
    return lax.fori_loop(0, blocks, add, block(0, rest)) if blocks else block(0, rest)

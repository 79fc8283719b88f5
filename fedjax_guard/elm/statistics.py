"""The sums that a ridge fit needs. Those of separate rows add up to those of all of them."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fedjax_guard.elm.inputs import ClassWeights, checked_rows, checked_weights
from fedjax_guard.elm.layer import Layer, activate, in_blocks
from fedjax_guard.linalg import Tiles, lower_tiles, matmul, mirrored

_NARROWEST_PANEL, _MOST_PANELS = 128, 8


class Statistics(NamedTuple):
    """Weighted sums over rows, for hidden features H and one-hot labels Y.

    Attributes:
        gram: HᵀH.
        cross: HᵀY.
        counts: The weight of each class's rows.
    """

    gram: Float[Array, "hidden hidden"]
    cross: Float[Array, "hidden classes"]
    counts: Float[Array, " classes"]


def summarize(
    layer: Layer,
    features: Float[ArrayLike, "rows features"],
    labels: Int[ArrayLike, " rows"],
    num_classes: int,
    *,
    class_weights: ClassWeights = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> Statistics:
    """Sums over the rows in blocks, so memory follows the layer's width and not the row count."""
    features, labels = checked_rows(features, labels, num_classes, row_mask)
    return _summarize(layer, features, labels, checked_weights(class_weights, labels, num_classes))


def merge(*parts: Statistics) -> Statistics:
    """Adds the statistics of several clients or batches, taken with the same layer."""
    return jax.tree.map(lambda *each: functools.reduce(jnp.add, each), *parts)


@jax.jit
def _summarize(layer: Layer, features: Array, labels: Array, class_weights: Array) -> Statistics:
    def visit(ranks: Array, targets: Array) -> tuple[tuple, Any]:
        return (), block_sums(layer, ranks, targets)

    targets = weighted_targets(labels, class_weights.astype(layer.weights.dtype))
    return assemble(*in_blocks(visit, layer, features, (targets,))[1])


def weighted_targets(labels: Array, class_weights: Array) -> Float[Array, "rows classes"]:
    """Puts each row's weight in its class's column. A label of −1 gives a row of zeros."""
    classes = jnp.arange(len(class_weights), dtype=labels.dtype)
    return jnp.where(labels[:, None] == classes[None], class_weights[None], 0)


def block_sums(
    layer: Layer, ranks: Float[Array, "features rows"], targets: Float[Array, "rows classes"]
) -> tuple[Tiles, list[Array], Array]:
    """Gives a block's statistics in tiles. Those above the diagonal of HᵀH are never computed."""
    roots, hidden = jnp.sqrt(targets), len(layer.biases)
    width = -(-hidden // min(-(-hidden // _NARROWEST_PANEL), _MOST_PANELS))
    row_roots = roots.sum(axis=1)[None]
    panels = [
        activate(layer, ranks, slice(start, start + width)) * row_roots
        for start in range(0, hidden, width)
    ]
    return lower_tiles(panels), [matmul(panel, roots) for panel in panels], targets.sum(axis=0)


def assemble(tiles: Tiles, crosses: list[Array], counts: Array) -> Statistics:
    """Makes statistics of `block_sums`, or of a sum of them."""
    return Statistics(mirrored(tiles), jnp.vstack(crosses), counts)


def packed_size(hidden: int, num_classes: int) -> int:
    """Counts the numbers that a client must send."""
    return hidden * (hidden + 1) // 2 + (hidden + 1) * num_classes


def pack(statistics: Statistics) -> Float[np.ndarray, " numbers"]:
    """Lists those numbers, on the host: the lower triangle of HᵀH, then HᵀY and the counts."""
    gram, cross, counts = map(np.asarray, statistics)
    return np.concatenate([gram[np.tri(len(gram), dtype=bool)], cross.ravel(), counts])


def unpack(numbers: Float[ArrayLike, " numbers"], hidden: int) -> Statistics:
    """Undoes `pack`."""
    triangle, rest = np.split(np.asarray(numbers), [packed_size(hidden, 0)])
    gram, lower = np.empty((hidden, hidden), rest.dtype), np.tri(hidden, dtype=bool)
    gram[lower] = gram.T[lower] = triangle
    rest = rest.reshape(hidden + 1, -1)
    return Statistics(*map(jnp.asarray, (gram, rest[:-1], rest[-1])))

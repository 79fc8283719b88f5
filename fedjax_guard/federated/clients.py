"""All clients' rows as one pytree."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int


class Clients(NamedTuple):
    """Rows stacked client after client, with no padding: a small client costs little."""

    features: Float[Array, "rows features"]
    labels: Int[Array, " rows"]
    starts: Int[Array, " clients"]
    sizes: Int[Array, " clients"]


def stack_clients(features: Sequence[ArrayLike], labels: Sequence[ArrayLike]) -> Clients:
    """Stacks one matrix of features and one vector of class indices for each client."""
    sizes = [jnp.shape(rows)[0] for rows in features]
    if sizes != [jnp.shape(classes)[0] for classes in labels]:
        raise ValueError("Each client needs one label for each row of its features.")
    counts = jnp.array(sizes, jnp.int32)
    return Clients(
        jnp.concatenate(features),
        jnp.concatenate(labels, dtype=jnp.int32),
        jnp.cumsum(counts) - counts,
        counts,
    )

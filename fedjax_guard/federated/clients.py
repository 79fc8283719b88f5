"""All clients' rows as one pytree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

_BLOCK_ROWS = 128


class Clients(NamedTuple):
    """Rows stacked client after client, with no padding: a small client costs little."""

    features: Float[Array, "rows features"]
    labels: Int[Array, " rows"]
    starts: Int[Array, " clients"]
    sizes: Int[Array, " clients"]


def stack_clients(features: Sequence[ArrayLike], labels: Sequence[ArrayLike]) -> Clients:
    """Stacks one matrix of features and one vector of class indices for each client."""
    sizes = [np.shape(rows)[0] for rows in features]
    if sizes != [np.shape(classes)[0] for classes in labels]:
        raise ValueError("Each client needs one label for each row of its features.")
    counts = jnp.asarray(np.array(sizes, np.int32))
    return Clients(
        _joined(features), _joined(labels).astype(jnp.int32), jnp.cumsum(counts) - counts, counts
    )


def _joined(parts: Sequence[ArrayLike]) -> Array:
    """Joins NumPy's arrays on the host: JAX would move and compile for them one by one."""
    on_host = all(isinstance(part, np.ndarray) for part in parts)
    return jnp.asarray(np.concatenate(parts)) if on_host else jnp.concatenate(parts)


def sum_over_rows(client: Clients, measure: Callable[[Array, Array], Array]) -> Float[Array, ""]:
    """Adds up `measure(features, labels)`, one number for each row, over one client's rows."""

    def add(block: Array, total: Array) -> Array:
        places = block * _BLOCK_ROWS + jnp.arange(_BLOCK_ROWS, dtype=jnp.int32)
        rows = client.starts + jnp.minimum(places, client.sizes - 1)
        values = measure(client.features[rows], client.labels[rows]).astype(total.dtype)
        return total + values.sum(where=places < client.sizes)

    return lax.fori_loop(jnp.int32(0), -(-client.sizes // _BLOCK_ROWS), add, jnp.float32(0))

"""Keeps identical rows from vouching for each other's labels."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from fedjax_guard.shuffle import scramble

_MOST_COPIES, _LEAST_SHARE, _LEAST_AGREEMENT = 16, 0.1, 0.85


class Copies(NamedTuple):
    """What each row is worth.

    Attributes:
        leaders: The row that stands for it: itself, or the first of its copies.
        counts: How much it counts as evidence. Identical rows share 1, and padding has 0.
    """

    leaders: Int[Array, " rows"]
    counts: Float[Array, " rows"]


def find_copies(features: Float[Array, "rows columns"], labels: Int[Array, " rows"]) -> Copies:
    """Lets one row stand for a few that are equal in label too, if the table is full of such.

    Their label may have been copied with them, flipped or not. Where identical rows often differ in
    label, each was labelled on its own, and all stay. So does a flood of them, which is the only
    evidence of its class. Padding rows have the label -1.
    """
    real, places = labels >= 0, jnp.arange(len(labels), dtype=jnp.int32)
    bits = lax.bitcast_convert_type(features, jnp.uint32)
    salts = scramble(jnp.arange(1, features.shape[1] + 1, dtype=jnp.uint32))
    hashes = jnp.where(real, scramble(bits ^ salts[None]).sum(axis=1, dtype=jnp.uint32) | 1, 0)
    groups = jnp.searchsorted(jnp.sort(hashes), hashes)

    def count(marked: Array) -> Array:
        return jnp.zeros(len(real), jnp.float32).at[groups].add(marked.astype(jnp.float32))[groups]

    first = jnp.full_like(places, len(places)).at[groups].min(places)[groups]
    equal = (labels == labels[first]) & (bits == bits[first]).all(axis=1)
    sizes = count(real)
    few = real & (sizes > 1) & (sizes <= _MOST_COPIES)
    copied = few & (count(equal) == sizes)
    copied &= (copied.mean(where=real) > _LEAST_SHARE) & (copied.mean(where=few) > _LEAST_AGREEMENT)
    counts = jnp.where(copied, (first == places).astype(sizes.dtype), jnp.where(real, 1 / sizes, 0))
    return Copies(jnp.where(copied, first, places), counts)

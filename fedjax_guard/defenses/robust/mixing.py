"""Pre-aggregators that average updates with one another, so that honest ones differ less."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, ScalarLike

from fedjax_guard.checks import require_count
from fedjax_guard.defenses.aggregation import Updates
from fedjax_guard.defenses.robust.chaining import PreAggregator
from fedjax_guard.defenses.robust.geometry import mean_of, separations, shares
from fedjax_guard.defenses.robust.limits import allowance
from fedjax_guard.defenses.robust.order import lowest


def nnm(tolerated: ScalarLike = 0.25) -> PreAggregator:
    """Replaces each update by the mean of the n − f nearest to it, itself among them.

    This is nearest-neighbour mixing (Allouah et al., 2023).
    """
    attackers = allowance(tolerated)

    def mix(updates: Updates) -> Updates:
        n, f = updates.present.sum(), attackers(updates)
        nearest = lowest(separations(updates), updates.present, updates.clients, n - f)
        return updates._replace(vectors=mean_of(updates, nearest))

    return mix


def bucketing(bucket_size: int = 2) -> PreAggregator:
    """Deals the updates into random buckets, and passes on each bucket's mean.

    The last bucket may be short (Karimireddy et al., 2022). A bucket takes its first member's
    client id. What follows allows for as many attackers as before, if it can among so few.
    """
    require_count("bucket_size", bucket_size)

    def mix(updates: Updates) -> Updates:
        updates = jax.tree.map(jnp.asarray, updates)
        order = random_order(updates)
        members = jnp.pad(order, (0, -len(order) % bucket_size)).reshape(-1, bucket_size)
        count = updates.present.sum()
        filled = jnp.arange(members.size).reshape(members.shape) < count
        weights = shares(filled.astype(updates.vectors.dtype))

        def add(place: Array, total: Array) -> Array:
            return total + weights[:, place, None] * updates.vectors[members[:, place]]

        empty = jnp.zeros_like(updates.vectors[: len(members)])
        return updates._replace(
            vectors=lax.fori_loop(0, bucket_size, add, empty, unroll=4),
            rows=jnp.where(filled, updates.rows[members], 0).sum(axis=1),
            present=filled[:, 0],
            clients=updates.clients[members[:, 0]],
            senders=count if updates.senders is None else updates.senders,
        )

    return mix


def random_order(updates: Updates) -> Int[Array, " slots"]:
    """Shuffles the slots by the round's key and their clients' ids. Absent ones come last."""
    if updates.key is None:
        raise ValueError("This rule draws at random: set Updates.key.")
    keys = jax.vmap(jax.random.fold_in, (None, 0))(updates.key, updates.clients)
    return jnp.lexsort((updates.clients, jax.vmap(jax.random.bits)(keys), ~updates.present))

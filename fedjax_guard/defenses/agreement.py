"""Published defences against backdoors that work on the updates."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, ScalarLike

from fedjax_guard.defenses.aggregation import Aggregator, Updates
from fedjax_guard.defenses.robust import PreAggregator, clipping
from fedjax_guard.defenses.robust.geometry import cosines, norms, shares
from fedjax_guard.defenses.robust.limits import allowance
from fedjax_guard.defenses.robust.order import median
from fedjax_guard.linalg import matmul

_NOISE = 0.001
_MARGIN = 1e-5


def sign_agreement(tolerated: ScalarLike = 0.25) -> PreAggregator:
    """Reverses each coordinate whose signs add up to f or less, which f attackers could decide.

    This is the robust learning rate (Ozdayi et al., 2021).
    """
    attackers = allowance(tolerated)

    def reverse(updates: Updates) -> Updates:
        votes = jnp.sum(jnp.sign(updates.vectors), axis=0, where=updates.present[:, None])
        agreed = jnp.abs(votes) > attackers(updates)
        return updates._replace(vectors=jnp.where(agreed[None], updates.vectors, -updates.vectors))

    return reverse


def clustering() -> PreAggregator:
    """Keeps the majority cluster by cosine distance, clips to the median norm, and adds noise.

    This is FLAME (Nguyen et al., 2022). Its HDBSCAN, with clusters of over half the clients, is
    single linkage stopped at the first such cluster. The noise is 0.001 of that norm.
    """
    clip = clipping()

    def keep(updates: Updates) -> Updates:
        if updates.key is None:
            raise ValueError("clustering adds noise: set Updates.key.")
        present, vectors = updates.present, updates.vectors
        distances = jnp.where(present[:, None] & present[None], 1 - _likeness(vectors), jnp.inf)

        def shortcut(via: Array, reach: Array) -> Array:
            return jnp.minimum(reach, jnp.maximum(reach[:, via, None], reach[None, via]))

        reach = lax.fori_loop(0, len(present), shortcut, distances)  # the height of each merge
        heights = jnp.sort(reach, axis=1)[:, present.sum() // 2]
        scale = _NOISE * median(norms(vectors), present)
        noise = scale * jax.random.normal(updates.key, vectors.shape[1:], vectors.dtype)
        kept = present & (heights <= heights.min())
        return updates._replace(vectors=clip(updates).vectors + noise[None], present=kept)

    return keep


def foolsgold(clients: int) -> Aggregator:
    """Weighs down clients whose updates, summed over the rounds, resemble another's.

    This is FoolsGold (Fung et al., 2020). It keeps one vector for each client, and does not bound
    what a single client can do.
    """

    def aggregate(updates: Updates, history: Array) -> tuple[Array, Array]:
        present = updates.present
        history = history.at[updates.clients].add(jnp.where(present[:, None], updates.vectors, 0))
        others = present[:, None] & present[None] & ~jnp.eye(len(present), dtype=bool)
        alike = jnp.where(others, _likeness(history[updates.clients]), 0)
        most = alike.max(axis=1).clip(min=_MARGIN)
        pardoned = alike * jnp.minimum(1, most[:, None] / most[None])
        trust = jnp.where(present, 1 - pardoned.max(axis=1), 0).clip(0, 1)
        trust = (trust / trust.max().clip(min=_MARGIN)).clip(_MARGIN, 1 - _MARGIN)
        weights = jnp.where(present, jax.scipy.special.logit(trust) + 0.5, 0).clip(0, 1)
        return matmul(shares(weights), updates.vectors), history

    return Aggregator(aggregate, init=lambda zero: jnp.tile(zero, (clients, 1)))


def _likeness(vectors: Float[Array, "slots params"]) -> Float[Array, "slots slots"]:
    """Gives cosines that are exactly symmetric, and 0 for a vector of no length."""
    alike = jnp.nan_to_num(cosines(vectors, vectors))
    return jnp.maximum(alike, alike.T)

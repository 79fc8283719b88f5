"""The default rule: a robust centre, and one bounded step from it towards everyone."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree, ScalarLike

from fedjax_guard.defenses import robust
from fedjax_guard.defenses.aggregation import Aggregator, Updates
from fedjax_guard.defenses.robust.geometry import cosines, norms, shares, shrinkage
from fedjax_guard.defenses.robust.limits import allowance
from fedjax_guard.defenses.robust.mixing import random_order
from fedjax_guard.defenses.robust.order import lowest, median
from fedjax_guard.linalg import matmul

_OPPOSED = -0.1
_GROUP = 128


def guarded(tolerated: ScalarLike = 0.25) -> Aggregator:
    """Finds a centre by ARC, NNM and the trimmed mean, and then lets every client be heard.

    That centre ignores f clients even when all are honest, and so never learns what only they
    hold. The result is the mean of the updates, each pulled in to the median distance from the
    centre, without the at most f whose cosine with it is under −0.1. It lies within that distance
    of the centre, which no minority can inflate. With f = 0 it is the unweighted mean.

    Example:
        >>> from fedjax_guard.defenses import combine
        >>> vectors = jnp.array([[1.0], [1.0], [1.0], [-1e9]])
        >>> updates = Updates(vectors, jnp.ones(4), jnp.ones(4, bool), jnp.arange(4))
        >>> combine(guarded(), updates)[0].tolist()
        [1.0]
    """
    attackers, trimmed = allowance(tolerated), robust.trimmed_mean(tolerated)
    core = robust.chain(robust.arc(tolerated), robust.nnm(tolerated), trimmed)

    def aggregate(updates: Updates, state: PyTree) -> tuple[Array, PyTree]:
        vectors, present, f = updates.vectors, updates.present, attackers(updates)
        few = len(present) <= 2 * _GROUP
        center = core.aggregate(updates, ())[0] if few else _in_groups(core, trimmed, updates)

        agreement = jnp.nan_to_num(cosines(vectors, center[None])[:, 0])
        opposed = lowest(agreement, present, updates.clients, f) & (agreement < _OPPOSED)
        distances = 2 * norms((vectors - center[None]) / 2)
        pulls = shrinkage(distances, median(distances, present)) * (f > 0)
        weights = shares((present & ~opposed).astype(vectors.dtype)) * pulls
        return (1 - weights.sum()) * center + matmul(weights, vectors), state

    return core._replace(aggregate=aggregate)


def _in_groups(inner: Aggregator, outer: Aggregator, updates: Updates) -> Float[Array, " params"]:
    """Runs a quadratic rule in random groups of about 128, and another over their results."""
    slots, order = len(updates.present), random_order(updates)
    groups = jnp.arange(slots // _GROUP)
    places = jnp.arange(slots + -slots % len(groups)).reshape(-1, len(groups)).T

    def within(group: Array) -> Array:
        some = Updates(*(field[order[group % slots]] for field in updates[:4]))
        return inner.aggregate(some._replace(present=some.present & (group < slots)), ())[0]

    filled = groups < updates.present.sum()
    return outer.aggregate(Updates(jax.lax.map(within, places), filled, filled, groups), ())[0]

"""How the server makes one update out of many."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.linalg import matmul

_CHEAP_COPY_CELLS = 2**20


class Updates(NamedTuple):
    """What the server holds at the end of a round, in slots of no particular order.

    Attributes:
        vectors: Each client's change to the model, flattened.
        rows: The row count that each client claims.
        present: The slots that count. A rule must ignore the others; their vectors are finite.
        clients: The client in each slot.
        key: The server's randomness in this round.
        reference: The server's own update, from its root rows, if the rule is `rooted`.
        senders: How many clients stand behind the present slots, once some have been merged.
    """

    vectors: Float[Array, "slots params"]
    rows: Float[Array, " slots"]
    present: Bool[Array, " slots"]
    clients: Int[Array, " slots"]
    key: PRNGKeyArray | None = None
    reference: Float[Array, " params"] | None = None
    senders: Int[Array, ""] | None = None

    @property
    def finite(self) -> Bool[Array, " slots"]:
        """The slots whose vector holds no NaN, and is not too long to square."""
        return jnp.isfinite(jnp.sum(self.vectors**2, axis=1))


class Aggregator(NamedTuple):
    """A rule for combining updates.

    Attributes:
        aggregate: (updates, state) -> (one vector, new state).
        init: A zero vector -> the state that the rule keeps between rounds; by default none.
        withstands: A number of clients -> the most attackers among them that the rule can allow
            for. None if it promises nothing.
        rooted: Whether the server must train on rows of its own, for `Updates.reference`.
    """

    aggregate: Callable[[Updates, PyTree], tuple[Float[Array, " params"], PyTree]]
    init: Callable[[Float[Array, " params"]], PyTree] = lambda _: ()
    withstands: Callable[[int], int] | None = None
    rooted: bool = False


def combine(
    aggregator: Aggregator, updates: Updates, state: PyTree = ()
) -> tuple[Float[Array, " params"], PyTree, Bool[Array, " slots"]]:
    """Applies a rule to the updates that are finite.

    Returns:
        The combined vector, the rule's new state, and the slots that were rejected.

    Example:
        >>> vectors = jnp.array([[1.0], [5.0], [jnp.nan]])
        >>> updates = Updates(vectors, jnp.array([3.0, 1, 1]), jnp.ones(3, bool), jnp.arange(3))
        >>> vector, _, rejected = combine(weighted_mean(), updates)
        >>> vector.tolist(), rejected.tolist()
        ([2.0], [False, False, True])
    """
    updates = jax.tree.map(jnp.asarray, updates)
    finite = updates.finite
    rejected = updates.present & ~finite
    updates = updates._replace(present=updates.present & finite)

    def on_zeroed() -> tuple[Array, PyTree]:
        vectors = jnp.where(finite[:, None], updates.vectors, 0)
        return aggregator.aggregate(updates._replace(vectors=vectors), state)

    if updates.vectors.size <= _CHEAP_COPY_CELLS:
        vector, state = on_zeroed()
    else:  # compiles the rule twice, to save a copy in every round that needs none
        vector, state = lax.cond(
            finite.all(), lambda: aggregator.aggregate(updates, state), on_zeroed
        )
    return vector, state, rejected


def weighted_mean() -> Aggregator:
    """Averages the updates by row count: FedAvg (McMahan et al., 2017). No one present gives 0."""

    def aggregate(updates: Updates, state: PyTree) -> tuple[Array, PyTree]:
        weights = jnp.where(updates.present, updates.rows, 0)
        total = weights.sum()
        return matmul(weights / jnp.where(total > 0, total, 1), updates.vectors), state

    return Aggregator(aggregate)

"""The way of an upload from the clients to the server: attacked, screened and combined."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.attacks import Attack, corrupt
from fedjax_guard.defenses.aggregation import Aggregator, Updates, combine

Memory = tuple[PyTree, tuple[PyTree, ...]]
"""The rule's state, and each attack's."""


class Exchange(NamedTuple):
    """The server's rule, and the attacks on it.

    Attributes:
        rule: How updates are combined.
        attacks: What clients with a role do to theirs.
        wire: Under compression, (key, a forged vector) -> what the server decodes of it.
    """

    rule: Aggregator
    attacks: tuple[Attack, ...]
    wire: Callable[[PRNGKeyArray, Array], Array] | None = None

    def forging(self, roles: Int[Array, " some"]) -> Bool[Array, " some"]:
        """Marks the roles that forge updates."""
        forgers = [role for role, attack in enumerate(self.attacks) if attack.poison_updates]
        return jnp.isin(roles, jnp.array(forgers, roles.dtype))

    def init(self, upload: PyTree) -> Memory:
        """Gives the first states, for uploads of this shape."""
        zero = jnp.zeros_like(ravel_pytree(upload)[0])
        return self.rule.init(zero), tuple(attack.init(zero) for attack in self.attacks)

    def run(
        self, updates: Updates, roles: Int[Array, " clients"], memory: Memory
    ) -> tuple[Float[Array, " params"], Updates, Bool[Array, " slots"], Memory]:
        """Gives the combined vector, the accepted updates, the rejected slots, and new states."""
        assert updates.key is not None
        attack_key, server_key = jax.random.split(updates.key)
        updates, (state, plans) = updates._replace(key=server_key), memory
        if self.rule.rooted:
            root = updates.present & (updates.clients == len(roles) - 1)
            reference = jnp.sum(updates.vectors, axis=0, where=root[:, None])
            updates = updates._replace(present=updates.present & ~root, reference=reference)
        if self.attacks:
            roles = roles[updates.clients]

            def rule(forged: Updates) -> Array:
                return combine(self.rule, self._as_decoded(attack_key, forged, roles), state)[0]

            updates, plans = corrupt(self.attacks, plans, attack_key, updates, roles, rule)
            updates = self._as_decoded(attack_key, updates, roles)
        vector, state, rejected = combine(self.rule, updates, state)
        accepted = updates._replace(present=updates.present & ~rejected)
        return vector, accepted, rejected, (state, plans)

    def _as_decoded(self, key: PRNGKeyArray, updates: Updates, roles: Array) -> Updates:
        """Holds forged updates to the wire format. The others have been through it."""
        if (wire := self.wire) is None:
            return updates

        def send(slot: tuple[Array, Array]) -> Array:
            forged, vector = slot
            return lax.cond(forged, wire, lambda _, honest: honest, key, vector)

        forged = updates.present & self.forging(roles)
        return updates._replace(vectors=lax.map(send, (forged, updates.vectors)))

"""The shape of an attack, and how attackers replace their updates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.defenses.aggregation import Updates
from fedjax_guard.defenses.robust.geometry import shares
from fedjax_guard.linalg import matmul
from fedjax_guard.rows import Rows


class Scene(NamedTuple):
    """What colluding attackers know in a round: everything.

    Attributes:
        vectors: The update that each slot's training gave.
        clients: The client in each slot.
        attacking: The slots that run this attack.
        honest: The slots of honest clients; if none reported, the attackers' own.
        outcome: What the attackers might send -> the update that the server would then apply.
    """

    vectors: Float[Array, "slots params"]
    clients: Int[Array, " slots"]
    attacking: Bool[Array, " slots"]
    honest: Bool[Array, " slots"]
    outcome: Callable[[Float[Array, "*slots params"]], Float[Array, " params"]]

    @property
    def mean(self) -> Float[Array, " params"]:
        """The mean of the honest updates."""
        return self._average(self.vectors)

    @property
    def std(self) -> Float[Array, " params"]:
        """Their standard deviation in each coordinate."""
        return jnp.sqrt(self._average((self.vectors - self.mean[None]) ** 2))

    def _average(self, vectors: Array) -> Array:
        return matmul(shares(self.honest.astype(vectors.dtype)), vectors)


class Attack(NamedTuple):
    """An attack on a client's rows, on its updates, or on both.

    Attributes:
        poison_rows: (key, the client's rows) -> the rows after tampering. Runs once, compiled.
        poison_updates: (key, scene, state) -> (what the attackers send, new state). That is one
            vector for them all, or one for each slot. Runs in every round.
        init: A zero vector -> the state that `poison_updates` keeps; by default none.
        trigger: For a backdoor, puts its trigger on a matrix of number columns.
    """

    poison_rows: Callable[[PRNGKeyArray, Rows], Rows] | None = None
    poison_updates: Callable[[PRNGKeyArray, Scene, PyTree], tuple[Array, PyTree]] | None = None
    init: Callable[[Float[Array, " params"]], PyTree] = lambda _: ()
    trigger: Callable[[Float[Array, "rows numbers"]], Float[Array, "rows numbers"]] | None = None


def on_updates(forge: Callable[[PRNGKeyArray, Scene], Array]) -> Attack:
    """Makes an attack that keeps no state out of `forge(key, scene)`, which gives what to send."""
    return Attack(poison_updates=lambda key, scene, state: (forge(key, scene), state))


def corrupt(
    attacks: Sequence[Attack],
    states: Sequence[PyTree],
    key: PRNGKeyArray,
    updates: Updates,
    roles: Int[Array, " slots"],
    rule: Callable[[Updates], Float[Array, " params"]],
) -> tuple[Updates, tuple[PyTree, ...]]:
    """Lets each attack in turn replace the updates of its clients.

    Args:
        attacks: The attacks.
        states: Their states.
        key: The round's randomness.
        updates: What training gave.
        roles: The index of the attack that each slot runs, or -1.
        rule: What the server would make of some updates.

    Returns:
        The updates as sent, and the attacks' new states.
    """
    finite = updates.finite
    known, honest = jnp.where(finite[:, None], updates.vectors, 0), updates.present & finite
    honest &= (roles < 0) | ~(honest & (roles < 0)).any()

    def strike(role: int, updates: Updates) -> tuple[Updates, PyTree]:
        attacking, forge = updates.present & (roles == role), attacks[role].poison_updates
        if forge is None:
            return updates, states[role]

        def sending(forged: Array) -> Updates:
            forged = jnp.broadcast_to(forged, known.shape).astype(known.dtype)
            return updates._replace(vectors=jnp.where(attacking[:, None], forged, updates.vectors))

        scene = Scene(known, updates.clients, attacking, honest, lambda v: rule(sending(v)))
        forged, state = forge(jax.random.fold_in(key, role), scene, states[role])
        return sending(forged), state

    remembered = []
    for role in range(len(attacks)):
        updates, state = strike(role, updates)
        remembered.append(state)
    return updates, tuple(remembered)

"""How many attackers a rule allows for, and which options make sense."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Int, ScalarLike

from fedjax_guard.checks import require
from fedjax_guard.defenses.aggregation import Updates

# In float32, a share times a count can fall just short of the whole number that was meant.
_ROUND_UP = 1 + 2**-21


@dataclasses.dataclass(frozen=True)
class Limit:
    """The `withstands` of a rule that needs n ≥ per_attacker·f + spare."""

    per_attacker: int
    spare: int

    def __call__(self, clients: int) -> int:
        """Gives the largest f, or 0 if the clients are too few for any."""
        return max(clients - self.spare, 0) // self.per_attacker


MINORITY = Limit(per_attacker=2, spare=1)


def allowance(
    tolerated: ScalarLike, limit: Limit = MINORITY
) -> Callable[[Updates], Int[Array, ""]]:
    """Makes the function that gives f for a round's updates.

    Example:
        >>> updates = Updates(jnp.ones((20, 1)), jnp.ones(20), jnp.ones(20, bool), jnp.arange(20))
        >>> allowance(0.35)(updates).item(), allowance(0.5)(updates).item()
        (7, 9)
    """
    require("tolerated", tolerated, lambda x: (x >= 0) & (x <= 1), "a share, from 0 to 1")

    def attackers(updates: Updates) -> Array:
        count = updates.present.sum()
        senders = count if updates.senders is None else updates.senders
        wanted = jnp.asarray(tolerated, jnp.float32) * senders.astype(jnp.float32) * _ROUND_UP
        most = jnp.maximum(count - limit.spare, 0) // limit.per_attacker
        return jnp.minimum(wanted.astype(count.dtype), most)

    return attackers

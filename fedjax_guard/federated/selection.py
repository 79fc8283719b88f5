"""Which clients take part in a round."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from fedjax_guard.checks import require
from fedjax_guard.shuffle import shuffled

Selector = Callable[[PRNGKeyArray, int], Int[Array, " cohort"]]
"""(the round's key, the number of clients) -> distinct client indices; -1 is a place left empty."""

_NEVER = 80 * math.log(2)


def everyone() -> Selector:
    """Takes every client, every round."""
    return lambda key, clients: jnp.arange(clients, dtype=jnp.int32)


def cohort_size(participation: float, clients: int) -> int:
    """Counts the clients that `uniform` draws."""
    return max(1, round(participation * clients))


def require_share(participation: float) -> None:
    """Refuses a share of the clients that is none, or more than all."""
    require("participation", participation, lambda x: (x > 0) & (x <= 1), "above 0 and at most 1")


def uniform(participation: float) -> Selector:
    """Draws a share of the clients without replacement, and always at least one."""
    require_share(participation)

    def select(key: PRNGKeyArray, clients: int) -> Array:
        cohort = jnp.arange(cohort_size(participation, clients), dtype=jnp.int32)
        return shuffled(cohort, clients, jax.random.bits(key, dtype=jnp.uint32))

    return select


def poisson(participation: float) -> Selector:
    """Takes each client with this probability, independently, as privacy accountants assume.

    The draw uses the whole key, so it is as secret as the run's key. Shapes are fixed, so a round
    has room for all clients, or for so many that a larger draw has a chance under 2⁻⁸⁰. Such a draw
    would leave the round empty: it is never cut to size.
    """
    require_share(participation)

    def select(key: PRNGKeyArray, clients: int) -> Array:
        # Streams 0 and 1 of the round's key are the attackers' and the server's.
        drawn = jax.random.bernoulli(jax.random.fold_in(key, 2), participation, (clients,))
        room = poisson_room(participation, clients)
        cohort = jnp.flatnonzero(drawn, size=room, fill_value=-1).astype(jnp.int32)
        return jnp.where(drawn.sum() <= room, cohort, -1)

    return select


def poisson_room(participation: float, clients: int) -> int:
    """Counts the slots of a round under `poisson`, by Bernstein's inequality."""
    mean = participation * clients
    excess = _NEVER / 3 + math.sqrt(_NEVER**2 / 9 + 2 * _NEVER * mean * (1 - participation))
    return min(clients, math.ceil(mean + excess))


def unreliable(selector: Callable[..., Array], drop_rate: float) -> Callable[..., Array]:
    """Lets each chosen client fail to report, with probability `drop_rate` in each round."""

    def select(key: PRNGKeyArray, clients: int, *standings: Any) -> Array:
        cohort = selector(key, clients, *standings)
        dropped = jax.random.bernoulli(jax.random.fold_in(key, 0), drop_rate, cohort.shape)
        return jnp.where(dropped, -1, cohort)

    return select

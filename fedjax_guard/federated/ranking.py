"""FMODL's choice of clients by a score of accuracy, energy and latency, within quotas."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fedjax_guard.checks import require
from fedjax_guard.defenses.aggregation import Updates
from fedjax_guard.defenses.robust.geometry import norms
from fedjax_guard.defenses.robust.order import median
from fedjax_guard.federated.clients import Clients, sum_over_rows
from fedjax_guard.federated.selection import cohort_size, require_share, uniform
from fedjax_guard.linalg import matmul
from fedjax_guard.models import Model, Variables
from fedjax_guard.shuffle import scramble

SCORE_WEIGHTS = (0.5, 0.25, 0.25)
_POOL = 2  # candidates for each place
_TIMES_FURTHER = 2


class Standings(NamedTuple):
    """What a ranking remembers.

    Attributes:
        scores: Each client's score, by what it last reported.
        energy: What its battery really holds.
        turns: The rounds that it took part in.
        rounds: The rounds so far.
    """

    scores: Float[Array, " clients"]
    energy: Float[Array, " clients"]
    turns: Int[Array, " clients"]
    rounds: Int[Array, ""]


class Ranking(NamedTuple):
    """A selector that learns from what clients report.

    Attributes:
        init: () -> standings.
        select: A `Selector` that also takes the standings.
        count_right: (a client's trained model, the client) -> the rows that it gets right.
        note: (standings, each slot's client or an index past the last, the accuracy that it
            claims, whether it is malicious, whether the server doubts it) -> the next standings.
    """

    init: Callable[[], Standings]
    select: Callable[[PRNGKeyArray, int, Standings], Int[Array, " cohort"]]
    count_right: Callable[[Variables, Clients], Float[Array, ""]]
    note: Callable[[Standings, Array, Array, Array, Array], Standings]


def by_score(
    model: Model,
    participation: float,
    energy: Float[ArrayLike, " clients"],
    latency: Float[ArrayLike, " clients"],
    cost: Float[ArrayLike, "#clients"] = 0.0,
    weights: Float[ArrayLike, " 3"] | tuple[float, ...] = SCORE_WEIGHTS,
) -> Ranking:
    """Takes the clients of the highest α₁·accuracy + α₂·energy − α₃·latency.

    Accuracy is that of a client's last model on its own rows, and 1 until it has reported. Energy
    and latency count as shares of the largest at the start. A malicious client claims the best
    accuracy and energy, which nobody can check. So the score only picks among twice as many
    clients as there are places, drawn at random, and quotas come first: a client is due half its
    even share p of the rounds, and is passed over beyond (1 + p)/2 of them. A client that the
    server doubts gets the lowest score, whatever it claims.

    Args:
        model: What the clients train.
        participation: The share p of the clients in a round.
        energy: What each client's battery holds.
        latency: How long each takes to exchange a model.
        cost: The energy that a round takes from each.
        weights: α₁, α₂ and α₃. Only their ratios matter.
    """
    require_share(participation)
    for name, values in (("energy", energy), ("latency", latency), ("weights", weights)):
        require(name, values, lambda x: (x >= 0) & (x < jnp.inf), "finite, and at least 0")
    full, delay, alphas = (jnp.asarray(each, jnp.float32) for each in (energy, latency, weights))
    costs, alphas = jnp.broadcast_to(cost, full.shape), _share(alphas, alphas.sum())

    def score(accuracy: Array | float, charge: Array, clients: Array | slice) -> Array:
        charge, slowness = _share(charge, full.max()), _share(delay[clients], delay.max())
        return alphas[0] * accuracy + alphas[1] * charge - alphas[2] * slowness

    def init() -> Standings:
        turns = jnp.zeros(len(full), jnp.int32)
        return Standings(score(1.0, full, slice(None)), full, turns, jnp.int32(0))

    def select(key: PRNGKeyArray, clients: int, standings: Standings) -> Array:
        size = cohort_size(participation, clients)
        pool = uniform(min(1, _POOL * size / clients))(key, clients)
        turns = standings.turns[pool].astype(jnp.float32)
        even, rounds = size / clients, (standings.rounds + 1).astype(jnp.float32)
        # Each client falls due at its own time, or those passed over would all come back at once.
        lag = scramble(pool.astype(jnp.uint32)).astype(jnp.float32) / 2.0**32
        owed = (jnp.floor(even / 2 * rounds - lag) - turns).clip(min=0)
        over = (turns + 1 - jnp.ceil((1 + even) / 2 * rounds)).clip(min=0)
        # Scores span at most 1, so one turn outweighs any. Ties go by the pool's random order.
        return pool[lax.top_k(standings.scores[pool] + 2 * (owed - over), size)[1]]

    def count_right(variables: Variables, client: Clients) -> Array:
        return sum_over_rows(
            client, lambda rows, labels: model.predict(variables, rows).argmax(axis=1) == labels
        )

    def note(
        standings: Standings, clients: Array, accuracy: Array, malicious: Array, doubted: Array
    ) -> Standings:
        left = (standings.energy[clients] - costs[clients]).clip(min=0).astype(jnp.float32)
        claimed = jnp.nan_to_num(accuracy).clip(0, 1), jnp.where(malicious, full.max(), left)
        scores = jnp.where(doubted, -alphas[2], score(*claimed, clients))
        return Standings(
            standings.scores.at[clients].set(scores, mode="drop"),
            standings.energy.at[clients].set(left, mode="drop"),
            standings.turns.at[clients].add(1, mode="drop"),
            standings.rounds + 1,
        )

    return Ranking(init, select, count_right, note)


def strays(updates: Updates, combined: Float[Array, " params"]) -> Bool[Array, " slots"]:
    """Marks the updates that oppose a robust rule's result, or lie twice the usual way from it."""
    distances = norms(updates.vectors - combined[None])
    far = distances > _TIMES_FURTHER * median(distances, updates.present)
    return far | (matmul(updates.vectors, combined) < 0)


def _share(values: Array, whole: Array) -> Array:
    return values / jnp.where(whole > 0, whole, 1)

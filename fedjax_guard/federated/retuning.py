"""FMODL's re-tuning: before each round, a client searches for its own learning rate."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from fedjax_guard import swarm
from fedjax_guard.checks import require_count
from fedjax_guard.federated.clients import Clients, sum_over_rows
from fedjax_guard.federated.local import Trainer
from fedjax_guard.models import Model, Variables

Tuner = Callable[[Variables, Clients, Clients, PRNGKeyArray, Array, Array], Float[Array, ""]]
"""(the global model, a client's training rows, its held-back rows, its key, the round's step size,
the factor on it that the client last chose) -> the factor to train with now."""

FACTORS = (0.02, 2.0)  # on the default rate, the paper's range of 1e-4 to 1e-2
POPULATION, STEPS, TRIAL_ROWS = 4, 3, 1024
_MOST_HELD_ROWS = 512
_BOLDNESS = 0.15


def held_rows(sizes: Any) -> Any:
    """Counts the rows that clients hold back: a tenth, but at most 512."""
    return (sizes // 10).clip(max=_MOST_HELD_ROWS)


def hold_back(client: Clients) -> tuple[Clients, Clients]:
    """Parts a client's rows into those to train on and the last few, which it holds back."""
    held = held_rows(client.sizes)
    rest = client.sizes - held
    return client._replace(sizes=rest), client._replace(starts=client.starts + rest, sizes=held)


def leeway(rates: Any, accepted: Any) -> float:
    """Says how many times a round's median rate a client could have chosen; 1 with no tuner."""
    if rates is None or not accepted.any():
        return 1.0
    return FACTORS[1] / float(np.median(rates[accepted]))


def swarm_tuner(
    model: Model,
    trial: Trainer,
    optimizer: swarm.Optimizer | None = None,
    steps: int = STEPS,
    trial_rows: int = TRIAL_ROWS,
) -> Tuner:
    """Searches from 0.02 to 2 times the round's step size, for the least loss on held-back rows.

    A short trial favours timid rates, so the search minimises
    log(1 + summed loss) − 0.15 · log(rate). The client's last choice is its first candidate. Its
    rows must be in random order, since it holds back the last ones and tries a rate on a run of the
    others. With fewer than ten rows, or if every trial diverges, it keeps its rate.

    Args:
        model: What the clients train.
        trial: Tries a rate out, such as one epoch of `local_sgd`.
        optimizer: Default: `pso_gwo` with a population of 4.
        steps: How many populations to try.
        trial_rows: The most rows that a trial trains on.
    """
    require_count("steps", steps)
    require_count("trial_rows", trial_rows)
    search, (lower, upper) = optimizer or swarm.pso_gwo(POPULATION), map(math.log, FACTORS)

    def tune(
        variables: Variables,
        client: Clients,
        held: Clients,
        key: PRNGKeyArray,
        step_size: Array,
        factor: Array,
    ) -> Array:
        place_key, trial_key, search_key = jax.random.split(key, 3)
        rows = client.sizes.clip(max=trial_rows)
        skipped = jax.random.randint(place_key, (), 0, client.sizes - rows + 1, rows.dtype)
        some = client._replace(starts=client.starts + skipped, sizes=rows)

        def held_loss(position: Array) -> Array:
            tried, _ = trial(variables, some, trial_key, step_size * jnp.exp(position[0]))
            entropy = optax.softmax_cross_entropy_with_integer_labels
            loss = sum_over_rows(held, lambda x, labels: entropy(model.predict(tried, x), labels))
            return jnp.log1p(loss) - _BOLDNESS * position[0]

        def step(_: Array, state: swarm.State) -> swarm.State:
            return search.tell(state, lax.map(held_loss, search.ask(state)))

        state = search.init(search_key, lower, upper, steps)
        last = jnp.log(factor).astype(state.origin.dtype) - state.origin
        first = state.candidates.at[0].set(last)
        state = state._replace(candidates=first, positions=first)
        state = lax.fori_loop(0, jnp.where(held.sizes > 0, steps, 0), step, state)
        return jnp.where(jnp.isfinite(state.best_value), jnp.exp(state.best_position[0]), factor)

    return tune

"""A client's training under record-level privacy."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from fedjax_guard.federated.clients import Clients
from fedjax_guard.federated.local import Trainer
from fedjax_guard.models import Model, Variables
from fedjax_guard.privacy.gradients import clipped_sum
from fedjax_guard.privacy.noise import gaussian

_WINDOW_ROWS, _BLOCK_ROWS = 2048, 64


def dp_sgd(
    model: Model,
    optimizer: optax.GradientTransformation,
    *,
    sample_rate: float | Array,
    steps: int | Array,
    bound: float | Array,
    noise_multiplier: float | Array,
    expected_batch: float | Array,
    proximal: float | None = None,
    summed: Callable[..., tuple[PyTree, Array]] = clipped_sum,
) -> Trainer:
    """DP-SGD (Abadi et al., 2016): each step is one Poisson-sampled Gaussian mechanism.

    Batches are never cut to size, and an empty one still takes its step. The loss that the trainer
    gives is not private.

    Args:
        model: It must keep no statistics.
        optimizer: As for `local_sgd`, but it is not shown the loss.
        sample_rate: Each row's chance to be in a batch.
        steps: The steps in a round.
        bound: The longest gradient of a row.
        noise_multiplier: The noise's standard deviation on a batch's sum, over `bound`.
        expected_batch: What the noisy sum is divided by. It must not depend on private rows.
        proximal: As for `local_sgd`.
        summed: `clipped_sum`, or `dense_clipped_sum` where it applies.
    """

    def train(
        variables: Variables, client: Clients, key: PRNGKeyArray, step_size: Array
    ) -> tuple[Variables, Array]:
        if jax.tree.leaves(variables.statistics):
            raise ValueError("dp_sgd cannot train a model with statistics, such as BatchNorm's.")

        def step(index: Array, carry: tuple) -> tuple:
            params, state, seen = carry
            batch_key, noise_key = jax.random.split(jax.random.fold_in(key, index))

            def add(sums: tuple, rows: Array, real: Array, key: PRNGKeyArray) -> tuple:
                batch = client.features[rows], client.labels[rows], real
                gradient, losses = summed(model, params, *batch, key, bound)
                tally = jnp.array([losses.sum(where=real), real.sum()], jnp.float32)
                return optax.tree.add(sums, (gradient, tally))

            nothing = optax.tree.zeros_like(params), seen
            total, seen = _over_sample(add, nothing, client, sample_rate, batch_key)
            flat, unravel = ravel_pytree(params)
            noise = unravel(gaussian(noise_key, flat.shape).astype(flat.dtype))
            noisy = optax.tree.add_scale(total, noise_multiplier * bound, noise)
            gradient = optax.tree.scale(1 / expected_batch, noisy)
            if proximal is not None:
                drift = optax.tree.sub(params, variables.params)
                gradient = optax.tree.add_scale(gradient, proximal, drift)
            updates, state = optimizer.update(gradient, state, params)
            return optax.apply_updates(params, optax.tree.scale(step_size, updates)), state, seen

        start = variables.params, optimizer.init(variables.params), jnp.zeros(2, jnp.float32)
        params, _, (loss, rows) = lax.fori_loop(0, steps, step, start)
        return variables._replace(params=params), loss / rows.clip(min=1)

    return train


def _over_sample(
    add: Callable[[PyTree, Array, Array, PRNGKeyArray], PyTree],
    sums: PyTree,
    client: Clients,
    rate: float | Array,
    key: PRNGKeyArray,
) -> PyTree:
    """Tosses a coin for each row, and calls `add` on as many blocks as the drawn rows fill.

    Coins are tossed a window at a time, and rows that fill no block wait for the next window's.
    """
    places, windows = jnp.arange(_WINDOW_ROWS, dtype=jnp.int32), -(-client.sizes // _WINDOW_ROWS)

    def window(number: Array, carry: tuple[PyTree, Array, Array]) -> tuple[PyTree, Array, Array]:
        sums, waiting, count = carry
        first = number * _WINDOW_ROWS
        coin_key, own_key = jax.random.split(jax.random.fold_in(key, number))
        coins = jax.random.bits(coin_key, places.shape, jnp.uint32) >> 8
        drawn = (coins < jnp.floor(rate * 2.0**24)) & (first + places < client.sizes)
        ranks = count + jnp.cumsum(drawn, dtype=jnp.int32)
        rows = jnp.pad(waiting, (0, _WINDOW_ROWS))
        rows = rows.at[jnp.where(drawn, ranks - 1, len(rows))].set(first + places, mode="drop")

        def rows_of(index: Array) -> Array:
            return lax.dynamic_slice(rows, (index * _BLOCK_ROWS,), (_BLOCK_ROWS,))

        def block(index: Array, sums: PyTree) -> PyTree:
            real = index * _BLOCK_ROWS + places[:_BLOCK_ROWS] < ranks[-1]
            some = client.starts + rows_of(index)
            return add(sums, some, real, jax.random.fold_in(own_key, index))

        full, left = jnp.divmod(ranks[-1], _BLOCK_ROWS)
        blocks = jnp.where((number == windows - 1) & (left > 0), full + 1, full)
        return lax.fori_loop(0, blocks, block, sums), rows_of(full), left

    return lax.fori_loop(0, windows, window, (sums, places[:_BLOCK_ROWS] * 0, jnp.int32(0)))[0]

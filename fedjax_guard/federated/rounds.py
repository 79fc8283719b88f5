"""A round: select, train locally, aggregate, take a server step. One compiled call."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.defenses.aggregation import Aggregator, Updates, combine, weighted_mean
from fedjax_guard.federated.clients import Clients
from fedjax_guard.federated.local import Trainer
from fedjax_guard.federated.mesh import all_devices, map_over, replicate
from fedjax_guard.federated.selection import Selector, everyone
from fedjax_guard.models import Variables

_ACCELERATOR_CHUNK = 64


class State(NamedTuple):
    """Everything that lasts from one round to the next."""

    round: Int[Array, ""]
    variables: Variables
    optimizer: PyTree
    aggregator: PyTree


class Report(NamedTuple):
    """What happened in a round.

    Attributes:
        loss: The training loss, averaged by rows over the accepted clients; NaN if there are none.
        clients: The client in each slot.
        accepted: The slots whose update was used.
        rejected: The slots whose update was not finite. A slot that is neither is empty.
        models: Each slot's trained variables, stacked, if `keep_models` asked for them.
    """

    loss: Float[Array, ""]
    clients: Int[Array, " slots"]
    accepted: Bool[Array, " slots"]
    rejected: Bool[Array, " slots"]
    models: Variables | None


class Federation(NamedTuple):
    """A federated algorithm.

    Attributes:
        init: The first global model -> state.
        step: (state, clients, the run's key, step_size=1.0) -> (state, report).
    """

    init: Callable[[Variables], State]
    step: Callable[..., tuple[State, Report]]


def client_key(key: PRNGKeyArray, round_: Array | int, client: Array | int) -> PRNGKeyArray:
    """Derives a client's randomness in a round, so that no schedule of the work can change it."""
    return jax.random.fold_in(jax.random.fold_in(key, round_), client + 1)


def fedavg(
    trainer: Trainer,
    *,
    aggregator: Aggregator | None = None,
    server_optimizer: optax.GradientTransformation | None = None,
    selector: Selector | None = None,
    mesh: Mesh | None = None,
    chunk: int | None = None,
    keep_models: bool = False,
) -> Federation:
    """Federated averaging (McMahan et al., 2017), with a server optimiser (Reddi et al., 2021).

    Args:
        trainer: What each client does, such as `local_sgd`.
        aggregator: How updates are combined. Default: the weighted mean.
        server_optimizer: Takes minus the combined update for a gradient. Default: SGD at rate 1.
            Statistics such as BatchNorm's go round it, and move by their combined update.
        selector: Who takes part. Default: everyone.
        mesh: The devices that share the clients. Default: all.
        chunk: How many clients a device trains at once. Default: 1 on a CPU, where the model then
            stays in cache and no client waits for a larger one, and 64 elsewhere.
        keep_models: Whether to report every client's trained model.
    """
    rule, select = aggregator or weighted_mean(), selector or everyone()
    server, devices = server_optimizer or optax.sgd(1.0), mesh or all_devices()
    at_once = chunk or (1 if devices.devices.flat[0].platform == "cpu" else _ACCELERATOR_CHUNK)

    def init(variables: Variables) -> State:
        zero = jnp.zeros_like(ravel_pytree(variables)[0])
        state = State(jnp.int32(0), variables, server.init(variables.params), rule.init(zero))
        return replicate(state, devices)

    def train(shared: tuple, slot: tuple) -> tuple[Array, Array]:
        (variables, flat, clients, step_size), (start, size, key) = shared, slot
        client = clients._replace(starts=start, sizes=size)
        trained, loss = trainer(variables, client, key, step_size)
        # Side by side as rows: XLA then copies the leaves, and does not fuse them into a slow loop.
        leaves = [leaf.reshape(1, -1) for leaf in jax.tree.leaves(trained)]
        return jnp.concatenate(leaves, axis=1)[0] - flat, loss

    @jax.jit
    def step(
        state: State, clients: Clients, key: PRNGKeyArray, step_size: float | Array = 1.0
    ) -> tuple[State, Report]:
        cohort = select(client_key(key, state.round, -1), len(clients.sizes))
        slots, sizes = _deal(cohort, clients.sizes[cohort], devices.size)
        keys = jax.vmap(client_key, (None, None, 0))(key, state.round, slots)
        flat, unravel = ravel_pytree(state.variables)
        shared = state.variables, flat, clients, step_size
        work = clients.starts[slots], sizes, keys
        vectors, losses = map_over(devices, train, shared, work, at_once)

        updates = Updates(vectors, sizes.astype(vectors.dtype), sizes > 0, slots)
        vector, remembered, rejected = combine(rule, updates, state.aggregator)
        accepted = updates.present & ~rejected

        change, (params, statistics) = unravel(vector), state.variables
        moves, optimizer = server.update(
            optax.tree.scale(-1, change.params), state.optimizer, params
        )
        variables = Variables(
            optax.apply_updates(params, moves), optax.tree.add(statistics, change.statistics)
        )
        # A round that nobody completed must not move the model, not even by momentum.
        moved = State(state.round, variables, optimizer, remembered)
        state = optax.tree.where(accepted.any(), moved, state)

        loss = jnp.sum(losses * updates.rows, where=accepted) / updates.rows.sum(where=accepted)
        models = jax.vmap(unravel)(flat[None] + vectors) if keep_models else None
        return state._replace(round=state.round + 1), Report(
            loss, slots, accepted, rejected, models
        )

    return Federation(init, step)


def _deal(cohort: Array, sizes: Array, devices: int) -> tuple[Array, Array]:
    """Deals clients to devices, largest first, so that loads are even and chunks are alike.

    Gives the client and the row count of each slot; a slot that is left over has no rows.
    """
    order = jnp.argsort(-sizes)

    def dealt(values: Array) -> Array:
        hands = jnp.pad(values[order], (0, -len(order) % devices)).reshape(-1, devices)
        return hands.at[1::2].set(hands[1::2, ::-1]).T.ravel()

    return dealt(cohort), dealt(sizes)

"""The baseline without a federation: each client trains a model of its own."""

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, PRNGKeyArray

from fedjax_guard.federated.clients import Clients
from fedjax_guard.federated.hosting import map_clients
from fedjax_guard.federated.local import Trainer
from fedjax_guard.federated.mesh import all_devices, chunk_for, replicate
from fedjax_guard.federated.rounds import Federation, Report, State, client_key
from fedjax_guard.models import Model, Variables


def alone(
    trainer: Trainer,
    clients: int,
    *,
    mesh: Mesh | None = None,
    chunk: int | None = None,
    keep_models: bool = False,
) -> Federation:
    """Trains as `fedavg` does, but shares nothing. The state stacks the clients' models."""
    devices = mesh or all_devices()

    def init(variables: Variables, _: int | None = None) -> State:
        copies = jax.tree.map(lambda leaf: jnp.repeat(leaf[None], clients, axis=0), variables)
        return replicate(State(jnp.int32(0), copies, (), ()), devices)

    @jax.jit
    def step(
        state: State,
        rows: Clients,
        key: PRNGKeyArray,
        step_size: float | Array = 1.0,
        roles: None = None,
    ) -> tuple[State, Report]:
        def train(shared: tuple, rows: Clients, slot: tuple) -> tuple[Variables, Array]:
            (state, key, step_size), (number, size) = shared, slot
            client = rows._replace(starts=rows.starts[number], sizes=size)
            own = jax.tree.map(lambda leaf: leaf[number], state.variables)
            return trainer(own, client, client_key(key, state.round, number), step_size)

        numbers = jnp.arange(clients, dtype=jnp.int32)
        slots = tuple(jnp.pad(each, (0, -clients % devices.size)) for each in (numbers, rows.sizes))
        shared = state, key, step_size
        trained = map_clients(devices, train, shared, rows, slots, chunk or chunk_for(devices))
        models, losses = jax.tree.map(lambda leaf: leaf[:clients], trained)
        loss, took_part = jnp.average(losses, weights=rows.sizes), rows.sizes > 0
        report = Report(
            loss, numbers, took_part, jnp.zeros(clients, bool), models if keep_models else None
        )
        return state._replace(round=state.round + 1, variables=models), report

    return Federation(init, step)


def in_turn(model: Model) -> Model:
    """Predicts with stacked models, which take the rows in turn: that scores the average one."""

    def predict(stacked: Variables, rows: Array) -> Array:
        count = min(len(rows), len(jax.tree.leaves(stacked)[0]))
        hands = jnp.pad(rows, ((0, -len(rows) % count), (0, 0))).reshape(-1, count, rows.shape[1])
        some = jax.tree.map(lambda leaf: leaf[:count], stacked)
        logits = jax.vmap(model.predict, (0, 1), 1)(some, hands)
        return logits.reshape(-1, logits.shape[-1])[: len(rows)]

    return model._replace(predict=predict)

"""A round: select, work locally, attack, aggregate, take a server step. One compiled call."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.attacks import Attack
from fedjax_guard.compression import Compressor
from fedjax_guard.defenses.aggregation import Aggregator, Updates, weighted_mean
from fedjax_guard.defenses.robust.order import median
from fedjax_guard.federated.clients import Clients
from fedjax_guard.federated.controls import Controls, Scaffold
from fedjax_guard.federated.exchange import Exchange
from fedjax_guard.federated.hosting import Hosted, map_clients
from fedjax_guard.federated.local import Trainer
from fedjax_guard.federated.mesh import all_devices, chunk_for, replicate
from fedjax_guard.federated.ranking import Ranking, strays
from fedjax_guard.federated.retuning import Tuner
from fedjax_guard.federated.routine import Outcome, Protection, Routine, Slot
from fedjax_guard.federated.selection import Selector, everyone
from fedjax_guard.federated.split import Split
from fedjax_guard.models import Variables


class State(NamedTuple):
    """Everything that lasts from one round to the next."""

    round: Int[Array, ""]
    variables: Variables
    optimizer: PyTree
    aggregator: PyTree
    attacks: PyTree = ()
    controls: Controls | None = None
    residuals: Float[Array, "clients weights"] | None = None
    rates: Float[Array, " clients"] | None = None
    standings: PyTree = None


class Report(NamedTuple):
    """What happened in a round.

    Attributes:
        loss: The training loss, averaged by rows over the accepted clients; NaN if there are none.
        clients: The client in each slot.
        accepted: The slots whose update was used.
        rejected: The slots whose update was not finite. A slot that is neither is empty.
        models: Each slot's trained variables, stacked, if `keep_models` asked for them.
        audit: What the auditor made of the updates, if there is one.
        moved: The distance between the global weights before the round and after it.
        rates: With a tuner, the factor on the step size that each slot chose.
        claims: Under a ranking, the accuracy that each slot claimed.
    """

    loss: Float[Array, ""]
    clients: Int[Array, " slots"]
    accepted: Bool[Array, " slots"]
    rejected: Bool[Array, " slots"]
    models: Variables | None
    audit: PyTree = None
    moved: Float[Array, ""] | None = None
    rates: Float[Array, " slots"] | None = None
    claims: Float[Array, " slots"] | None = None


class Federation(NamedTuple):
    """A federated algorithm.

    Attributes:
        init: (the first global model, clients=None) -> state. A compressor or a tuner needs the
            number of clients.
        step: (state, clients, the run's key, step_size=1.0, roles=None) -> (state, report).
            `roles` holds the index of the attack that each client runs in this round, or -1.
    """

    init: Callable[..., State]
    step: Callable[..., tuple[State, Report]]


def client_key(key: PRNGKeyArray, round_: Array | int, client: Array | int) -> PRNGKeyArray:
    """Derives a client's randomness in a round, so that no schedule of the work can change it."""
    return jax.random.fold_in(jax.random.fold_in(key, round_), client + 1)


def fedavg(
    trainer: Trainer | Scaffold,
    *,
    aggregator: Aggregator | None = None,
    server_optimizer: optax.GradientTransformation | None = None,
    selector: Selector | Ranking | None = None,
    mesh: Mesh | None = None,
    chunk: int | None = None,
    keep_models: bool = False,
    attacks: Sequence[Attack] = (),
    auditor: Callable[[Updates], PyTree] | None = None,
    splitfed_v2: Split | None = None,
    tuner: Tuner | None = None,
    protection: Protection | None = None,
    compressor: Compressor | None = None,
    all_malicious: bool = False,
) -> Federation:
    """Federated averaging (McMahan et al., 2017), with a server optimiser (Reddi et al., 2021).

    Args:
        trainer: What each client does, such as `local_sgd` or `scaffold`.
        aggregator: How updates are combined. Default: the weighted mean. If it is `rooted`, the
            last of the clients stands for the server, and holds its root rows.
        server_optimizer: Takes minus the combined update for a gradient. Default: SGD at rate 1.
            Statistics such as BatchNorm's go round it, and move by their combined update:
            under a robust rule, their median.
        selector: Who takes part. Default: everyone.
        mesh: The devices that share the clients. Default: all.
        chunk: How many clients a device trains at once. Default: 1 on a CPU, and 64 elsewhere.
        keep_models: Whether to report every client's trained model.
        attacks: What clients with a role do to their updates.
        auditor: Looks at each round's accepted updates, for the report.
        splitfed_v2: Makes it SplitFed V2: clients train their edge server's half in turn. Attacks
            and the rule then see only the clients' half.
        tuner: Lets each client choose its own learning rate before it trains.
        protection: What honest clients do for privacy before they compress.
        compressor: Compresses updates, with error feedback. Attackers see them as decoded, and
            what they forge is compressed in its turn.
        all_malicious: Whether every client with a role is malicious, or only those that forge.
    """
    if splitfed_v2 and isinstance(trainer, Scaffold):
        raise ValueError("splitfed_v2 does not combine with scaffold.")
    if (splitfed_v2 or isinstance(trainer, Scaffold)) and (compressor or protection):
        raise ValueError(
            "scaffold and splitfed_v2 send more than an update to compress or protect."
        )
    rule, select = aggregator or weighted_mean(), selector or everyone()
    server, devices = server_optimizer or optax.sgd(1.0), mesh or all_devices()
    at_once, ranking = chunk or chunk_for(devices), select if isinstance(select, Ranking) else None
    routine = Routine(tuner, trainer, ranking, protection or Protection(), compressor, keep_models)

    def uploaded(variables: Variables) -> np.ndarray | slice:
        return splitfed_v2.at_nodes(variables) if splitfed_v2 else slice(None)

    def exchange_of(variables: Variables) -> Exchange:
        wire = functools.partial(routine.transmit, weights=optax.tree.size(variables.params))
        return Exchange(rule, tuple(attacks), wire if compressor else None)

    def init(variables: Variables, clients: int | None = None) -> State:
        if clients is None and (compressor or tuner):
            raise ValueError("A compressor or a tuner keeps state for each client: pass clients=.")
        exchange, flat = exchange_of(variables), ravel_pytree(variables)[0]
        state = State(
            jnp.int32(0),
            variables,
            server.init(variables.params),
            *exchange.init(flat[uploaded(variables)]),
            trainer.init(variables, exchange) if isinstance(trainer, Scaffold) else None,
            compressor and jnp.zeros((clients, optax.tree.size(variables.params)), flat.dtype),
            tuner and jnp.ones(clients, flat.dtype),
            ranking and ranking.init(),
        )
        return replicate(state, devices)

    def work(shared: tuple, clients: Clients, slot: Slot) -> Outcome:
        start, step_size, controls, *kept = shared
        correction = controls and controls.shared - controls.own[slot.number]
        own = jax.tree.map(lambda each: each[slot.number], kept)
        return routine.run(start, clients, step_size, slot, (correction, *own))

    def train(
        state: State, clients: Clients, step_size: float | Array, slots: Slot, key: PRNGKeyArray
    ) -> tuple[Outcome, Array | None]:
        """Gives each slot's outcome and, in SplitFed V2, the change in the edge servers' half."""
        flat, unravel = ravel_pytree(state.variables)
        shared = step_size, state.controls, state.residuals, state.rates
        if not splitfed_v2:
            start = state.variables, flat
            return map_clients(devices, work, (start, *shared), clients, slots, at_once), None
        if isinstance(clients, Hosted):
            raise ValueError("splitfed_v2 visits the clients in turn, and cannot cross hosts.")
        visits, back = splitfed_v2.relay(
            lambda start, slot: work(((unravel(start), start), *shared), clients, Slot(*slot)),
            state.variables,
            slots,
            key,
        )
        return Outcome(*visits), back

    def server_step(state: State, vector: Array) -> State:
        params, statistics = state.variables
        change = ravel_pytree(state.variables)[1](vector)
        gradient = optax.tree.scale(-1, change.params)
        moves, optimizer = server.update(gradient, state.optimizer, params)
        variables = Variables(
            optax.apply_updates(params, moves), optax.tree.add(statistics, change.statistics)
        )
        return state._replace(variables=variables, optimizer=optimizer)

    @jax.jit
    def step(
        state: State,
        clients: Clients,
        key: PRNGKeyArray,
        step_size: float | Array = 1.0,
        roles: Int[Array, " clients"] | None = None,
    ) -> tuple[State, Report]:
        count, round_key = len(clients.sizes) - rule.rooted, client_key(key, state.round, -1)
        roles = jnp.full(len(clients.sizes), -1) if roles is None else roles
        exchange, sent = exchange_of(state.variables), uploaded(state.variables)
        if isinstance(select, Ranking):
            cohort = select.select(round_key, count, state.standings)
        else:
            cohort = select(round_key, count)
        cohort = jnp.append(cohort, count) if rule.rooted else cohort
        numbers, sizes = _deal(cohort, clients.sizes, devices.size)
        slots = Slot(
            numbers,
            sizes,
            jax.vmap(client_key, (None, None, 0))(key, state.round, numbers),
            roles[numbers] >= 0 if all_malicious else exchange.forging(roles[numbers]),
            (sizes > 0) & (numbers < count),
        )
        done, back = train(state, clients, step_size, slots, round_key)

        rows = (sizes > 0 if routine.protection.equal_weights else sizes).astype(done.vector.dtype)
        trained = Updates(done.vector[:, sent], rows, sizes > 0, numbers, round_key)
        vector, updates, rejected, (memory, plans) = exchange.run(
            trained, roles, (state.aggregator, state.attacks)
        )
        accepted, (flat, unravel) = updates.present, ravel_pytree(state.variables)
        if rule.withstands:
            watched = np.arange(len(flat))[sent] >= optax.tree.size(state.variables.params)
            vector = _with_medians(vector, updates, np.flatnonzero(watched))
        moved = server_step(state, vector if back is None else back.at[sent].set(vector))
        controls = state.controls and state.controls.renew(
            trained._replace(vectors=done.control), clients.sizes, roles, exchange
        )
        moved = moved._replace(aggregator=memory, attacks=plans, controls=controls)
        # A round that nobody completed must not move the model, not even by momentum.
        after = optax.tree.where(accepted.any() | routine.protection.always_steps, moved, state)

        report = Report(
            jnp.sum(done.loss * updates.rows, where=accepted) / updates.rows.sum(where=accepted),
            numbers,
            accepted,
            rejected,
            jax.vmap(unravel)(done.model) if keep_models else None,
            auditor and auditor(updates),
            optax.tree.norm(optax.tree.sub(after.variables.params, state.variables.params)),
            done.rate,
            done.accuracy,
        )
        places = jnp.where(slots.remote, numbers, len(clients.sizes))
        residuals, rates = jax.tree.map(
            lambda kept, new: kept.at[places].set(new, mode="drop"),
            (state.residuals, state.rates),
            (done.residual, done.rate),
        )
        standings = state.standings
        if ranking:
            doubted = rejected | strays(updates, vector) if rule.withstands else rejected
            standings = ranking.note(standings, places, done.accuracy, slots.malicious, doubted)
        kept = {"residuals": residuals, "rates": rates, "standings": standings}
        return after._replace(round=state.round + 1, **kept), report

    return Federation(init, step)


def _with_medians(vector: Array, updates: Updates, places: np.ndarray) -> Array:
    """Takes medians for statistics: a bound on length alone lets a variance go negative."""
    if not len(places):
        return vector
    return vector.at[places].set(median(updates.vectors[:, places], updates.present))


def _deal(cohort: Array, sizes: Array, devices: int) -> tuple[Array, Array]:
    """Deals clients to devices, largest first, so that loads are even and chunks are alike.

    Gives the client and the row count of each slot; a slot that is left over has no rows.
    """
    sizes = jnp.where(cohort >= 0, sizes[cohort], 0)
    order, spare = jnp.argsort(-sizes), -len(sizes) % devices
    # The turns are laid out on the host: JAX 0.11 can garble rows that it reverses in place.
    turns = np.arange(len(sizes) + spare).reshape(-1, devices)
    turns[1::2] = turns[1::2, ::-1].copy()

    def dealt(values: Array) -> Array:
        return jnp.pad(values[order], (0, spare))[turns.T.ravel()]

    return dealt(cohort.clip(min=0)), dealt(sizes)

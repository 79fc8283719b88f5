"""The smaller public functions, in groups. Run as a module, it times one group on a table."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.benchmarks import shapes
from experiments.benchmarks.probes import timed
from fedjax_guard import (
    attacks,
    compression,
    defenses,
    elm,
    federated,
    models,
    privacy,
    use_all_cores,
)
from fedjax_guard.rows import Rows

Calls = dict[str, Callable[[], Any]]

CLIENTS, UPDATES, UNITS = 10, 100, 256
_BATCH = 64
_PATIENCE_SECONDS = 0.2


def _machines(key: jax.Array, x: np.ndarray, y: np.ndarray, classes: int, _: bool) -> Calls:
    """The steps of `elm.fit`, and the other uses of its model."""
    model = elm.fit(key, x, y, classes, UNITS)
    layer, halves = model.layer, ((x[::2], y[::2]), (x[1::2], y[1::2]))
    uploads = [
        elm.summarize(layer, x, y, classes, row_mask=np.arange(len(y)) % CLIENTS == client)
        for client in range(CLIENTS)
    ]
    return {
        "elm.quantile_knots": partial(elm.quantile_knots, x),
        "elm.random_layer": partial(elm.random_layer, key, layer.knots, UNITS),
        "elm.summarize": partial(elm.summarize, layer, x, y, classes),
        "elm.merge": partial(elm.merge, *uploads),
        "elm.solve": partial(elm.solve, layer, model.statistics),
        "elm.solve_bounded": partial(elm.solve_bounded, layer, uploads, 2),
        "elm.update": partial(elm.update, model, x, y),
        "elm.probabilities": partial(elm.probabilities, model, x),
        "elm.leave_one_out": partial(elm.leave_one_out, model, x, y),
        "elm.mask_fitness": lambda: elm.mask_fitness(key, *halves, classes)(np.ones(x.shape[1])),
        "elm.hidden_features": partial(elm.hidden_features, layer, x),
    }


def _poisons(key: jax.Array, x: np.ndarray, y: np.ndarray, classes: int, _: bool) -> Calls:
    """The attacks on a client's rows."""
    rows = jax.device_put(Rows(x, x[:, :0], y, np.ones(len(y), bool)))  # type: ignore[arg-type]
    made: dict[str, Any] = {
        "sparse_noise": attacks.sparse_noise(),
        "label_flip": attacks.label_flip(classes),
        "targeted_flip": attacks.targeted_flip([1], 0),
        "backdoor": attacks.backdoor([1], 0, [0, 1]),
        "stealthy_backdoor": attacks.stealthy_backdoor([1], 0, [0, 1]),
    }
    return {
        f"attacks.{name}": partial(jax.jit(attack.poison_rows), key, rows)
        for name, attack in made.items()
    }


def _updates(key: jax.Array, x: np.ndarray, *_: object) -> Calls:
    """What a round does to updates. The table's cells stand in for them."""
    vectors, ones = jnp.asarray(x.reshape(UPDATES, -1)), jnp.ones(UPDATES)
    updates = defenses.Updates(vectors, ones, ones > 0, jnp.arange(UPDATES), key)
    size, roles = vectors.shape[1], np.where(np.arange(UPDATES) < UPDATES // 5, 0, -1)

    def rule(aggregator: defenses.Aggregator) -> Callable[[defenses.Updates], Any]:
        return lambda each: defenses.combine(aggregator, each, aggregator.init(each.vectors[0]))[0]

    def forged(attack: attacks.Attack, each: defenses.Updates) -> Any:
        states, mean = [attack.init(each.vectors[0])], rule(defenses.weighted_mean())
        return attacks.corrupt([attack], states, key, each, jnp.asarray(roles), mean)

    def of_each(function: Callable[..., Any]) -> Callable[[defenses.Updates], Any]:
        keys = jax.random.split(key, UPDATES)
        return lambda each: jax.lax.map(lambda pair: function(*pair), (keys, each.vectors))

    steps: dict[str, Callable[[defenses.Updates], Any]] = {
        "defenses.weighted_mean": rule(defenses.weighted_mean()),
        "defenses.guarded": rule(defenses.guarded()),
        "privacy.central_noise": rule(privacy.central_noise(1.0, 1.0, UPDATES)),
        "privacy.local_noise": of_each(privacy.local_noise(1.0, 1.0)),
    }
    for name in ("sign_flip", "gaussian", "nan", "alie", "ipm", "min_max"):
        steps[f"attacks.{name}"] = partial(forged, getattr(attacks, name)())
    for name in ("topk", "quantize", "topk_quantize"):
        steps[f"compression.{name}"] = of_each(getattr(compression, name)().compress)

    compressor = compression.topk_quantize()
    message = compression.Message(1, jax.device_get(compressor.compress(key, vectors[0])))
    encode = partial(compression.encode, compressor, size, message)
    return {name: partial(jax.jit(step), updates) for name, step in steps.items()} | {
        "compression.encode": encode,
        "compression.decode": partial(compression.decode, compressor, size, encode()),
    }


def _rounds(key: jax.Array, x: np.ndarray, y: np.ndarray, classes: int, unequal: bool) -> Calls:
    """One epoch of the default MLP at each client, by each kind of federation."""
    # Each unequal client has twice the rows of the one before.
    cuts = len(y) >> np.arange(CLIENTS - 1, 0, -1) if unequal else CLIENTS
    clients = federated.stack_clients(np.array_split(x, cuts), np.array_split(y, cuts))
    model, size = models.from_flax(models.MLP(classes)), len(y) // CLIENTS
    first, sgd = model.init(key, jnp.asarray(x[:2])), optax.sgd(0.1)
    trainer, fedavg = federated.local_sgd(model, sgd, _BATCH, 1), federated.fedavg
    private = partial(
        privacy.dp_sgd,
        model,
        sgd,
        sample_rate=_BATCH / size,
        steps=size // _BATCH,
        bound=1.0,
        noise_multiplier=1.0,
        expected_batch=_BATCH,
    )
    ranking = federated.by_score(model, 0.5, np.ones(CLIENTS), np.ones(CLIENTS))
    federations = {
        "federated.fedavg": fedavg(trainer),
        "federated.alone": federated.alone(trainer, CLIENTS),
        "federated.fedadam": fedavg(trainer, server_optimizer=federated.fedadam()),
        "federated.scaffold": fedavg(federated.scaffold(model, CLIENTS, _BATCH, 1)),
        "federated.Split": fedavg(trainer, splitfed_v2=federated.Split(1)),
        "federated.by_score": fedavg(trainer, selector=ranking),
        "federated.swarm_tuner": fedavg(trainer, tuner=federated.swarm_tuner(model, trainer)),
        "privacy.clipped_sum": fedavg(private(summed=privacy.clipped_sum)),
        "privacy.dense_clipped_sum": fedavg(private(summed=privacy.dense_clipped_sum)),
    }
    return {
        name: partial(federation.step, federation.init(first, CLIENTS), clients, key)
        for name, federation in federations.items()
    }


# Each group, and the shapes that can make a difference to it.
GROUPS: dict[str, tuple[Callable[..., Calls], tuple[str, ...]]] = {
    "machines": (_machines, shapes.LABELLED),
    "poisons": (_poisons, shapes.LABELLED),
    "updates": (_updates, shapes.SIZES),
    "rounds": (_rounds, tuple(shapes.SHAPES)),
}


def group(path: str, name: str, unequal: bool) -> dict[str, dict[str, float]]:
    """Times each of a group's functions, with nothing compiled before it."""
    if name == "rounds":
        use_all_cores()
    jax.config.update("jax_enable_compilation_cache", False)
    calls, figures = GROUPS[name][0](jax.random.key(0), *shapes.read(path), unequal), {}
    for function, call in calls.items():
        jax.clear_caches()
        figures[function] = timed(call, _PATIENCE_SECONDS)
    return figures


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn
from flax import nnx
from jax.sharding import Mesh

from fedjax_guard import federated
from fedjax_guard.federated.mesh import AXIS
from fedjax_guard.models import MLP, Variables, from_flax

SIZES, BATCH, EPOCHS, STEP = (21, 3, 0, 8, 13), 8, 2, 0.05
RANDOM = np.random.default_rng(0)
FEATURES = [RANDOM.normal(1, 2, (size, 4)).astype(np.float32) for size in SIZES]
LABELS = [RANDOM.integers(3, size=size) for size in SIZES]


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, rows, train, mask=None):
        self.sow("log", "inputs", rows)
        mask = None if mask is None else mask[:, None]
        rows = nn.BatchNorm(use_running_average=not train, momentum=0.5)(rows, mask=mask)
        return nn.Dense(3)(nn.Dropout(0.3, deterministic=not train)(rows))


class Stateful(nnx.Module):
    def __init__(self, rngs):
        self.norm = nnx.BatchNorm(4, momentum=0.5, rngs=rngs)
        self.drop, self.dense = nnx.Dropout(0.3, rngs=rngs), nnx.Linear(4, 3, rngs=rngs)

    def __call__(self, rows):
        return self.dense(self.drop(self.norm(rows)))


MODULES = {"mlp": lambda: MLP(3, (6,)), "linen": Normalised, "nnx": lambda: Stateful(nnx.Rngs(0))}
OPTIMIZERS = {
    "sgd": optax.sgd(1.0),
    "momentum": optax.sgd(1.0, momentum=0.9),
    "adam": optax.adam(0.3, eps=1e-3),
    "clipped": optax.chain(optax.clip_by_global_norm(0.5), optax.adamw(0.3, eps=1e-3)),
    "yogi": optax.yogi(0.1),
}
batch_rows = jax.jit(federated.batch_rows, static_argnums=2)


@functools.cache
def built(name):
    model = from_flax(MODULES[name]())
    return model, jax.jit(model.init)(jax.random.key(1), FEATURES[0])


@functools.cache
def engine(name="mlp", client="sgd", server="sgd", devices=2, **options):
    trainer = federated.local_sgd(built(name)[0], OPTIMIZERS[client], BATCH, EPOCHS)
    mesh = Mesh(np.array(jax.devices()[:devices]), (AXIS,))
    return federated.fedavg(trainer, server_optimizer=OPTIMIZERS[server], mesh=mesh, **options)


def run(federation, name="mlp", features=FEATURES):
    state, reports = federation.init(built(name)[1]), []
    for _ in range(2):
        state, report = step(federation, state, features)
        reports.append(jax.device_get(report))
    return state, reports


def step(federation, state, features):
    return federation.step(
        state, federated.stack_clients(features, LABELS), jax.random.key(2), STEP
    )


@functools.cache
def descent(name, client):
    @jax.jit
    def descend(variables, state, rows, labels, real, key):
        def loss(params):
            logits, seen = built(name)[0].train(variables._replace(params=params), rows, real, key)
            picked = jax.nn.log_softmax(logits)[jnp.arange(BATCH), labels]
            return -(picked * real).sum() / real.sum(), seen

        grad, seen = jax.grad(loss, has_aux=True)(variables.params)
        moves, state = OPTIMIZERS[client].update(grad, state, variables.params)
        params = jax.tree.map(lambda p, move: p + STEP * move, variables.params, moves)
        return Variables(params, seen), state

    return descend


def plain_loop(name="mlp", client="sgd", server="sgd", cohorts=((0, 1, 3, 4),) * 2):
    """FedAvg as it is written down: one client after another, one batch after another."""
    variables = built(name)[1]
    server_state = OPTIMIZERS[server].init(variables.params)
    for number, cohort in enumerate(cohorts):
        trained = []
        for who in cohort:
            key = federated.client_key(jax.random.key(2), number, who)
            local, state = variables, OPTIMIZERS[client].init(variables.params)
            for index in range(EPOCHS * -(-SIZES[who] // BATCH)):
                rows, real = jax.device_get(batch_rows(key, SIZES[who], BATCH, index))
                batch = FEATURES[who][rows], LABELS[who][rows], real, jax.random.fold_in(key, index)
                local, state = descent(name, client)(local, state, *batch)
            trained.append(local)
        average = functools.partial(np.average, axis=0, weights=[SIZES[who] for who in cohort])
        mean = jax.tree.map(lambda *each, f=average: f(np.stack(each)).astype("f"), *trained)
        gradient = jax.tree.map(np.subtract, variables.params, mean.params)
        moves, server_state = jax.jit(OPTIMIZERS[server].update)(gradient, server_state)
        variables = Variables(jax.tree.map(np.add, variables.params, moves), mean.statistics)
    return variables


def assert_close(found, expected):
    chex.assert_trees_all_close(*jax.device_get((found, expected)), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("devices", "chunk"), [(1, 1), (1, 64), (2, 2)])
def test_chunks_and_devices_change_nothing(devices, chunk):
    state, reports = run(engine(devices=devices, chunk=chunk))
    assert_close(state.variables, plain_loop())
    assert sorted(reports[0].clients[reports[0].accepted]) == [0, 1, 3, 4]
    assert not reports[0].rejected.any()
    assert np.isfinite(reports[0].loss)


@pytest.mark.parametrize(
    "setup",
    [("mlp", "adam", "momentum"), ("linen", "clipped", "yogi"), ("nnx", "momentum", "adam")],
)
def test_any_model_and_optimisers_match_the_plain_loop(setup):
    assert_close(run(engine(*setup), setup[0])[0].variables, plain_loop(*setup))


@pytest.mark.parametrize("name", ["linen", "nnx"])
def test_dropout_follows_the_key_and_batch_norm_watches(name):
    model, variables = built(name)
    train = jax.jit(lambda key: model.train(variables, FEATURES[0], np.ones(21, bool), key))
    (first, seen), (again, _), (other, _) = (train(jax.random.key(seed)) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    np.testing.assert_allclose(jax.tree.leaves(seen)[0], FEATURES[0].mean(0) / 2, atol=1e-5)
    predict = jax.jit(model.predict)
    whole, part = predict(variables, FEATURES[0]), predict(variables, FEATURES[0][:2])
    np.testing.assert_allclose(whole[:2], part, atol=1e-5)


@pytest.mark.parametrize("dtype", ["int32", "float16"])
def test_features_need_not_be_float32(dtype):
    variables = built("mlp")[1]
    federation, features = engine(), [rows.astype(dtype) for rows in FEATURES]
    _, report = jax.eval_shape(lambda: step(federation, federation.init(variables), features))
    assert report.loss.dtype == "float32"


def test_only_the_drawn_clients_train():
    state, reports = run(engine(selector=federated.uniform(0.6), keep_models=True))
    cohorts = [report.clients[report.accepted].tolist() for report in reports]
    assert all(len(set(cohort)) == len(cohort) in (2, 3) for cohort in cohorts)
    assert_close(state.variables, plain_loop(cohorts=cohorts))
    weights = np.take(SIZES, reports[1].clients) * reports[1].accepted
    mean = jax.tree.map(lambda leaf: np.average(leaf, 0, weights), reports[1].models)
    assert_close(state.variables, mean)


def test_an_update_that_is_not_finite_is_ignored_and_reported():
    broken = [FEATURES[0] * np.nan, *FEATURES[1:]]
    state, reports = run(engine("mlp", "adam", "momentum"), features=broken)
    assert_close(state.variables, plain_loop("mlp", "adam", "momentum", [(1, 3, 4)] * 2))
    assert reports[0].clients[reports[0].rejected].tolist() == [0]
    assert np.isfinite(reports[0].loss)


def test_a_round_with_nobody_moves_nothing_even_with_momentum():
    federation = engine("mlp", "adam", "momentum")
    before, _ = run(federation)
    after, report = step(federation, before, [rows * np.nan for rows in FEATURES])
    chex.assert_trees_all_equal(before[1:], after[1:])
    assert after.round == 3
    assert np.isnan(report.loss)


@pytest.mark.parametrize("size", [1, 8, 9, 21])
def test_an_epoch_counts_each_row_once(size):
    batches = -(-size // BATCH)
    for epoch in range(2):
        steps = range(epoch * batches, (epoch + 1) * batches)
        dealt = jax.device_get([batch_rows(jax.random.key(0), size, BATCH, i) for i in steps])
        assert sorted(np.concatenate([rows[real] for rows, real in dealt])) == list(range(size))


def test_refuses_labels_that_do_not_match_the_rows():
    with pytest.raises(ValueError, match="one label for each row"):
        federated.stack_clients(FEATURES, LABELS[::-1])

import chex
import jax
import numpy as np
import optax
import pytest

from fedjax_guard import federated
from fedjax_guard.models import InceptionTransformer, from_flax

MODEL = from_flax(InceptionTransformer(3, embedding=4, filters=2, heads=1, head_size=2))
LABELS = np.arange(96) % 3
ROWS = (4 * np.eye(3, 4)[LABELS] + np.random.default_rng(0).normal(size=(96, 4))).astype("f4")


@pytest.fixture(scope="module")
def variables():
    return jax.jit(MODEL.init)(jax.random.key(0), ROWS[:2])


def test_masked_rows_do_not_count_in_batch_norm(variables):
    mask, train = np.arange(8) < 5, jax.jit(MODEL.train)
    other = np.where(mask[:, None], ROWS[:8], 50 * ROWS[8:16])
    (logits, statistics), (same_logits, same), (_, unmasked) = (
        train(variables, rows, real, jax.random.key(1))
        for rows, real in [(ROWS[:8], mask), (other, mask), (other, mask | True)]
    )
    chex.assert_trees_all_close((logits[:5], statistics), (same_logits[:5], same), atol=1e-6)
    assert not np.allclose(jax.tree.leaves(same)[0], jax.tree.leaves(unmasked)[0])


def test_learns_and_averages_its_statistics_by_rows(variables):
    trainer = federated.local_sgd(MODEL, optax.adam(1.0), 16, 3)
    federation = federated.fedavg(trainer, keep_models=True)
    clients = federated.stack_clients(np.split(ROWS, [32]), np.split(LABELS, [32]))
    state = federation.init(variables)
    for _ in range(12):
        state, report = federation.step(state, clients, jax.random.key(1), 0.02)

    shared, own = jax.device_get((state.variables.statistics, report.models.statistics))
    shares = np.array([1 / 3, 2 / 3], np.float32)[np.asarray(report.clients)]
    averaged = jax.tree.map(lambda each: shares @ each, own)
    chex.assert_trees_all_close(shared, averaged, rtol=1e-4, atol=1e-5)
    assert not any(np.allclose(each[0], each[1]) for each in jax.tree.leaves(own))
    called = np.asarray(jax.jit(MODEL.predict)(state.variables, ROWS)).argmax(axis=1)
    assert np.mean(called == LABELS) > 0.9

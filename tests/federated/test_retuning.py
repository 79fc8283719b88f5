"""A trial sets the only weight to its rate, and a row's loss is least where that equals the row."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fedjax_guard import federated, swarm
from fedjax_guard.federated.clients import sum_over_rows
from fedjax_guard.federated.retuning import hold_back
from fedjax_guard.models import Model

LABELS = jnp.zeros(400, jnp.int32)


def predict(rate, rows):
    return jnp.array([[0.0, 1]]) * 10 * jnp.log(rate / rows) ** 2


def client(features, size):
    return federated.Clients(jnp.asarray(features, "f")[:, None], LABELS, *jnp.array([50, size]))


@pytest.fixture(scope="module")
def tune():
    model = Model(None, None, predict)
    tuner = federated.swarm_tuner(model, lambda *a: (a[3], 0), swarm.pso_gwo(8), steps=12)
    return jax.jit(lambda rows, last: tuner(None, *hold_back(rows), jax.random.key(0), 0.5, last))


def test_only_the_held_back_rows_decide(tune):
    best = np.where((np.arange(400) >= 320) & (np.arange(400) < 350), 0.2, 0.9)
    assert 0.5 * tune(client(best, 300), 1.0) == pytest.approx(0.2, rel=0.1)


def test_a_client_keeps_its_rate_if_it_has_nothing_to_go_by(tune):
    assert tune(client(np.full(400, 0.2), 9), 0.7) == pytest.approx(0.7)
    assert tune(client(np.full(400, np.nan), 300), 0.7) == pytest.approx(0.7)


def test_the_rate_stays_in_its_range(tune):
    assert tune(client(np.full(400, 50.0), 300), 1.0) == pytest.approx(2)


def test_a_sum_takes_each_of_a_clients_rows_once():
    total = jax.jit(lambda rows: sum_over_rows(rows, lambda features, _: features[:, 0]))
    for size in (0, 1, 128, 300):
        assert total(client(np.arange(400), size)) == sum(range(50, 50 + size))

"""A client's stages, with a trainer whose update is its client's first row times the step size."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fedjax_guard import attacks, compression, federated
from fedjax_guard.models import Variables

ROWS = np.random.default_rng(0).normal(size=(3, 1, 10)).astype("f")
FIRST = Variables({"w": np.zeros(8, "f")}, {"seen": np.zeros(2, "f")})
HONEST, LAST_FORGES = np.array([-1, -1, -1]), np.array([-1, -1, 0])


def trainer(variables, client, key, step_size):
    row = step_size * client.features[client.starts]
    params, statistics = variables
    return Variables({"w": params["w"] + row[:8]}, {"seen": statistics["seen"] + row[8:]}), row[0]


def top_two(vector):
    return np.where(np.abs(vector) >= np.sort(np.abs(vector))[-2], vector, 0)


@pytest.fixture(scope="module")
def federation():
    return federated.fedavg(
        trainer,
        protection=federated.Protection(update=lambda key, update: update / 2),
        compressor=compression.topk(0.25),
        attacks=[attacks.on_updates(lambda key, scene: scene.vectors + jnp.arange(10.0))],
        auditor=lambda updates: updates.vectors,
    )


def step(federation, state, step_size=1.0, roles=HONEST, rows=ROWS):
    clients = federated.stack_clients(list(rows), [np.zeros(1, int)] * 3)
    state, report = federation.step(state, clients, jax.random.key(0), step_size, roles)
    report = jax.device_get(report)
    slots = np.flatnonzero(report.accepted)
    return (
        state,
        dict(zip(report.clients[slots].tolist(), report.audit[slots], strict=True)),
        report,
    )


def test_what_is_not_sent_joins_the_next_update_at_its_step_size(federation):
    state, unsent = federation.init(FIRST, clients=3), np.zeros((3, 8))
    for step_size in (1.0, 1.0, 0.5, 0.25):
        before = np.asarray(state.variables.params["w"])
        state, sent, report = step(federation, state, step_size)
        owed = unsent + ROWS[:, 0, :8] / 2
        expected = np.array([top_two(each) for each in owed])
        unsent = owed - expected
        whole = step_size * np.hstack([expected, ROWS[:, 0, 8:] / 2])
        np.testing.assert_allclose([sent[client] for client in range(3)], whole, atol=1e-6)
        np.testing.assert_allclose(state.residuals, unsent, atol=1e-5)
        moved = np.linalg.norm(state.variables.params["w"] - before)
        assert report.moved == pytest.approx(moved)


def test_a_forger_skips_the_protection_but_not_the_wire(federation):
    _, sent, _ = step(federation, federation.init(FIRST, clients=3), roles=LAST_FORGES)
    forged = top_two(top_two(ROWS[2, 0, :8]) + np.arange(8))
    np.testing.assert_allclose(sent[2], [*forged, *(ROWS[2, 0, 8:] + [8, 9])], atol=1e-6)
    np.testing.assert_allclose(sent[0][:8], top_two(ROWS[0, 0, :8]) / 2, atol=1e-6)


def test_an_update_that_is_not_finite_is_rejected_and_leaves_the_residual_alone(federation):
    before, _, _ = step(federation, federation.init(FIRST, clients=3))
    broken = ROWS.copy()
    broken[1, 0, 3] = np.nan
    after, sent, _ = step(federation, before, rows=broken)
    assert sorted(sent) == [0, 2]
    np.testing.assert_array_equal(after.residuals[1], before.residuals[1])


def test_state_for_each_client_needs_their_number(federation):
    with pytest.raises(ValueError, match="pass clients="):
        federation.init(FIRST)

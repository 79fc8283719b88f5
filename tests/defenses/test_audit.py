import jax
import numpy as np
import pytest

from fedjax_guard.defenses import Updates, audit

CLIENTS = np.arange(10)
observe = jax.jit(audit.observe)


def charges(lie, rounds=range(6), alike=True, rows=1.0):
    """Lets clients 0 and 1 replace their updates in some of six rounds."""
    random, record = np.random.default_rng(0), audit.Audit(10, alike)
    for number in range(6):
        vectors = random.normal(0.8, 1, (10, 400)).astype("f")
        if number in rounds:
            vectors[:2] = lie(vectors[:2])
        sound, claims = np.isfinite(vectors).all(axis=1), np.where(CLIENTS < 2, rows, 1.0)
        signs = observe(Updates(vectors, claims, sound, CLIENTS, jax.random.key(number)))
        record.note(CLIENTS, sound, ~sound, signs, 1.0)
    assert not any(record.charges()[2:])
    return record.charges()[0]


@pytest.mark.parametrize(
    ("lie", "word"),
    [
        (lambda own: own * np.nan, "not finite"),
        (lambda own: own[0], "copies"),
        (lambda own: 5 * own, "as long"),
        (lambda own: -own, "against"),
    ],
)
def test_a_lie_that_is_kept_up_is_named_and_a_slip_is_not(lie, word):
    assert word in charges(lie, rounds=(1, 2, 4))
    assert charges(lie, rounds=(0, 1, 5)) is None


def test_an_update_too_short_to_measure_makes_nobody_look_like_a_copy():
    vectors = np.random.default_rng(0).normal(0.8, 1, (10, 400)).astype("f")
    vectors[:2] = [[1e-25], [0]]
    signs = observe(Updates(vectors, np.ones(10), CLIENTS >= 0, CLIENTS, jax.random.key(0)))
    units = vectors[2:] / np.linalg.norm(vectors[2:], axis=1, keepdims=True)
    assert np.allclose(signs.likeness[2:], (units @ units.T - np.eye(8)).max(axis=1), atol=1e-5)


def test_more_rows_explain_a_longer_update():
    assert charges(lambda own: 5 * own, rows=5.0) is None


def test_unlike_traffic_explains_low_agreement_unless_clients_are_alike():
    assert charges(lambda own: -own, alike=False) is None
    assert "against" in charges(lambda own: own - 0.6)


def test_nobody_is_blamed_when_training_diverges_everywhere():
    record, failed = audit.Audit(10, True), CLIENTS >= 0
    for _ in range(5):
        record.note(CLIENTS, ~failed, failed, audit.Signs(*np.ones((4, 10))), 1.0)
    assert not any(record.charges())

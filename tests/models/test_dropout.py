import jax
import numpy as np
import pytest

from fedjax_guard.models.dropout import Dropout

ONES = np.ones((200, 100), np.float32)


def test_drops_its_share_afresh_for_each_key_and_keeps_the_mean():
    drop = jax.jit(lambda key: Dropout(0.25).apply({}, ONES, True, rngs={"dropout": key}))
    first, second = (np.asarray(drop(jax.random.key(seed))) for seed in (0, 1))
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.25**2, abs=0.01)


def test_drops_nothing_outside_training():
    np.testing.assert_array_equal(Dropout(0.25).apply({}, ONES, False), ONES)

import jax
import numpy as np
import pytest

from fedjax_guard.attacks import sparse_noise
from fedjax_guard.rows import Rows


def test_hits_its_share_of_number_cells_at_its_scale():
    rows = Rows(
        np.ones((1000, 50), "f"), np.ones((1000, 2), "f"), np.arange(1000), np.ones(1000, bool)
    )
    poisoned = jax.device_get(jax.jit(sparse_noise(0.1, 3.0).poison_rows)(jax.random.key(0), rows))
    noise = poisoned.numbers - 1
    assert (noise != 0).mean() == pytest.approx(0.1, abs=0.005)
    assert noise[noise != 0].std() == pytest.approx(3, rel=0.05)
    np.testing.assert_array_equal(poisoned.indicators, rows.indicators)
    np.testing.assert_array_equal(poisoned.labels, rows.labels)

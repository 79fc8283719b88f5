import jax
import numpy as np
import pytest

from fedjax_guard.defenses import peers


@pytest.mark.parametrize(("clients", "marked"), [(5, [[1, 2]]), (2, [])])
def test_noise_in_one_column_shows_only_against_enough_peers(clients, marked):
    random = np.random.default_rng(0)
    tables = random.normal(size=(clients, 2000, 4))
    tables[1, :200, 2] += random.normal(0, 5, 200)
    tables[0, :200, 1] += 9  # one long tail is traffic
    tables[:, :200, 3] *= 9  # so is what every client has
    tables[0, 1800:] *= 9  # padding
    reports = jax.jit(jax.vmap(peers.tails, (0, None)))(tables, np.arange(2000) < 1800)
    assert np.argwhere(peers.odd_columns(reports)).tolist() == marked

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from fedjax_guard.shuffle import shuffled


@jax.jit
def draws(size):
    seeds = jnp.arange(3000, dtype=jnp.uint32)
    return jax.vmap(lambda seed: shuffled(jnp.arange(101) % size, size, seed))(seeds)


@pytest.mark.parametrize("size", [1, 2, 3, 64, 101])
def test_is_a_permutation(size):
    assert (np.sort(np.asarray(draws(size))[:, :size]) == np.arange(size)).all()


@pytest.mark.parametrize("size", [2, 3, 10])
def test_neighbours_land_on_every_pair_of_places_equally_often(size):
    first, second = np.asarray(draws(size))[:, :2].T
    counts = np.bincount(first * size + second, minlength=size**2).reshape(size, size)
    assert stats.chisquare(counts[~np.eye(size, dtype=bool)]).pvalue > 1e-3

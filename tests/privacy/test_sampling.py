import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fedjax_guard.federated import Clients
from fedjax_guard.privacy.sgd import _over_sample

ROWS, START = 9000, 7


@jax.jit
def visits(size, rate):
    """Gives how often each row is in the batch, and how many blocks that takes."""

    def add(sums, rows, real, key):
        return sums[0].at[rows].add(real.astype(int)), sums[1] + 1

    client = Clients(features=None, labels=None, starts=START, sizes=size)
    return _over_sample(add, (jnp.zeros(ROWS, int), 0), client, rate, jax.random.key(3))


@pytest.mark.parametrize("size", [0, 100, 2048, 4096, 8500])
@pytest.mark.parametrize("rate", [0.004, 0.3, 1.0])
def test_each_drawn_row_is_seen_once_in_the_fewest_blocks(size, rate):
    keys = [jax.random.split(jax.random.fold_in(jax.random.key(3), n))[0] for n in range(5)]
    coins = np.concatenate([jax.random.bits(key, (2048,), np.uint32) for key in keys])
    drawn = coins[:size] // 256 < np.floor(np.float32(rate) * 2**24)
    seen, blocks = visits(size, rate)
    np.testing.assert_array_equal(seen, np.pad(drawn, (START, ROWS - START - size)))
    assert blocks == -(-drawn.sum() // 64)

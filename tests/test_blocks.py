import jax.numpy as jnp
import numpy as np
import pytest

from fedjax_guard.blocks import sweep


@pytest.mark.parametrize(("rows", "cells"), [(1, 1), (3, 1), (12, 12), (13, 12), (13, 36), (7, 99)])
def test_each_row_is_counted_and_rewritten_once(rows, cells):
    matrix = np.arange(1, 3 * rows + 1, dtype=np.float32).reshape(rows, 3)
    changed, total = sweep(
        lambda block, old: (2 * old + block, block.T @ block),
        jnp.asarray(matrix),
        jnp.ones((rows, 3)),
        cells=cells,
    )
    np.testing.assert_array_equal(changed, matrix + 2)
    np.testing.assert_array_equal(total, matrix.T @ matrix)


def test_until_ends_the_pass_early():
    ones = jnp.ones((100, 1))
    _, total = sweep(lambda block, _: ((), block.sum()), ones, cells=10, until=lambda t: t > 25)
    assert total == 30

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

from fedjax_guard import rpca

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(300, 3)) @ RANDOM.normal(size=(3, 60))
MATRIX = (MATRIX + 8 * (RANDOM.random(MATRIX.shape) < 0.04)).astype(np.float32)


def test_rows_spread_over_devices_give_the_single_solve():
    real, rows = np.arange(300) < 260, PartitionSpec("rows")
    sharded = jax.shard_map(
        lambda part, mask: rpca.momentum_ialm(part, row_mask=mask, axis_name="rows"),
        mesh=Mesh(np.array(jax.devices()), ("rows",)),
        in_specs=rows,
        out_specs=rpca.Decomposition(rows, rows, PartitionSpec()),
        check_vma=False,
    )
    found, single = jax.jit(sharded)(MATRIX, real), rpca.momentum_ialm(MATRIX, row_mask=real)
    np.testing.assert_allclose(found.low_rank, single.low_rank, atol=2e-3)
    np.testing.assert_allclose(found.sparse, single.sparse, atol=2e-3)
    assert int(found.info.iterations) == int(single.info.iterations)


def test_history_holds_the_residual_after_each_iteration():
    info = jax.device_get(rpca.ialm(MATRIX).info)
    assert np.isfinite(info.history).tolist() == [i < info.iterations for i in range(100)]
    for steps in (2, 5, int(info.iterations)):
        low_rank, sparse, _ = jax.device_get(rpca.ialm(MATRIX, max_iter=steps))
        residual = np.linalg.norm(MATRIX - low_rank - sparse) / np.linalg.norm(MATRIX)
        assert info.history[steps - 1] == pytest.approx(residual, rel=0.02)

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fedjax_guard import rpca

TALL = (120, 30)


def planted(shape=TALL, rank=2, seed=0):
    random = np.random.default_rng(seed)
    low_rank = random.normal(size=(shape[0], rank)) @ random.normal(size=(rank, shape[1]))
    return low_rank, low_rank + (random.random(shape) < 0.05) * random.normal(0, 5, shape)


def paper(matrix, beta, tol, observed=True):
    """The published steps, with a full SVD in float64. Missing cells free S, and slow μ down."""
    matrix = matrix * observed
    lam = observed / np.sqrt(np.mean(observed) * max(matrix.shape))
    mu, rho = 1.25 / np.linalg.norm(matrix, 2), 1.1 + 0.4 * np.mean(observed) ** 16
    low_rank = previous = dual = np.zeros_like(matrix)
    for iteration in range(1, 101):
        misfit = matrix - low_rank - beta * (low_rank - previous) + dual / mu
        sparse = np.sign(misfit) * np.maximum(np.abs(misfit) - lam / mu, 0)
        u, s, vt = np.linalg.svd(matrix - sparse + dual / mu, full_matrices=False)
        previous, low_rank = low_rank, (u * np.maximum(s - 1 / mu, 0)) @ vt
        gap = matrix - low_rank - sparse
        dual, mu = dual + mu * gap, min(rho * mu, 1e10)
        if np.linalg.norm(gap * observed) < tol * np.linalg.norm(matrix):
            return low_rank, sparse, iteration
    raise AssertionError("the reference did not converge")


def error(found, expected):
    return np.linalg.norm(np.asarray(found, float) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("shape", "beta", "dtype"),
    [
        (TALL, 0, "float32"),
        (TALL, 0.5, "float32"),
        (TALL, 0.9, "float32"),
        ((60, 60), 0, "float64"),
        ((30, 120), 0.5, "float64"),
        ((11_001, 50), 0.5, "float32"),  # two blocks that overlap
    ],
)
def test_follows_the_papers_steps(shape, beta, dtype):
    matrix = planted(shape)[1] + np.random.default_rng(1).normal(0, 0.05, shape)
    tol, allowed = (1e-4, 2e-3) if dtype == "float32" else (1e-7, 1e-6)
    low_rank, sparse, iterations = paper(matrix, beta, tol)
    with jax.enable_x64(dtype == "float64"):
        given = matrix.astype(dtype)
        found = jax.device_get(rpca.momentum_ialm(given, beta=beta) if beta else rpca.ialm(given))
    assert found.low_rank.dtype == found.sparse.dtype == dtype
    assert error(found.low_rank, low_rank) < allowed
    assert error(found.sparse, sparse) < allowed
    assert found.info.converged
    assert abs(found.info.iterations - iterations) <= 1


def test_passes_candes_recovery_in_float32():
    random = np.random.default_rng(0)
    left, right = random.normal(0, 500**-0.5, (2, 500, 25))
    errors = (random.random((500, 500)) < 0.05) * random.choice([-1, 1], (500, 500))
    found = rpca.ialm((left @ right.T + errors).astype(np.float32), tol=1e-6)
    assert found.info.converged
    assert found.info.rank == 25
    assert error(found.low_rank, left @ right.T) < 1e-5


def test_fills_missing_cells_whatever_they_hold():
    truth, matrix = planted()
    observed = np.random.default_rng(2).random(TALL) > 0.1
    found = rpca.ialm(np.where(observed, matrix, np.nan), observed=observed)
    other = rpca.ialm(np.where(observed, matrix, 1e30), observed=observed)
    assert found.info.converged
    assert error(found.low_rank, paper(matrix, 0, 1e-4, observed)[0]) < 2e-3
    assert error(found.low_rank, truth) < 0.05
    assert np.median(np.abs(found.low_rank - truth)[~observed]) < 0.01
    assert not np.asarray(found.sparse)[~observed].any()
    np.testing.assert_array_equal(found.low_rank, other.low_rank)


def test_padded_clients_under_jit_and_vmap_match_the_paper():
    sizes = np.array([120, 70, 20, 0])
    real = np.arange(120) < sizes[:, None]
    stacked = np.stack([planted(seed=seed)[1] for seed in range(4)])
    solve = jax.jit(jax.vmap(lambda matrix, mask: rpca.ialm(matrix, row_mask=mask)))
    found = jax.device_get(solve(np.where(real[..., None], stacked, np.nan), real))
    for client, size in enumerate(sizes[:3]):
        assert (
            error(found.low_rank[client, :size], paper(stacked[client, :size], 0, 1e-4)[0]) < 2e-3
        )
    assert found.info.converged.all()
    assert not found.low_rank[~real].any()
    assert not found.sparse[~real].any()


@pytest.mark.parametrize("solve", [rpca.ialm, rpca.momentum_ialm])
class TestHardMatrices:
    @pytest.mark.parametrize(
        ("matrix", "rank"),
        [
            (np.zeros(TALL), 0),
            (np.full(TALL, -3.0), 1),
            (np.outer(np.linspace(1, 2, 120), np.linspace(1, 2, 30)), 1),
        ],
        ids=["zero", "constant", "rank one"],
    )
    def test_degenerate_ones_are_all_low_rank(self, solve, matrix, rank):
        found = solve(matrix)
        assert found.info.converged
        assert found.info.rank == rank
        np.testing.assert_allclose(found.low_rank, matrix, atol=0.01)

    @pytest.mark.parametrize("scale", [1e-25, 1e-12, 1e18, 1e36])
    def test_units_do_not_matter(self, solve, scale):
        matrix = planted()[1]
        found = solve(matrix * scale)
        assert found.info.converged
        assert error(found.low_rank, np.asarray(solve(matrix).low_rank, float) * scale) < 2e-3

    @pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
    def test_what_is_not_finite_never_converges(self, solve, value):
        matrix = planted()[1]
        matrix[5, 7] = value
        found = solve(matrix)
        assert not found.info.converged
        assert np.isnan(found.low_rank).all()


def test_running_out_of_iterations_is_reported():
    matrix = planted()[1]
    low_rank, sparse, info = rpca.ialm(matrix, max_iter=3)
    assert info.iterations == 3
    assert not info.converged
    assert info.residual == pytest.approx(error(low_rank + sparse, matrix), rel=1e-3)


def test_a_tolerance_below_rounding_is_not_claimed():
    assert not rpca.ialm(planted()[1], tol=1e-12).info.converged


def test_needs_no_implicit_promotion():
    matrix = jax.ShapeDtypeStruct((11_001, 50), jnp.float32)
    masks = {"observed": np.ones(matrix.shape, bool), "row_mask": np.ones(11_001, bool)}
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        found = jax.eval_shape(lambda cells: rpca.momentum_ialm(cells, **masks), matrix)
    assert (found.low_rank.shape, found.low_rank.dtype) == (matrix.shape, matrix.dtype)


@pytest.mark.parametrize("option", [{"lam": 0}, {"tol": -1.0}, {"max_iter": 0}, {"beta": 1.0}])
def test_refuses_options_out_of_range(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        rpca.momentum_ialm(np.ones(TALL), **option)


@pytest.mark.parametrize("matrix", [np.ones(3), np.ones((0, 3)), np.ones((3, 3), complex)])
def test_refuses_what_is_no_real_matrix(matrix):
    with pytest.raises(ValueError, match="real matrix"):
        rpca.ialm(matrix)


def test_importing_loads_no_reader_and_no_flax(python):
    done = python("-c", "import sys, fedjax_guard.rpca; print(*sys.modules)")
    loaded = set(done.stdout.split())
    assert "fedjax_guard.rpca" in loaded
    assert not loaded & {"pyarrow", "flax", "matplotlib", "rich"}

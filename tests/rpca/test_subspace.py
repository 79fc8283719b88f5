import numpy as np
import pytest

from fedjax_guard import rpca

RANDOM = np.random.default_rng(0)
CLEAN = (RANDOM.normal(size=(600, 3)) @ RANDOM.normal(size=(3, 60))).astype(np.float32)
NOISY = CLEAN + np.float32(8) * RANDOM.choice([-1, 0, 1], CLEAN.shape, p=[0.02, 0.96, 0.02])
FITTED, NEW = np.split(NOISY.astype(np.float32), 2)


def error(found, truth):
    return np.linalg.norm(np.asarray(found) - truth) / np.linalg.norm(truth)


@pytest.fixture(scope="module")
def subspace():
    return rpca.fit_subspace(rpca.ialm(FITTED).low_rank)


def test_fitted_rows_come_back_near_their_low_rank_part():
    rough = FITTED + np.random.default_rng(1).normal(0, 0.3, FITTED.shape).astype(np.float32)
    low_rank = np.asarray(rpca.ialm(rough).low_rank)
    assert error(rpca.project(rpca.fit_subspace(low_rank), rough).low_rank, low_rank) < 0.05


def test_new_rows_are_recovered(subspace):
    low_rank, sparse = rpca.project(subspace, NEW)
    assert error(low_rank, CLEAN[300:]) < 0.01
    np.testing.assert_allclose(low_rank + sparse, NEW, atol=1e-5)


def test_missing_cells_are_filled_in(subspace):
    observed = np.random.default_rng(1).random(NEW.shape) > 0.1
    found = rpca.project(subspace, np.where(observed, NEW, np.nan), observed=observed)
    assert error(found.low_rank, CLEAN[300:]) < 0.02
    assert not np.asarray(found.sparse)[~observed].any()


def test_a_nan_row_disturbs_no_other(subspace):
    rows = NEW.copy()
    rows[0, 5] = np.nan
    found = np.asarray(rpca.project(subspace, rows).low_rank)
    assert np.isnan(found[0]).all()
    np.testing.assert_array_equal(found[1:], rpca.project(subspace, NEW).low_rank[1:])


@pytest.mark.parametrize("rows", [300, 40], ids=["tall", "wide"])
def test_the_subspace_is_the_svd_of_the_real_rows(rows):
    real = np.arange(rows) < rows - 5
    found = rpca.fit_subspace(np.where(real[:, None], CLEAN[:rows], np.nan), row_mask=real)
    values = np.linalg.svd(CLEAN[: rows - 5].astype(float), compute_uv=False)
    np.testing.assert_allclose(found.values[:3], values[:3], rtol=1e-4)
    assert float(found.lam) == pytest.approx(max(rows - 5, 60) ** -0.5)
    assert error(rpca.project(found, NEW).low_rank, CLEAN[300:]) < 0.01


def test_directions_without_a_value_can_be_left_out(subspace):
    assert not subspace.values[10:].any()
    few = subspace._replace(values=subspace.values[:10], vectors=subspace.vectors[:, :10])
    found, expected = (rpca.project(each, NEW).low_rank for each in (few, subspace))
    np.testing.assert_allclose(found, expected, atol=1e-3)

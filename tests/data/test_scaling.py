import numpy as np
import pytest
from scipy import special, stats

from fedjax_guard.data import scaling

each_scaler = pytest.mark.parametrize("fit", [scaling.quantile, scaling.zscore, scaling.minmax])


def clients(sizes=(900, 1400, 700, 1000, 1100)):
    random = np.random.default_rng(0)
    return [(random.lognormal(size=(size, 3)) * [1e-6, 1, 1e20]).astype("f") for size in sizes]


def test_linear_scalers_match_the_pooled_rows():
    tables = [table * (1 + number) for number, table in enumerate(clients())]
    tables[0][:, 1] = tables[1][::3, 0] = np.nan
    pooled = np.concatenate(tables).astype(float)
    low, high = np.nanmin(pooled, axis=0), np.nanmax(pooled, axis=0)
    standard = (pooled - np.nanmean(pooled, axis=0)) / np.nanstd(pooled, axis=0)
    np.testing.assert_allclose(scaling.zscore(tables, False)(pooled), standard, atol=1e-5)
    np.testing.assert_allclose(
        scaling.minmax(tables, False)(pooled), (pooled - low) / (high - low), atol=1e-6
    )


@pytest.mark.parametrize(("guarded", "allowed"), [(False, 0.004), (True, 0.015)])
def test_quantile_matches_the_pooled_ranks(guarded, allowed):
    pooled = np.concatenate(clients())
    ranks = (stats.rankdata(pooled, axis=0) - 0.5) / len(pooled)
    scaled = scaling.quantile(clients(), guarded)(pooled)
    np.testing.assert_allclose(special.ndtr(scaled), ranks, atol=allowed)


def test_ties_share_their_middle_rank():
    table = np.repeat([0, 1, 9], [700, 200, 100]).astype("f")[:, None]
    scaled = scaling.quantile([table] * 3)(np.array([[0], [1], [9], [1e9]]))
    np.testing.assert_allclose(special.ndtr(scaled[:, 0]), [0.35, 0.8, 0.95, 0.95], atol=0.003)


@each_scaler
@pytest.mark.parametrize("lie", [1e35, -1e35, np.inf, np.nan])
def test_one_liar_cannot_bend_it(fit, lie):
    honest = clients((1000,) * 9)
    liar = np.full((50_000, 3), lie, "f") * np.linspace(0, 1, 50_000, dtype="f")[:, None].clip(0.1)
    expected, found = fit(honest)(honest[0]), fit([*honest, liar])(honest[0])
    np.testing.assert_allclose(found.std(axis=0), expected.std(axis=0), rtol=0.5)
    assert np.abs(found - expected).mean() < 0.2


@each_scaler
@pytest.mark.parametrize("sizes", [(1,), (1, 1, 1), (5, 2, 9)])
def test_constant_and_empty_columns_stay_finite_and_missing_stays_missing(fit, sizes):
    scaler = fit([np.tile(np.array([0, 7e12, np.nan], "f"), (size, 1)) for size in sizes])
    scaled = scaler(np.array([[0, 7e12, 1], [3e38, -3e38, 0], [np.nan] * 3], "f"))
    assert np.isfinite(scaled[:2]).all()
    assert np.isnan(scaled[2]).all()
    np.testing.assert_allclose(scaled[0, :2], 0, atol=1e-6)


@each_scaler
def test_a_value_that_only_one_client_has_stays_distinct(fit):
    tables = [np.zeros((100, 1), "f") for _ in range(5)]
    tables[0][:50] = 1
    usual, rare = fit(tables)(np.array([[0.0], [1.0]]))
    assert rare - usual > 0.5

import numpy as np

from fedjax_guard.defenses import marks
from fedjax_guard.defenses.cell_model import CellModel

COVARIANCE = np.full((4, 4), 0.95) + 0.05 * np.eye(4)
MODEL = CellModel(
    np.zeros(4), np.ones(4), COVARIANCE, np.linalg.inv(COVARIANCE), np.full((2, 4), np.nan)
)


def rows(*shape):
    return np.random.default_rng(shape).multivariate_normal(np.zeros(4), COVARIANCE, shape)


def test_a_quarter_of_the_clients_cannot_hide_their_trigger():
    samples, new = rows(8, 500), rows(3000)
    samples[:2, ::2, 1] = 9
    limits = marks.fit_limits(MODEL, samples, np.ones((8, 500), bool))
    assert not marks.mark(MODEL, limits, new).tampered.any()
    new[:, 1] = 9
    assert marks.mark(MODEL, limits, new).tampered.all()


def test_many_small_clients_mark_no_more_than_a_few_large_ones():
    samples, real = rows(4, 500), np.ones((4, 500), bool)
    samples[:, ::100, 2] += 8
    limits = marks.fit_limits(MODEL, samples.reshape(100, 20, 4), real.reshape(100, 20))
    assert not marks.mark(MODEL, limits, samples[0]).tampered.any()


def test_a_column_that_is_wild_at_every_client_gets_a_wider_limit():
    samples, real = rows(4, 500), np.arange(500) < np.array([[500], [400], [400], [400]])
    samples[:, ::50, 2] += 8
    samples[~real] = 1e3 * np.eye(4)[0]
    limits = marks.fit_limits(MODEL, samples, real)
    assert limits[2] > 2 * limits[0]
    assert not marks.mark(MODEL, limits, samples[0]).tampered.any()


def test_oddness_is_the_distance_of_rows_with_an_odd_cell():
    odd, model = np.array([0.0, 4, 0, 1]), MODEL._replace(spread=np.arange(1.0, 5))
    found = marks.mark(model, np.inf, np.array([[2.0] * 4, odd]) * model.spread)
    np.testing.assert_allclose(found.oddness, [0, odd @ MODEL.precision @ odd])

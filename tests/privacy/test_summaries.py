import numpy as np
import pytest

from fedjax_guard.privacy import summaries

RANDOM = np.random.default_rng(0)
NUMBERS = np.column_stack(
    [RANDOM.normal(-5, 2, 5000), RANDOM.lognormal(20, 5, 5000), RANDOM.poisson(0.7, 5000)]
).astype(np.float32)
NUMBERS[::10, 0] = np.nan


class Recorder:
    """Adds no noise, and keeps the scale and the shape of each draw."""

    def __init__(self):
        self.draws = []

    def normal(self, mean, scale, shape):
        self.draws.append(scale)
        return np.zeros(shape)


def test_quantiles_are_found_at_any_scale():
    found = summaries.quantiles(np.random.default_rng(1), NUMBERS, None, 5.0)
    for column, guesses in zip(NUMBERS.T[:2], found.T, strict=False):
        column = np.sort(column[~np.isnan(column)])
        ranks = np.searchsorted(column, guesses) / len(column)
        assert np.abs(ranks - (np.arange(256) + 0.5) / 256).max() < 0.06
    assert np.mean(found[:, 2] == 0) == pytest.approx(np.exp(-0.7), abs=0.05)


def test_each_pass_draws_its_noise_and_noise_alone_gives_usable_quantiles():
    summaries.quantiles(recorder := Recorder(), NUMBERS, None, 7.0)
    assert recorder.draws == [7.0] * summaries.PASSES
    found = summaries.quantiles(np.random.default_rng(1), NUMBERS[:3], None, 1e4)
    assert np.isfinite(found).all()
    assert (found[1:] >= found[:-1]).all()


@pytest.mark.parametrize("rows", [1, 400])
def test_one_unit_moves_the_histograms_by_at_most_one(rows):
    owners = None if rows == 1 else np.arange(5000) // rows
    edges = [np.linspace(-2e9, 2e9, 31)] * 3
    with_it = summaries._histograms(NUMBERS[1:], edges, None if rows == 1 else owners[:-1])
    rest = None if rows == 1 else owners[rows:-1]
    without = summaries._histograms(NUMBERS[1 + rows :], edges, rest)
    assert 0.9 < np.linalg.norm(with_it - without) <= 1 + 1e-9


def test_a_name_that_one_unit_holds_is_withheld():
    codes = np.array([0] * 300 + [1] * 200 + [2] + [-1] * 200)
    for seed in range(200):
        (found,) = summaries.common_names(np.random.default_rng(seed), [codes], None, 10.0, 1e-6)
        assert found.tolist() == [0, 1]
    owners = np.where(codes == 1, 0, np.arange(len(codes)))
    (found,) = summaries.common_names(np.random.default_rng(0), [codes], owners, 10.0, 1e-6)
    assert found.tolist() == [0]

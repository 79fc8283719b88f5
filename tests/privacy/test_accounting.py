import numpy as np
import pytest
from scipy import optimize, stats

from fedjax_guard.privacy.accounting import Accountant, Mechanism


def independent_epsilon(mechanisms, delta):
    """Convolves each mechanism's privacy loss, when a unit is removed, on a fine grid."""
    size, width = 2**18, 2e-4
    spectrum = np.ones(size // 2 + 1, complex)
    for _, noise, rate, count in mechanisms:
        x = np.linspace(-9 * noise, 9 * noise + 1, 200_001)
        without = stats.norm.pdf(x, 0, noise)
        with_it = (1 - rate) * without + rate * stats.norm.pdf(x, 1, noise)
        places = np.round(np.log(with_it / without) / width).astype(int) % size
        spectrum *= np.fft.rfft(np.bincount(places, with_it / with_it.sum(), size)) ** count
    mass, losses = np.fft.irfft(spectrum)[: size // 2], width * np.arange(size // 2)
    return optimize.brentq(lambda e: mass @ (1 - np.exp(e - losses)).clip(0) - delta, 0, 20)


@pytest.mark.parametrize(("epsilon", "rate"), [(1, 0.1), (3, 1.0), (8, 0.05)])
def test_the_noise_spends_the_budget_by_an_independent_accountant(epsilon, rate):
    before = (Mechanism("scaler", 30 / epsilon, count=5),)
    accountant = Accountant(epsilon, 1e-5, 40, before)
    step = accountant.calibrate(Mechanism("gradients", 0, rate, count=2))
    spent = accountant.by_round([step])
    assert 0.995 * epsilon < spent[-1] <= epsilon
    assert spent == sorted(set(spent))
    for rounds in (1, 40):
        expected = independent_epsilon([*before, step._replace(count=2 * rounds)], 1e-5)
        assert spent[rounds - 1] == pytest.approx(expected, rel=0.005)


def test_a_long_run_is_never_said_to_have_spent_less_than_it_has():
    step = [Mechanism("updates", 20)]
    spent = Accountant(5, 1e-5, 601).by_round(step)
    assert len(spent) == 601
    assert all(spent[n - 1] >= 0.999 * Accountant(5, 1e-5, n).spent(step) for n in (1, 300, 601))


def test_a_budget_that_is_already_spent_is_refused():
    with pytest.raises(ValueError, match="no noise multiplier"):
        Accountant(1, 1e-5, 1, (Mechanism("scaler", 2),)).calibrate(Mechanism("updates", 0))

"""What Gaussian mechanisms spend, by dp-accounting's privacy loss distributions.

Neighbouring data differ by one unit that is added or removed.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

LEAST_NOISE, MOST_NOISE = 0.2, 1e4
_MOST_POINTS = 256
_MOST_EPSILON = 1e6  # the solver overflows far beyond it


class Mechanism(NamedTuple):
    """Noise on a sum that one unit changes by at most 1.

    Attributes:
        name: What it releases.
        noise_multiplier: The noise's standard deviation.
        sample_rate: The chance, kept secret, that a unit is in the sum.
        count: How often it runs.
    """

    name: str
    noise_multiplier: float
    sample_rate: float = 1.0
    count: int = 1  # type: ignore[assignment]


class Accountant(NamedTuple):
    """A budget, and a run that spends it.

    Attributes:
        epsilon: The most that may be spent.
        delta: The δ at which ε is taken.
        rounds: How many rounds there are.
        before: The mechanisms that run before them.

    Example:
        >>> accountant = Accountant(epsilon=1.0, delta=1e-5, rounds=100)
        >>> step = accountant.calibrate(Mechanism("gradients", 0, sample_rate=0.1))
        >>> round(step.noise_multiplier, 1), round(accountant.spent([step]), 2)
        (3.9, 1.0)
    """

    epsilon: float
    delta: float
    rounds: int
    before: tuple[Mechanism, ...] = ()

    def spent(self, each_round: Sequence[Mechanism]) -> float:
        """Gives the ε of the whole run."""
        return self._compose(self.before, each_round, self.rounds).get_epsilon_for_delta(self.delta)

    def by_round(self, each_round: Sequence[Mechanism]) -> list[float]:
        """Gives the ε after each round. Past 256 rounds, neighbours share the last one's."""
        stride, total = -(-self.rounds // _MOST_POINTS), self.spent(each_round)
        so_far = self._compose(self.before, each_round, 0)
        more = self._compose((), each_round, stride)
        spent: list[float] = []
        while len(spent) + stride < self.rounds:
            so_far = so_far.compose(more)
            spent += [min(so_far.get_epsilon_for_delta(self.delta), total)] * stride
        return spent + [total] * (self.rounds - len(spent))

    def calibrate(self, mechanism: Mechanism, *beside: Mechanism) -> Mechanism:
        """Gives a round's mechanism the least noise that keeps the run within the budget.

        Raises:
            ValueError: No multiplier up to 10,000 does.
        """
        return _calibrated(self, mechanism, beside)

    def _compose(
        self, once: Sequence[Mechanism], each_round: Sequence[Mechanism], rounds: int
    ) -> Any:
        from dp_accounting.pld import privacy_loss_distribution as losses  # slow to import

        # The grid rounds up, so ε is a bound at any width. This one overstates it by under 1%.
        steps = self.rounds * max(each.count for each in each_round)
        grid = {
            "value_discretization_interval": min(self.epsilon, 50) / (20 * (steps + 400) ** 0.5)
        }
        total = losses.identity(**grid)
        repeated = [each._replace(count=each.count * rounds) for each in each_round if rounds]
        for _, noise, rate, count in (*once, *repeated):
            if rate == 1:
                noise, count = noise / math.sqrt(count), 1
            one = losses.from_gaussian_mechanism(noise, sampling_prob=rate, **grid)
            total = total.compose(one if count == 1 else one.self_compose(count))
        return total


def noise_for(epsilon: float, delta: float) -> float:
    """Gives the multiplier of one release that spends a whole budget.

    A release with this noise over √s spends a share s of it, and such shares add up.
    """
    from dp_accounting import get_sigma_gaussian  # slow to import

    return get_sigma_gaussian(min(epsilon, _MOST_EPSILON), delta)


@functools.lru_cache(maxsize=256)
def _calibrated(
    accountant: Accountant, mechanism: Mechanism, beside: tuple[Mechanism, ...]
) -> Mechanism:
    from scipy import optimize  # slow to import

    @functools.cache
    def excess(noise: float) -> float:
        spent = accountant.spent([mechanism._replace(noise_multiplier=noise), *beside])
        return min(spent / accountant.epsilon, 10) - 1

    # From above, since the accountant's work grows as the noise falls.
    runs = math.sqrt(mechanism.count * accountant.rounds) * mechanism.sample_rate
    high = min(max(2 * runs * noise_for(accountant.epsilon, accountant.delta), 1), MOST_NOISE)
    while excess(high) > 0:
        if high == MOST_NOISE:
            raise ValueError(f"no noise multiplier up to {MOST_NOISE:,.0f} is enough")
        high = min(4 * high, MOST_NOISE)
    while (low := max(high / 2, LEAST_NOISE)) < high and excess(low) <= 0:
        high = low
    if low < high:
        near = optimize.brentq(excess, low, high, rtol=2e-4) * (1 + 4e-4)
        high = near if excess(near) <= 0 else high
    return mechanism._replace(noise_multiplier=high)

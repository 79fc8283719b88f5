"""What a search has tried: each candidate's figures, the best of them, and their Pareto front."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Flags = dict[str, Any]


class Trial(NamedTuple):
    """One candidate, scored on validation rows.

    Attributes:
        flags: The searched flags that it sets.
        step: The step that first proposed it. The untuned run's is 0.
        accuracy: Its last round's.
        epsilon: Its privacy budget, if it has one.
        uplink_bytes: All that its clients sent.
        uncompressed_bytes: What that would be without compression.
        objective: The weighted sum that the search lowers.
    """

    flags: Flags
    step: int
    accuracy: float
    epsilon: float | None
    uplink_bytes: int
    uncompressed_bytes: int
    objective: float


def best(trials: Sequence[Trial]) -> Trial:
    """Gives the first trial of the lowest objective."""
    return min(trials, key=lambda trial: trial.objective)


def pareto_front(trials: Sequence[Trial]) -> list[Trial]:
    """Gives, most accurate first, the trials that none beats in accuracy, ε and bytes at once."""
    costs = np.array([(-each.accuracy, each.epsilon or 0, each.uplink_bytes) for each in trials])
    kept: list[int] = []
    # In this order a trial comes after all that beat it, and of equal trials the first stays.
    for index in np.lexsort(costs.T[::-1]):
        if not (costs[kept] <= costs[index]).all(axis=1).any():
            kept.append(index)
    return [trials[index] for index in kept]

"""The figures that a sweep compares, and their statistics over seeds."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from scipy import special

from fedjax_guard.workflow.sweeping.grid import Cell


class Measure(NamedTuple):
    """One of a run's metrics: its key, its name in words, and its ideal, 0 or 1."""

    key: str
    title: str
    ideal: int

    def shares(self, cell: Cell) -> list[float]:
        """Gives a cell's figure for each seed, or nothing unless every seed has one."""
        shares = [run.metrics[self.key] for run in cell.runs]
        return [] if None in shares else shares

    def mean(self, cell: Cell) -> float:
        """Averages a cell over its seeds."""
        return statistics.fmean(self.shares(cell))

    def harm(self, share: Any) -> Any:
        """Gives the distance from the ideal. It is its own inverse."""
        return 1 - share if self.ideal else share

    def worst(self, cells: Iterable[Cell]) -> Cell:
        """Picks the cell whose mean is furthest from the ideal."""
        return max(cells, key=lambda cell: self.harm(self.mean(cell)))

    def best(self, cells: Iterable[Cell]) -> Cell:
        """Picks the cell whose mean is nearest to the ideal."""
        return min(cells, key=lambda cell: self.harm(self.mean(cell)))


ACCURACY = Measure("accuracy", "accuracy", ideal=1)
BACKDOOR = Measure("backdoor_success", "backdoor success", ideal=0)


def measured(cells: Sequence[Cell]) -> dict[Measure, list[Cell]]:
    """Gives each measure that applies to some of the cells, with those cells."""
    found = {measure: list(filter(measure.shares, cells)) for measure in (ACCURACY, BACKDOOR)}
    return {measure: some for measure, some in found.items() if some}


def paired_difference(
    shares: Sequence[float], baseline: Sequence[float]
) -> tuple[float, float | None, float | None]:
    """Gives the mean difference by seed, and the ends of its 95% interval by Student's t.

    Example:
        >>> [round(end, 3) for end in paired_difference([0.6, 0.8, 1.0], [0.5, 0.6, 0.7])]
        [0.2, -0.048, 0.448]
        >>> paired_difference([0.75], [0.5])
        (0.25, None, None)
    """
    differences = [share - base for share, base in zip(shares, baseline, strict=True)]
    mean, seeds = statistics.fmean(differences), len(differences)
    if seeds == 1:
        return mean, None, None
    margin = float(special.stdtrit(seeds - 1, 0.975)) * statistics.stdev(differences) / seeds**0.5
    return mean, mean - margin, mean + margin

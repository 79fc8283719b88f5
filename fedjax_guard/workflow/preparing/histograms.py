"""How a few features look before the attack, after it, and after repair."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fedjax_guard.workflow.preparing.cohort import Cohort

_FEATURES = 4
_MOST_ROWS = 50_000
_BINS = 40


class Watch:
    """Keeps the cells of evenly spaced `rows` and columns, stage by stage."""

    def __init__(self, cohort: Cohort, rows: np.ndarray, names: Sequence[str]) -> None:
        self.columns = np.isin(range(len(names)), np.linspace(0, len(names) - 1, _FEATURES) // 1)
        self._cohort, self._rows = cohort, rows[:: -(-len(rows) // _MOST_ROWS) or 1]
        self._names = list(itertools.compress(names, self.columns))
        self._stages: dict[str, np.ndarray] = {}

    def cells(self) -> np.ndarray:
        """Gives the watched cells as they are now."""
        holdings = self._cohort.holdings
        own = np.ix_(holdings.places(self._rows), np.flatnonzero(self.columns))
        return holdings.join(self._cohort.features[own], self._rows)

    def see(self, stage: str, cells: np.ndarray | None = None) -> None:
        """Notes how the watched cells look at a stage: as given, or as they are now."""
        self._stages[stage] = self.cells() if cells is None else cells

    def histograms(self) -> list[dict[str, Any]]:
        """Bins each column alike at every stage. The outer bins take in what lies beyond."""
        return _histograms(self._names, self._stages)


def _histograms(names: Sequence[str], stages: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    found = []
    for index, name in enumerate(names):
        values = {
            stage: cells[np.isfinite(cells[:, index]), index] for stage, cells in stages.items()
        }
        together = np.concatenate(list(values.values()), dtype=np.float64)
        if together.size:
            low, high = np.quantile(together, [0.001, 0.999])
            edges = np.linspace(low, max(high, low + 1e-3 * max(1, abs(low))), _BINS + 1)
            counts = {
                s: np.histogram(v.astype(float).clip(edges[0], edges[-1]), edges)[0]
                for s, v in values.items()
            }
            found.append({"feature": name, "edges": edges, "counts": counts})
    return found

"""How a few features look before the attack, after it, and after repair."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_FEATURES = 4
_MOST_ROWS = 50_000
_BINS = 40


class Watch:
    """Keeps the cells of evenly spaced `rows` and columns, stage by stage."""

    def __init__(self, rows: np.ndarray, names: Sequence[str]) -> None:
        self.rows = rows[:: -(-len(rows) // _MOST_ROWS) or 1]
        spaced = np.unique(np.linspace(0, len(names) - 1, _FEATURES).astype(int))
        self._columns = spaced[: len(names)]
        self._names = [names[column] for column in self._columns]
        self._stages: dict[str, np.ndarray] = {}

    def see(self, stage: str, numbers: np.ndarray) -> None:
        """Notes how the watched rows look at a stage."""
        self._stages[stage] = numbers[:, self._columns]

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

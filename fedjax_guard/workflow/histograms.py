"""How a few features look before the attack, after it, and after repair."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_FEATURES = 4
_MOST_ROWS = 50_000
_BINS = 40


def watched(rows: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Picks evenly spaced rows among those given, and evenly spaced columns."""
    spaced = np.unique(np.linspace(0, columns - 1, _FEATURES).astype(int))[:columns]
    return rows[:: -(-len(rows) // _MOST_ROWS) or 1], spaced


def histograms(names: Sequence[str], stages: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Bins each named column alike at every stage. The outer bins take in what lies beyond."""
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

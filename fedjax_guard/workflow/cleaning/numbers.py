"""Finds noise in a table's numbers, and estimates what they were, in their own units.

Ranks show noise in heavy-tailed columns, where a z-score drowns it. Z-scores show it in columns
that the others say little about, where no rank is far enough out. Noise also takes the outer ranks
for itself, so the ranks are drawn a second time without it, and those give the estimates.
"""

from typing import NamedTuple

import numpy as np

from fedjax_guard.data import scaling
from fedjax_guard.defenses import cell_model, cells
from fedjax_guard.defenses.cells import Evidence, Screen
from fedjax_guard.linalg import serial_lapack
from fedjax_guard.workflow import programs
from fedjax_guard.workflow.cleaning.changes import Change

_SAMPLE_ROWS, _BLOCK_CELLS = 2**14, 2**21
_FAR = 1.0  # in ranks as a standard normal; nearer to its estimate, a large cell is a real extreme
_screen = serial_lapack(programs.jit(cells.screen_cells))
_impute = serial_lapack(programs.jit(cells.impute_cells))
_inspect = serial_lapack(programs.jit(cell_model.inspect))


class _View(NamedTuple):
    """A table through one scaler, and its cell model there."""

    scaler: scaling.Scaler
    screen: Screen

    @classmethod
    def of(cls, scaler: scaling.Scaler, sample: np.ndarray) -> "_View":
        return cls(scaler, _screen(scaler(sample), np.ones(len(sample), bool)))

    def flags(self, scaled: np.ndarray, binary: np.ndarray) -> np.ndarray:
        opened = self.screen._replace(evidence=self.screen.evidence._replace(suspected=np.True_))  # type: ignore[arg-type]
        found = _impute(opened, scaled, np.ones(len(scaled), bool), binary)
        return np.asarray(found.flagged)

    def estimates(self, scaled: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        blanked = np.where(unknown, np.nan, scaled)
        found = _inspect(self.screen.model, blanked, np.ones(len(scaled), bool))
        return np.nan_to_num(found.estimate)  # the median, where too little of the row is left


class Mender(NamedTuple):
    """What a sample of a table teaches about repairing any of its rows, each alone.

    Attributes:
        ranks: The sample by its ranks.
        sizes: The sample by its z-scores.
        redrawn: The sample by the ranks of its sound cells.
        binary: The columns of at most two values, which are never changed.
        whole: The columns of whole numbers.
        block_rows: How many rows go through compiled code at a time.
    """

    ranks: _View
    sizes: _View
    redrawn: _View
    binary: np.ndarray
    whole: list[bool]
    block_rows: int

    def mend(self, numbers: np.ndarray) -> dict[int, Change]:
        """Repairs a matrix in place, and gives each column's changes."""
        ranks, sizes, redrawn, binary, whole, size = self
        flagged = np.zeros(numbers.shape, bool)
        for start in range(0, len(numbers), size):
            block = numbers[start : start + size]
            rows = np.pad(block, ((0, size - len(block)), (0, 0)), mode="edge")
            scaled = redrawn.scaler(rows)
            odd = ranks.flags(ranks.scaler(rows), binary) | redrawn.flags(scaled, binary)
            large = sizes.flags(sizes.scaler(rows), binary)
            estimates = redrawn.estimates(scaled, odd | large)
            odd |= large & (np.abs(estimates - scaled) > _FAR)
            flagged[start : start + size] = odd[: len(block)]
            np.copyto(block, estimates[: len(block)], where=odd[: len(block)])

        changes = {}
        for column in np.flatnonzero(flagged.any(axis=0)).tolist():
            at = np.flatnonzero(flagged[:, column])
            values = redrawn.scaler.inverse(numbers[at, column], column)
            numbers[at, column] = values = values.round() if whole[column] else values
            changes[column] = Change(at, values)
        return changes


def examine(
    numbers: np.ndarray, random: np.random.Generator, gate: bool = True
) -> tuple[Evidence, Mender | None]:
    """Weighs the signs of tampering. With `gate`, a table that shows none gets no mender."""
    sample = numbers[np.sort(random.permutation(len(numbers))[:_SAMPLE_ROWS])]
    ranks, sizes = (
        _View.of(fit([sample], guarded=False), sample) for fit in (scaling.quantile, scaling.zscore)
    )
    evidence = (sizes if sizes.screen.evidence.suspected else ranks).screen.evidence
    if gate and not evidence.suspected:
        return evidence, None

    binary = np.asarray(cells.binary_columns(sample, np.ones(len(sample), bool)))  # type: ignore[arg-type]
    odd, large = (view.flags(view.scaler(sample), binary) for view in (ranks, sizes))
    sound = np.where(odd | large, np.nan, sample)
    redrawn = _View.of(scaling.quantile([sound], guarded=False), sample)
    size = min(len(sample), max(1, _BLOCK_CELLS // numbers.shape[1]))
    return evidence, Mender(ranks, sizes, redrawn, binary, list(map(_whole, sound.T)), size)


def repair_numbers(
    numbers: np.ndarray, random: np.random.Generator
) -> tuple[Evidence, dict[int, Change]]:
    """Repairs a matrix in place if it looks tampered with, and gives each column's changes."""
    evidence, mender = examine(numbers, random)
    return evidence, mender.mend(numbers) if mender else {}


def _whole(column: np.ndarray) -> bool:
    """Tells a column of whole numbers, though some noise in it may have gone unseen."""
    known = column[~np.isnan(column)]
    return bool(np.count_nonzero(known == known.round()) >= 0.95 * len(known))

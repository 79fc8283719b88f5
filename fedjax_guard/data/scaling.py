"""Scalers that the server fits from clients' summaries, without seeing a row.

With `guarded`, each statistic that a client reports is held within the range that the other
clients report, and a claimed row count within twice the median. One liar then cannot move the
scaler beyond where an honest client might have. That takes three clients or more.

Where `tables` are only some of the clients, `collect` takes a report from each of those and gives
every client's.
"""

import itertools
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy import special

_MAX_KNOTS = 512
_UNGUARDED_SHARE = 0.1
_FURTHEST = 1e6
_BLOCK_ROWS = 8192

Collect = Callable[[Iterable[Any]], list[Any]]


class Scaler(NamedTuple):
    """A piecewise linear map for each column: `outputs[j][k]` is the image of `inputs[j][k]`.

    Attributes:
        inputs: Each column's knots, rising.
        outputs: Their images.
        extends: Whether the map is one straight line that goes on past its two knots.
        fill: The scaled value that stands in for a missing cell, in each column.
    """

    inputs: Sequence[np.ndarray]
    outputs: Sequence[np.ndarray]
    extends: bool
    fill: np.ndarray

    def __call__(self, numbers: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Scales a matrix, into `out` if given (which may be the matrix). NaN stays NaN."""
        scaled = np.empty(numbers.shape, np.float32) if out is None else out

        def scale(start: int) -> None:
            block = numbers[start : start + _BLOCK_ROWS].T.astype(np.float64, order="C")
            for column, x, y in zip(block, self.inputs, self.outputs, strict=True):
                if self.extends:
                    line = y[0] + (column - x[0]) * ((y[1] - y[0]) / (x[1] - x[0]))
                    column[:] = line.clip(-_FURTHEST, _FURTHEST)
                else:
                    column[:] = np.where(np.isnan(column), np.nan, np.interp(column, x, y))
            scaled[start : start + _BLOCK_ROWS] = block.T

        with ThreadPoolExecutor() as pool:
            list(pool.map(scale, range(0, len(numbers), _BLOCK_ROWS)))
        return scaled

    def inverse(self, scaled: np.ndarray, column: int) -> np.ndarray:
        """Takes scaled values of one column back to its own units, in float64."""
        x, y = self.inputs[column], self.outputs[column]
        if self.extends:
            return x[0] + (scaled.astype(np.float64) - y[0]) * ((x[1] - x[0]) / (y[1] - y[0]))
        return np.interp(scaled, y, x)

    def only(self, chosen: np.ndarray) -> "Scaler":
        """Keeps the columns that are marked."""
        inputs, outputs = (list(itertools.compress(knots, chosen)) for knots in self[:2])
        return Scaler(inputs, outputs, self.extends, self.fill[chosen])


def quantile(tables: Sequence[np.ndarray], guarded: bool = True, collect: Collect = list) -> Scaler:
    """Maps each column to a standard normal by its ranks. Tied values share their middle rank."""
    sizes = collect(map(len, tables))
    knots = min(_MAX_KNOTS, max(2, sum(sizes) // len(sizes)))
    levels = (np.arange(knots) + 0.5) / knots

    def summarise(numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
        ranks = (levels[:, None] * counts).astype(int)
        ordered = numbers.T.copy()
        ordered.sort()  # NaN sorts last
        return np.take_along_axis(ordered.T, ranks, axis=0)

    summaries, weights = _reports(tables, summarise, guarded, collect)
    versions = [(summaries, 1.0)]
    if guarded:
        # A small part stays as reported, so that values which only one client has remain distinct.
        versions = [
            (_within_others(summaries), 1 - _UNGUARDED_SHARE),
            (summaries, _UNGUARDED_SHARE),
        ]

    def merge(column: int) -> tuple[np.ndarray, np.ndarray]:
        points = np.concatenate([values[..., column].ravel() for values, _ in versions])
        mass = np.concatenate([weights[:, column].repeat(knots) * share for _, share in versions])
        if not mass.any():
            return np.zeros(1), np.zeros(1)
        values, which = np.unique(points[mass > 0], return_inverse=True)
        mass = np.bincount(which, mass[mass > 0]) / mass.sum()
        above = np.cumsum(mass)
        kept = np.unique([0, *np.searchsorted(above, levels), len(values) - 1])
        middle = (above - mass / 2)[kept].clip(0.5 / _MAX_KNOTS, 1 - 0.5 / _MAX_KNOTS)
        return values[kept].astype(np.float64), special.ndtri(middle)

    with ThreadPoolExecutor() as pool:
        maps = list(pool.map(merge, range(weights.shape[1])))
    return Scaler(
        [x for x, _ in maps], [y for _, y in maps], False, np.zeros(len(maps), np.float32)
    )


def zscore(tables: Sequence[np.ndarray], guarded: bool = True, collect: Collect = list) -> Scaler:
    """Gives each column mean 0 and standard deviation 1."""

    def summarise(numbers: np.ndarray, _: np.ndarray) -> np.ndarray:
        wide = numbers.astype(np.float64)  # a float32 variance overflows on real traffic
        return np.stack([np.nanmean(wide, axis=0), np.nanvar(wide, axis=0)])

    def merge(summaries: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, variances = np.nan_to_num(summaries).swapaxes(0, 1)
        mean = (weights * means).sum(axis=0)
        return mean, np.sqrt((weights * (variances + (means - mean) ** 2)).sum(axis=0))

    return _linear(*_reports(tables, summarise, guarded, collect), merge, guarded, fill=0.0)


def minmax(tables: Sequence[np.ndarray], guarded: bool = True, collect: Collect = list) -> Scaler:
    """Maps each column's smallest value to 0 and its largest to 1."""

    def summarise(numbers: np.ndarray, _: np.ndarray) -> np.ndarray:
        return np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], np.float64)

    def merge(summaries: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low = np.nan_to_num(np.fmin.reduce(summaries[:, 0]))
        return low, np.nan_to_num(np.fmax.reduce(summaries[:, 1])) - low

    return _linear(*_reports(tables, summarise, guarded, collect), merge, guarded, fill=0.5)


_Summarise = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _reports(
    tables: Sequence[np.ndarray], summarise: _Summarise, guarded: bool, collect: Collect
) -> tuple[np.ndarray, np.ndarray]:
    """Gathers summaries (clients, statistics, columns) and weights (clients, columns)."""

    def report(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = len(numbers) - np.isnan(numbers).sum(axis=0)
        return summarise(numbers, counts), counts

    halves = tables[: len(tables) // 2], tables[len(tables) // 2 :]
    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("ignore", RuntimeWarning)  # a client may lack a whole column
        first, second = pool.map(lambda half: list(map(report, half)), halves)
    summaries, counts = map(np.stack, zip(*collect(first + second), strict=True))
    del first, second
    usable = np.isfinite(summaries).all(axis=1)
    if guarded and len(counts) > 2:
        counts = np.minimum(counts, 2 * np.median(collect(map(len, tables))))
    counts = np.where(usable, counts, 0)
    return np.where(usable[:, None], summaries, np.nan), counts / counts.sum(axis=0).clip(min=1)


def _within_others(summaries: np.ndarray) -> np.ndarray:
    """Moves the lowest and the highest report of each statistic onto the next one in."""
    ordered = np.sort(summaries, axis=0)
    reports = np.isfinite(summaries).sum(axis=0, keepdims=True)
    inset = (reports > 2).astype(int)
    low, high = (np.take_along_axis(ordered, at, axis=0) for at in (inset, reports - 1 - inset))
    return summaries.clip(low, high)


def _linear(
    summaries: np.ndarray,
    weights: np.ndarray,
    merge: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    guarded: bool,
    fill: float,
) -> Scaler:
    origin, unit = merge(summaries, weights)
    noise = 1e-9 * np.abs(origin)
    if guarded:
        origin, agreed = merge(_within_others(summaries), weights)
        noise = 1e-9 * np.abs(origin)
        unit = np.where(agreed > noise, agreed, unit)  # only one client's values may vary
    unit = np.where(unit > noise, unit, np.maximum(np.abs(origin), 1))
    inputs = list(np.stack([origin, origin + unit], axis=1))
    outputs = [np.array([0.0, 1.0])] * len(inputs)
    return Scaler(inputs, outputs, True, np.full(len(inputs), fill, np.float32))

"""What a model must know before it trains, under the Gaussian mechanism. In NumPy.

`owners` numbers the unit of privacy that each row belongs to, from 0. None makes each row a unit.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import special

PASSES = 5
_POINTS, _BINS = 256, 32
_OCTAVE = 2**23  # between a float32's rank among all floats, and its double's
_FIRST_EDGES = np.union1d(np.arange(-252, 253, 4) * float(_OCTAVE), [-0.5, 0.5])
_FIRST_EDGES = _FIRST_EDGES[_FIRST_EDGES != 0]  # zero has a bin to itself
_USUAL = np.abs(_FIRST_EDGES[1:] / _OCTAVE - 134) < 8  # from about 1 to 30,000
_MOST_NAMES = 1000


def common_names(
    random: np.random.Generator,
    columns: Sequence[np.ndarray],
    owners: np.ndarray | None,
    noise_multiplier: float,
    delta: float,
) -> list[np.ndarray]:
    """Gives the codes that many units hold in each column, commonest first (Gopi et al., 2020).

    A unit with t names gives 1/√t to each. A name passes if its noisy total is so high that all of
    those that only one unit has stay out, but for a chance of `delta`. Code -1 is no name.
    """
    starts = np.cumsum([0, *(column.max(initial=0) + 1 for column in columns)])
    holders = np.arange(len(columns[0])) if owners is None else owners.astype(np.int64)
    held = [(holders * starts[-1] + at + c)[c >= 0] for at, c in zip(starts, columns, strict=False)]
    units, names = np.divmod(np.unique(np.concatenate(held)), starts[-1])
    most = len(columns) if owners is None else _MOST_NAMES
    kept = np.arange(len(units)) - np.searchsorted(units, units) < most
    units, names = units[kept], names[kept]
    totals = np.bincount(names, 1 / np.sqrt(np.bincount(units)[units]), starts[-1])
    noisy = totals + random.normal(0, noise_multiplier, len(totals))
    passed = (totals > 0) & (noisy > 1 - noise_multiplier * special.ndtri(delta / most))
    order = np.argsort(-noisy)
    order = order[passed[order]]
    return [order[(a <= order) & (order < b)] - a for a, b in itertools.pairwise(starts)]


def quantiles(
    random: np.random.Generator,
    numbers: np.ndarray,
    owners: np.ndarray | None,
    noise_multiplier: float,
) -> np.ndarray:
    """Estimates 256 quantiles of each column, with no bounds known, in `PASSES` noisy histograms.

    The first histogram's bins cover all float32 numbers. Each later one has bins of equal mass by
    the estimate so far, and corrects it as far as it stands out from its noise.
    """

    def counts(edges: Sequence[np.ndarray]) -> np.ndarray:
        exact = _histograms(numbers, edges, owners)
        return exact + random.normal(0, noise_multiplier, exact.shape)

    first = counts([_FIRST_EDGES[1:-1]] * numbers.shape[1])
    first = np.where(first > 3 * noise_multiplier, first, 0) + noise_multiplier / 16 * _USUAL
    ranks = [_spread(_FIRST_EDGES, mass) for mass in first]
    for _ in range(PASSES - 1):
        edges = [each[_POINTS // _BINS :: _POINTS // _BINS] for each in ranks]
        ranks = [
            _corrected(*column, noise_multiplier)
            for column in zip(ranks, edges, counts(edges), strict=True)
        ]
    whole = np.array(ranks).T.round()
    return np.copysign(np.abs(whole).astype(np.int32).view(np.float32), whole, dtype=np.float32)


def _histograms(
    numbers: np.ndarray, edges: Sequence[np.ndarray], owners: np.ndarray | None
) -> np.ndarray:
    """Counts all columns' cells by their inner edges. Each unit's counts have norm at most 1."""
    width = len(edges[0]) + 2  # the last bin takes the missing cells
    bins = [_bins(column, inner) for column, inner in zip(numbers.T, edges, strict=True)]
    weights = np.full(len(numbers), 1 / np.sqrt(len(bins)))
    if owners is not None:
        starts, squares = owners.astype(np.int64) * width, np.zeros(len(numbers))
        for each in bins:
            squares += np.bincount(cells := starts + each)[cells]
        weights = 1 / np.sqrt(np.bincount(owners, squares)[owners])
    return np.array([np.bincount(each, weights, width)[:-1] for each in bins])


def _bins(column: np.ndarray, edges: np.ndarray) -> np.ndarray:
    column = column.astype(np.float32)
    bins = np.searchsorted(edges, np.copysign(np.abs(column).view(np.int32), column))
    return np.where(np.isnan(column), len(edges) + 1, bins).astype(np.uint8)


def _spread(edges: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Gives the quantiles of masses that lie evenly between their edges."""
    levels = (np.arange(_POINTS) + 0.5) / _POINTS
    return np.interp(levels, np.cumsum([0, *mass]) / mass.sum(), edges)


def _corrected(ranks: np.ndarray, edges: np.ndarray, noisy: np.ndarray, noise: float) -> np.ndarray:
    """Moves quantiles towards a noisy histogram, by James and Stein's shrinkage."""
    bins = np.searchsorted(edges, ranks)
    points = np.bincount(bins, minlength=len(noisy))
    expected = points / _POINTS * max(noisy.sum(), noise)
    trust = max(0, 1 - noise**2 / np.mean((noisy - expected) ** 2))
    mass = np.maximum(expected + trust * (noisy - expected), expected / 10)
    between = np.concatenate([ranks[:1], (ranks[1:] + ranks[:-1]) / 2, ranks[-1:]])
    return _spread(between, mass[bins] / points[bins])

"""Draws a smaller table that keeps every device and class."""

import numpy as np

from fedjax_guard.errors import InputError

_EQUAL_SHARE = 0.1


def sample_strata(sizes: np.ndarray, max_rows: int | None) -> list[np.ndarray]:
    """Picks `max_rows` rows at random within strata, and gives each stratum's picks in order.

    A tenth of the rows is shared out equally, so that rare strata survive, and the rest in
    proportion. The draw is the same in every run.

    Example:
        >>> [len(rows) for rows in sample_strata(np.array([9000, 990, 10]), 1000)]
        [867, 123, 10]
    """
    if max_rows is None or max_rows >= sizes.sum():
        return [np.arange(size) for size in sizes]
    if max_rows < len(sizes):
        raise InputError(
            f"--max_rows={max_rows}: fewer than the {len(sizes):,} pairs of device and class."
        )
    floor = np.minimum(sizes, max(1, int(_EQUAL_SHARE * max_rows / len(sizes))))
    spare = np.cumsum(sizes - floor)
    quotas = floor + np.diff(spare * (max_rows - floor.sum()) // spare[-1], prepend=0)
    random = np.random.default_rng(0)
    return [np.sort(random.choice(n, k, replace=False)) for n, k in zip(sizes, quotas, strict=True)]

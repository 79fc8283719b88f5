"""Sets test rows aside, before anything is fitted."""

import numpy as np

from fedjax_guard.data.table import Table


def members(codes: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Groups `rows` by their code, keeping their order within each group."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)


def stratified(table: Table, random: np.random.Generator, test_share: float) -> np.ndarray:
    """Marks a random share of each class as test rows.

    A class of two rows or more is on both sides; a class of one row is only trained on.
    """
    test = np.zeros(len(table), bool)
    for rows in members(table.labels.codes, random.permutation(len(table))):
        test[rows[: min(max(round(test_share * len(rows)), 1), len(rows) - 1)]] = True
    return test

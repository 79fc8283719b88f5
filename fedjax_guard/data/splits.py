"""Sets test rows aside, before anything is fitted. Each split gives a mask of the test rows."""

import numpy as np

from fedjax_guard.data.table import Table, find_name, members
from fedjax_guard.errors import InputError


def stratified(table: Table, random: np.random.Generator, test_share: float) -> np.ndarray:
    """Takes a random share of each class."""
    return _tails(table.labels.codes, random.permutation(len(table)), test_share)


def by_time(table: Table, random: np.random.Generator, test_share: float) -> np.ndarray:
    """Takes the last rows of each class at each device, by the time column or else in file order.

    Captures record one attack after another, so a single cut in time would test on whole classes
    that training never saw.
    """
    order = np.arange(len(table)) if table.times is None else np.argsort(table.times, kind="stable")
    return _tails(table.strata(), order, test_share)


def by_group(
    table: Table, random: np.random.Generator, test_share: float, test_groups: tuple[str, ...]
) -> np.ndarray:
    """Takes whole devices: those named, or else random ones that come nearest to the share."""
    if table.groups is None:
        raise InputError("--split=group: name the column of devices with --client_column.")
    names, codes = table.groups
    if test_groups:
        chosen = [names.index(find_name("test_groups", name, names)) for name in test_groups]
    else:
        order = random.permutation(len(names))
        shares = np.cumsum(np.bincount(codes[codes >= 0], minlength=len(names))[order]) / len(table)
        chosen = list(
            order[: 1 + np.abs(shares[:-1] - test_share).argmin()] if len(names) > 1 else order
        )
    if len(set(chosen)) == len(names):
        raise InputError(f"--split=group: no group of {table.source} would be left to train on.")
    return np.isin(codes, chosen)


def _tails(strata: np.ndarray, order: np.ndarray, share: float) -> np.ndarray:
    """Marks the end of each stratum. One of two rows or more is on both sides."""
    test = np.zeros(len(order), bool)
    for rows in members(strata, order):
        test[rows[max(len(rows) - max(round(share * len(rows)), 1), 1) :]] = True
    return test

"""Deals the training rows out to clients."""

import numpy as np

from fedjax_guard.data.table import Table, members
from fedjax_guard.errors import InputError

Partition = dict[str, np.ndarray]
"""Each client's name, and the indices of its rows."""


def iid(table: Table, rows: np.ndarray, random: np.random.Generator, clients: int) -> Partition:
    """Gives each client an equal share of the rows, at random."""
    if clients > len(rows):
        raise InputError(
            f"--clients={clients}: more clients than the {len(rows):,} training rows of "
            f"{table.source}. Use fewer clients."
        )
    shares = np.array_split(random.permutation(rows), clients)
    return {str(number): share for number, share in enumerate(shares)}


def by_column(table: Table, rows: np.ndarray, random: np.random.Generator) -> Partition:
    """Makes one client of each value in the table's group column."""
    if table.groups is None:
        raise InputError("--partition=column: name the column with --client_column.")
    names, codes = table.groups
    if unnamed := np.count_nonzero(codes[rows] < 0):
        raise InputError(f"--client_column: empty in {unnamed:,} training rows of {table.source}.")
    return {names[codes[share[0]]]: share for share in members(codes, random.permutation(rows))}

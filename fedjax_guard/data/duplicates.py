"""Drops repeated rows, which a random split would put on both of its sides."""

import numpy as np

from fedjax_guard.data.table import Table

_BLOCK_ROWS = 2048


def drop_duplicates(table: Table, by_group: bool = False) -> Table:
    """Keeps the first of the rows that agree in every feature and in the label."""
    if not (again := repeats(table, by_group)).any():
        return table
    return table.take(~again, f"Dropped {again.sum():,} duplicate rows of {len(table):,}.")


def repeats(table: Table, by_group: bool = False) -> np.ndarray:
    """Marks each row that agrees with an earlier one, of its own group if `by_group`."""
    named = [table.labels, *table.text.values(), *filter(None, [by_group and table.groups])]
    coded = np.stack([column.codes for column in named], axis=1)

    def bits(rows: np.ndarray) -> np.ndarray:
        return np.hstack([table.numbers[rows].view(np.uint32), coded[rows].view(np.uint32)])

    def blocks(rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS))

    # Sorting hashes is far cheaper than sorting rows. Rows that share one are then compared.
    rows = np.arange(len(table))
    weights = np.random.default_rng(0).integers(2**64, size=bits(rows[:1]).size, dtype=np.uint64)
    hashes = np.concatenate([bits(block) @ weights for block in blocks(rows)])
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    original = first[which]
    keep = original == rows
    for block in blocks(rows[~keep]):
        keep[block] = (bits(block) != bits(original[block])).any(axis=1)
    return ~keep

"""Deals each row by a hash of its own cells, so that a row more or less moves no other."""

import hashlib

import numpy as np

from fedjax_guard.data.categories import Categories, key
from fedjax_guard.data.table import Table

_BLOCK_ROWS = 4096


def lots(table: Table, rows: np.ndarray, salt: str, by_group: bool) -> np.ndarray:
    """Gives each row a number in [0, 1), by its features, its label and the salt.

    Copies of a row are counted, in the table or `by_group`, and each draws anew.
    """
    named = [_of_names(column, salt)[rows] for column in (table.labels, *table.text.values())]
    places = _mix(np.arange(len(table.names) + len(named), dtype=np.uint64) + word(salt))
    hashes = np.empty(len(rows), np.uint64)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        words = [table.numbers[rows[block]].view(np.uint32), *(each[block] for each in named)]
        hashes[block] = _mix(np.column_stack(words) ^ places).sum(axis=1)
    kinds = hashes ^ _of_names(table.groups, salt)[rows] if by_group and table.groups else hashes
    order = np.argsort(kinds, kind="stable")
    copies = np.arange(len(rows)) - np.searchsorted(kinds[order], kinds[order])
    hashes[order] += copies.astype(np.uint64)
    return (_mix(hashes) >> 11) / 2.0**53


def word(text: str) -> np.uint64:
    """Hashes text to 64 bits."""
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]))


def _of_names(column: Categories, salt: str) -> np.ndarray:
    """Hashes names and not codes, which shift when a name is added."""
    words = [word(f"{salt} {key(name)}") for name in (*column.names, "")]
    return np.array(words)[column.codes]


def _mix(words: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)

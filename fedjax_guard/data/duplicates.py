"""Drops repeated rows, which a random split would put on both of its sides."""

import dataclasses

import numpy as np

from fedjax_guard.data.partitions import Partition
from fedjax_guard.data.table import Table
from fedjax_guard.errors import counted

_BLOCK_ROWS = 2048
_COMMON_COPIES, _COMMON_SHARE = 100, 0.02  # the share is of the row's class
_MOST_COPIES, _MOST_GROWTH = 8, 0.04


def drop_duplicates(table: Table, by_group: bool = False) -> Table:
    """Keeps the first of the rows that agree in every feature and in the label."""
    original = _originals(table, by_group)
    if not (again := original != np.arange(len(table))).any():
        return table
    copies, labels = np.bincount(original, minlength=len(table)), table.labels.codes
    common = copies >= np.maximum(_COMMON_COPIES, _COMMON_SHARE * np.bincount(labels)[labels])
    places, devices = table.places()[original], _devices(table)
    sent = np.unique(np.stack([places, devices], axis=1)[common[original]], axis=0)
    table = dataclasses.replace(table, common=tuple(map(tuple, sent.tolist())))
    return table.take(~again, f"Dropped {counted(again.sum(), 'duplicate row')} of {len(table):,}.")


def with_common_rows(table: Table, partition: Partition) -> Partition:
    """Gives a few copies of each much-repeated training row to each client that has its class.

    A flood may be thousands of copies of one row. Left as one row of one client, it is never
    learnt, since a robust rule heeds no lone client. Where the table names devices, a client gets
    only the rows that one of its own devices sent.
    """
    if not table.common:
        return partition
    rows, labels = np.concatenate(list(partition.values())), table.labels.codes
    (places, senders), devices = np.array(table.common).T, _devices(table)
    common = np.sort(rows[np.isin(table.places()[rows], places)])
    common_places = table.places()[common]

    def grown(own: np.ndarray) -> np.ndarray:
        sent = np.isin(common_places, places[np.isin(senders, devices[own])])
        lent = common[sent & np.isin(labels[common], labels[own])]
        copies = min(_MOST_COPIES, int(_MOST_GROWTH * len(own) / max(len(lent), 1)))
        return np.concatenate([own, np.tile(lent, copies)])

    return {name: grown(own) for name, own in partition.items()}


def repeats(table: Table, by_group: bool = False) -> np.ndarray:
    """Marks each row that agrees with an earlier one, of its own group if `by_group`."""
    return _originals(table, by_group) != np.arange(len(table))


def _devices(table: Table) -> np.ndarray:
    return np.zeros(len(table), int) if table.groups is None else table.groups.codes


def _originals(table: Table, by_group: bool) -> np.ndarray:
    """Gives the first row that each row agrees with, which may be itself."""
    named = [table.labels, *table.text.values(), *filter(None, [table.groups] * by_group)]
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
    for block in blocks(rows[original != rows]):
        unequal = block[(bits(block) != bits(original[block])).any(axis=1)]
        original[unequal] = unequal
    return original

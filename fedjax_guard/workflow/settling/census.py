"""Counts a run's training rows, by client and by class."""

from typing import NamedTuple

import numpy as np

from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.data.partitions import Partition
from fedjax_guard.data.table import Table


class Census(NamedTuple):
    """What planning needs to know of a deal.

    Attributes:
        clients: Their names.
        sizes: Their training rows.
        counts: The training rows of each class.
        numbers: How many number columns the model reads.
        features: How many numbers and indicators.
    """

    clients: list[str]
    sizes: np.ndarray
    counts: np.ndarray
    numbers: int
    features: int


def take_census(table: Table, partition: Partition) -> Census:
    """Counts the training rows."""
    rows, numbers = np.concatenate(list(partition.values())), len(table.names)
    return Census(
        clients=list(partition),
        sizes=np.array([len(own) for own in partition.values()]),
        counts=np.bincount(table.labels.codes[rows], minlength=len(table.labels.names)),
        numbers=numbers,
        features=numbers + sum(map(len, fit_encoding(table, rows).categories.values())),
    )

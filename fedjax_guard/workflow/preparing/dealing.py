"""Decides which rows are for testing, and which client holds each of the others."""

from typing import NamedTuple

import numpy as np

from fedjax_guard.data.partitions import Partition
from fedjax_guard.data.table import Table, find_name
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import MAX_CLIENTS, Config
from fedjax_guard.workflow.private.dealing import draw_partition, draw_test_rows


class Deal(NamedTuple):
    """The test rows, each client's training rows, and the server's root rows."""

    test_rows: np.ndarray
    partition: Partition
    root_rows: np.ndarray


def deal(config: Config, table: Table) -> Deal:
    """Splits the table, and partitions the training rows."""
    train, test = split(config, table)
    return Deal(np.flatnonzero(test), *share_out(config, table, np.flatnonzero(train)))


def share_out(config: Config, table: Table, rows: np.ndarray) -> tuple[Partition, np.ndarray]:
    """Gives each client's share of the training rows, and the server's root rows."""
    random = randomness.generator(config.seed, "partition")
    if config.guaranteed and config.partition != "column":
        partition = draw_partition(config, table, rows)
    else:
        partition = parts.call("partition", config, table, rows, random)
    flag = "partition_file" if config.partition_file else "client_column"
    makes = f"--{flag}={getattr(config, flag)} makes {len(partition):,} clients"
    if len(partition) > MAX_CLIENTS:
        raise InputError(f"{makes}; the limit is {MAX_CLIENTS:,}.")
    if config.clients not in (None, len(partition)):
        raise InputError(f"--clients={config.clients}, but {makes}. Leave --clients unset.")
    return _take_root(config, partition)


def split(config: Config, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Marks the training rows, without the held-out class, and the test rows."""
    test = table.test
    if test is None and config.guaranteed and config.split == "random":
        test = draw_test_rows(config, table)
    elif test is None:
        test = parts.call("split", config, table, randomness.generator(config.seed, "split"))
    if not test.any():
        raise InputError(f"{table.source} has too few rows to test on: no class has two.")
    train, (classes, labels) = ~test, table.labels
    if config.holdout is not None:
        held = labels == classes.index(find_name("holdout", config.holdout, classes))
        if not test[held].any():
            raise InputError(f"--holdout={config.holdout}: the split tests on none of its rows.")
        train &= ~held
    if np.count_nonzero(np.bincount(labels[train])) < 2:
        raise InputError(f"The split or --holdout leaves {table.source} one class to train on.")
    return train, test


def _take_root(config: Config, partition: Partition) -> tuple[Partition, np.ndarray]:
    """Moves rows from clients to the server. The other rows stay where any rule would find them."""
    if not config.root_rows:
        return partition, np.zeros(0, int)
    spare = np.concatenate([rows[1:] for rows in partition.values()])
    if config.root_rows > len(spare) // 2:
        raise InputError(
            f"--root_rows={config.root_rows}: the clients can spare at most {len(spare) // 2:,}."
        )
    root = randomness.generator(config.seed, "root").choice(spare, config.root_rows, replace=False)
    return {name: rows[~np.isin(rows, root)] for name, rows in partition.items()}, root

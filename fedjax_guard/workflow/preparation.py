"""Everything between the table and the first round."""

import time
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.encoding import Encoding, fit_encoding
from fedjax_guard.data.partitions import Partition
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.cohort import Cohort
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.guarding import Finding, guard
from fedjax_guard.workflow.poisoning import choose_victims, poison


class Deal(NamedTuple):
    """Which rows are for testing, and which client holds each of the others."""

    test_rows: np.ndarray
    partition: Partition


class Prepared(NamedTuple):
    """Rows that are ready to train on, and what happened to them.

    Attributes:
        cohort: The clients' rows: poisoned, scaled and repaired.
        test_features: The test rows, scaled. They are never poisoned.
        test_labels: Their classes.
        test_rows: Their places in the table.
        columns: The table's columns that the model sees.
        poisoned: The clients that were really attacked.
        findings: The defences' view of each client.
        seconds: The time that each stage took.
    """

    cohort: Cohort
    test_features: np.ndarray
    test_labels: np.ndarray
    test_rows: np.ndarray
    columns: tuple[str, ...]
    poisoned: frozenset[int]
    findings: list[Finding]
    seconds: dict[str, float]


def deal(config: Config, table: Table) -> Deal:
    """Splits the table, and partitions its training rows."""
    test = parts.call("split", config, table, randomness.generator(config.seed, "split"))
    if not test.any():
        raise InputError(f"{table.source} has too few rows to test on: no class has two.")
    random = randomness.generator(config.seed, "partition")
    partition = parts.call("partition", config, table, np.flatnonzero(~test), random)
    if config.clients not in (None, len(partition)):
        raise InputError(
            f"--clients={config.clients}, but --client_column={config.client_column} makes "
            f"{len(partition):,} clients. Leave --clients unset."
        )
    return Deal(np.flatnonzero(test), partition)


def prepare(config: Config, table: Table) -> Prepared:
    """Deals, poisons, scales, screens and repairs."""
    started = time.perf_counter()
    test_rows, partition = deal(config, table)
    train_rows, width = np.concatenate(list(partition.values())), len(table.names)
    encoding = fit_encoding(table, train_rows)
    if not width and not encoding.categories:
        raise InputError(f"{table.source} has no column to learn from: its text never repeats.")
    sizes = np.array([len(rows) for rows in partition.values()], np.int32)
    features, labels = _features(table, encoding, train_rows), table.labels.codes[train_rows]
    cohort = Cohort(tuple(partition), sizes, features, labels, width)
    test = _features(table, encoding, test_rows)

    victims = choose_victims(config, sizes)
    poisoned = poison(config, cohort, victims) if config.noise_units == "raw" else []
    numbers = [cohort.rows(client).numbers for client in range(len(sizes))]
    scaler = parts.call("scaler", config, numbers, guarded=config.defenses == "on")
    for matrix in (features[:, :width], test[:, :width]):
        scaler(matrix, out=matrix)
    if config.noise_units == "scaled":
        poisoned = poison(config, cohort, victims)

    scaled = time.perf_counter()
    honest = [c for c in range(len(sizes)) if config.threat == "tampered" or c not in victims]
    findings = guard(config, cohort, table.names, honest)
    for matrix in (features[:, :width], test[:, :width]):
        np.copyto(matrix, scaler.fill, where=np.isnan(matrix))
    return Prepared(
        cohort=cohort,
        test_features=test,
        test_labels=table.labels.codes[test_rows],
        test_rows=test_rows,
        columns=(*table.names, *encoding.categories),
        poisoned=frozenset(poisoned),
        findings=findings,
        seconds={"prepare": scaled - started, "defend": time.perf_counter() - scaled},
    )


def _features(table: Table, encoding: Encoding, rows: np.ndarray) -> np.ndarray:
    numbers = table.numbers[rows]
    return np.hstack([numbers, encoding(table, rows)]) if encoding.categories else numbers

"""Joins a table of test rows to the table that is trained on."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fedjax_guard.data import capacity
from fedjax_guard.data.categories import Categories, key
from fedjax_guard.data.duplicates import repeats
from fedjax_guard.data.labels import rows_of_totals
from fedjax_guard.data.sources import Source
from fedjax_guard.data.table import MAX_CLASSES, Table
from fedjax_guard.errors import InputError, listed


def with_test_rows(table: Table, source: Source, batches: Iterable[Table]) -> Table:
    """Appends every labelled row of a source, duplicates too, and marks them as the test rows."""
    width = len(table.names) + len(table.text)
    capacity.require_room(source.name, source.expected_rows, width, capacity.free_bytes(), None)
    parts = [table, *batches]
    rows = np.arange(sum(map(len, parts)))
    test = rows >= len(table)

    def padded(column: np.ndarray) -> np.ndarray:
        return np.pad(column, (0, len(rows) - len(table)), constant_values=-1)

    names, codes = written = _joined([part.labels for part in parts])
    meant = Categories(names, np.where(test & rows_of_totals(written), -1, codes))
    joined = dataclasses.replace(
        table,
        numbers=np.concatenate([np.ascontiguousarray(part.numbers) + 0 for part in parts]),
        text={name: _joined([part.text[name] for part in parts]) for name in table.text},
        labels=meant.take(rows),
        groups=table.groups and table.groups._replace(codes=padded(table.groups.codes)),
        times=None,
        origin=padded(table.places()),
        test=test,
    )
    classes, labels = joined.labels
    new = [name for name in classes if name not in table.labels.names]
    known = np.isin(labels[test], [classes.index(name) for name in table.labels.names])
    if not known.any() or len(classes) > MAX_CLASSES:
        found = f"Its own are {listed(new)}; --label_map renames." if new else "It has no labels."
        raise InputError(f"{source.name} lacks the classes of {table.source}. {found}")

    note = f"Testing on {np.count_nonzero(labels[test] >= 0):,} rows of {source.name}."
    if unlabelled := np.count_nonzero(labels < 0):
        note += f" Left out {unlabelled:,} without a label."
    if seen := np.count_nonzero(repeats(joined)[test]):
        note += f" Of those, {seen:,} repeat a training row or an earlier one, and stay."
    if empty := list(itertools.compress(table.names, np.isnan(joined.numbers[test]).all(axis=0))):
        note += f" It has no number in: {listed(empty)}."
    if new:
        note += f" Classes that no training row has: {listed(new)}."
    return joined.take(labels >= 0, note)


def _joined(columns: Sequence[Categories]) -> Categories:
    """Stacks columns. A name keeps the spelling of the first that has it."""
    spellings = {key(name): name for column in reversed(columns) for name in column.names}
    names = tuple(spellings.values())
    stacked = Categories(names, np.concatenate([column.among(names) for column in columns]))
    return stacked.renamed(names)

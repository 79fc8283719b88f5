"""Reads all of a table that is to be repaired: every row, with its numbers as they stand."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fedjax_guard.data import capacity, streaming
from fedjax_guard.data.categories import Categories, key
from fedjax_guard.data.cells import Cells
from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.data.labels import rows_of_totals
from fedjax_guard.data.recipes import NO_RECIPE, Recipe
from fedjax_guard.data.sources import Source
from fedjax_guard.data.table import Table, find_column
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.gathering import recipe_for, recognise
from fedjax_guard.workflow.preparing.loading import load

_TELLING_ROWS = 50_000
_BYTES_A_CELL = 10
_STAND_IN = "(no label)"


class Class(NamedTuple):
    """A class's name, the first row that bears it, and that row's label as the source holds it."""

    name: str
    row: int
    cell: Any


class AllRows(NamedTuple):
    """A table's rows, under the source's own names for its columns.

    Attributes:
        names: The number columns that `train` would learn from.
        numbers: Their cells.
        text: The text columns that it would.
        indicators: Their cells, one-hot.
        label: The label column, or None if there is none, or a recipe derives it.
        labels: Each row's index in `classes`, or -1.
        classes: In the order in which they come.
        held: Which of the source's rows these are: all but a row of totals.
    """

    names: list[str]
    numbers: np.ndarray
    text: list[str]
    indicators: np.ndarray
    label: str | None
    labels: np.ndarray
    classes: list[Class]
    held: np.ndarray

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Gives some rows' numbers and indicators side by side."""
        return np.hstack([self.numbers[rows], self.indicators[rows]], dtype=np.float32)


def read_all(config: Config, data: Any, source: Source) -> AllRows:
    """Learns from a sample which columns are features, and of what kind, and then reads those."""
    needed, free = source.expected_rows * len(source.names) * _BYTES_A_CELL, capacity.free_bytes()
    if needed > free:
        raise InputError(
            f"{source.name}: repairing it takes about {capacity.gibibytes(needed)} of memory, and "
            f"{capacity.gibibytes(free)} is free. Repair it in parts that each hold every class."
        )
    config = config.replace(dataset=config.dataset or recognise(source.names))
    recipe = recipe_for(config.dataset, source.names)
    sample, label_name = _sample(config, data, source, recipe or NO_RECIPE)
    encoding = fit_encoding(sample, np.arange(len(sample)))
    text = list(encoding.categories)
    own = streaming.locate(source, [*sample.names, *text], recipe)
    label = streaming.present(source, [label_name], recipe).get(label_name)

    numbers, indicators, labels, start = [], [], [], 0
    classes: dict[str, Class] = {}
    for table, written in streaming.read_batches(
        source, sample.names, text, label=label_name, recipe=recipe, remove_leaks=False
    ):
        for code, row in zip(*np.unique(table.labels.codes, return_index=True), strict=True):
            if code >= 0 and label is not None:
                name, cell = table.labels.names[code], written[label][row].as_py()
                classes.setdefault(key(name), Class(name, start + row, cell))
        numbers.append(table.numbers)
        indicators.append(encoding(table, np.arange(len(table))).astype(bool))
        labels.append(table.labels.among(list(classes)).clip(min=-1))
        start += len(table)
    rows = AllRows(
        names=[own[name] for name in sample.names],
        numbers=np.concatenate(numbers),
        text=[own[name] for name in text],
        indicators=np.concatenate(indicators),
        label=label,
        labels=np.concatenate(labels),
        classes=list(classes.values()),
        held=np.ones(start, bool),
    )
    del numbers, indicators
    return _without_totals(rows)


def _without_totals(rows: AllRows) -> AllRows:
    """A row of totals fits no class, and would be repaired into an example of one."""
    labels = Categories(tuple(each.name for each in rows.classes), rows.labels)
    if (held := ~rows_of_totals(labels)).all():
        return rows
    names, codes = labels.take(held)
    return rows._replace(
        numbers=rows.numbers[held],
        indicators=rows.indicators[held],
        labels=codes,
        classes=[each for each in rows.classes if each.name in names],
        held=held,
    )


def _sample(config: Config, data: Any, source: Source, recipe: Recipe) -> tuple[Table, str]:
    """Loads some rows as `train` would, whatever classes they have. Names the label column."""
    config = config.replace(duplicates="keep", max_rows=_TELLING_ROWS)
    label, unused = config.label or recipe.label, config.drop
    present = streaming.present(source, [label], recipe)
    if recipe.names or (recipe.labels and not present):  # it has a way of its own to the labels
        sample = load(config, data).table
        return sample, sample.label
    if config.label or present:
        label = find_column("label", label, source.names, source.name)
        unused = (*unused, label)
    elif config.repair != "cells":
        raise InputError(
            f"{source.name} has no column {label!r}. Name its label column with --label, or give "
            "--repair=cells if it has none."
        )
    return load(config.replace(label=_STAND_IN, drop=unused), _with_stand_in(source)).table, label


def _with_stand_in(source: Source) -> Source:
    """Adds a label column of two classes that take turns."""

    def read(names: Sequence[str]) -> Iterator[Cells]:
        for batch in source.read([name for name in names if name != _STAND_IN] or source.names[:1]):
            batch[_STAND_IN] = pa.array(np.arange(len(next(iter(batch.values())))) % 2)
            yield {name: batch[name] for name in names}

    return dataclasses.replace(source, names=(*source.names, _STAND_IN), read=read, notes=[])

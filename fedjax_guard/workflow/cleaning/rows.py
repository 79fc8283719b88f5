"""Reads all of a table that is to be repaired: every row, with its numbers as they stand."""

from typing import Any, NamedTuple

import numpy as np

from fedjax_guard.data import capacity, cells, streaming
from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.data.sources import Source
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.gathering import recipe_for
from fedjax_guard.workflow.loading import load

_TELLING_ROWS = 50_000
_BYTES_A_CELL = 10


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
        label: The label column, or None if a recipe derives the label.
        labels: Each row's index in `classes`, or -1.
        classes: In the order in which they come.
    """

    names: list[str]
    numbers: np.ndarray
    text: list[str]
    indicators: np.ndarray
    label: str | None
    labels: np.ndarray
    classes: list[Class]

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
    sample, _, settled = load(config.replace(duplicates="keep", max_rows=_TELLING_ROWS), data)
    encoding = fit_encoding(sample, np.arange(len(sample)))
    recipe, text = recipe_for(settled["dataset"], source.names), list(encoding.categories)
    own = streaming.locate(source, [*sample.names, *text], recipe)
    label = streaming.present(source, [sample.label], recipe).get(sample.label)

    numbers, indicators, labels, start = [], [], [], 0
    classes: dict[str, Class] = {}
    for table, written in streaming.read_batches(
        source, sample.names, text, label=sample.label, recipe=recipe, remove_leaks=False
    ):
        for code, row in zip(*np.unique(table.labels.codes, return_index=True), strict=True):
            if code >= 0 and label is not None:
                name, cell = table.labels.names[code], written[label][row].as_py()
                classes.setdefault(cells.key(name), Class(name, start + row, cell))
        numbers.append(table.numbers)
        indicators.append(encoding(table, np.arange(len(table))).astype(bool))
        labels.append(table.labels.among(list(classes)).clip(min=-1))
        start += len(table)
    return AllRows(
        names=[own[name] for name in sample.names],
        numbers=np.concatenate(numbers),
        text=[own[name] for name in text],
        indicators=np.concatenate(indicators),
        label=label,
        labels=np.concatenate(labels),
        classes=list(classes.values()),
    )

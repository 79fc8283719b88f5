"""Turns text columns into indicator columns."""

from typing import NamedTuple

import numpy as np

from fedjax_guard.data.table import Table
from fedjax_guard.errors import listed

MAX_CATEGORIES = 100


class Encoding(NamedTuple):
    """For each text column in use, the values that have an indicator of their own."""

    categories: dict[str, tuple[str, ...]]

    def __call__(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """One-hot encodes some rows. A missing or unknown value sets no indicator."""
        blocks = [np.zeros((len(rows), 0), np.float32)]
        for name, known in self.categories.items():
            codes = table.text[name]._replace(codes=table.text[name].codes[rows]).among(known)
            blocks.append(codes[:, None] == np.arange(len(known)))
        return np.hstack(blocks, dtype=np.float32)


def note_on_categories(table: Table) -> str | None:
    """Names the text columns that have more values than indicators."""
    wide = [
        f"{name} ({len(column.names):,})"
        for name, column in table.text.items()
        if len(column.names) > MAX_CATEGORIES
    ]
    return f"Only the {MAX_CATEGORIES} commonest values count in: {listed(wide)}." if wide else None


def fit_encoding(table: Table, rows: np.ndarray) -> Encoding:
    """Takes each text column's commonest values in the training rows.

    A value seen once would only identify its row, so a column of such values is left out.
    """
    categories = {}
    for name, (values, codes) in table.text.items():
        counts = np.bincount(codes[rows] + 1, minlength=len(values) + 1)[1:]
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
        if kept := tuple(values[code] for code in common if counts[code] > 1):
            categories[name] = kept
    return Encoding(categories)

"""Puts new values into a table's own cells, and leaves all others exactly as they are."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedjax_guard.data import cells
from fedjax_guard.data.cells import Cells
from fedjax_guard.data.sources import Source

LISTED = ("row", "column", "old", "new")
_NO_ROWS = np.zeros(0, int)


class Change(NamedTuple):
    """A column's new values.

    Attributes:
        rows: Where they go, rising.
        values: Floats; or for labels, objects as the source holds them.
        donors: For labels, a row that already bears each.
    """

    rows: np.ndarray
    values: np.ndarray
    donors: np.ndarray | None = None


def patched_batches(
    source: Source, changes: Mapping[str, Change]
) -> Iterator[tuple[Cells, pa.Table]]:
    """Yields each batch with its changes made, and the list of those, row by row."""
    start = 0
    for batch in source.batches():
        stop = start + len(next(iter(batch.values())))
        lists = [_listed("", _NO_ROWS, _NO_ROWS, _NO_ROWS)]  # Arrow cannot join no tables
        for name in filter(changes.__contains__, source.names):
            span = slice(*np.searchsorted(changes[name].rows, [start, stop]))
            rows, column = changes[name].rows[span], batch[name]
            old = column.take(rows - start)
            new = _as_cells(changes[name].values[span], column.type, bool(source.comma))
            marked = np.zeros(len(column), bool)
            marked[rows - start] = True
            batch[name] = pc.replace_with_mask(column, marked, new)
            lists.append(_listed(name, rows, old, new))
        yield batch, pa.concat_tables(lists).sort_by("row")
        start = stop


def _as_cells(values: np.ndarray, kind: pa.DataType, comma: bool) -> pa.Array:
    if values.dtype == object:
        return pa.array(values.tolist()).cast(kind)
    if not cells.is_text(pa.array([], kind)):
        rounded = values.round() if pa.types.is_integer(kind) else values
        return pa.array(rounded).cast(kind, safe=False)
    text = pa.array(values.astype(np.float32)).cast(kind)
    return pc.replace_substring(text, ".", ",") if comma else text


def _listed(name: str, rows: np.ndarray, old: Any, new: Any) -> pa.Table:
    text = [pa.array(each).cast(pa.string()) for each in (old, new)]
    return pa.table([rows, pa.repeat(name, len(rows)), *text], LISTED)


def patched_copy(data: Any, source: Source, changes: Mapping[str, Change]) -> Any:
    """Copies a DataFrame, a dict, a matrix or a pair (features, labels), and changes the copy."""
    placed = {source.names.index(name): change for name, change in changes.items()}
    if not isinstance(data, tuple | list):
        return _patched_table(data, placed, bool(source.comma))
    features = {place - 1: change for place, change in placed.items() if place}
    labels = _patched(data[1], placed[0], False) if 0 in placed else copy.copy(data[1])
    return _patched_table(data[0], features, bool(source.comma)), labels


def _patched_table(table: Any, changes: dict[int, Change], comma: bool) -> Any:
    if hasattr(table, "isetitem"):
        table = table.copy()
        for place, change in changes.items():
            table.isetitem(place, _patched(table.iloc[:, place], change, comma))
    elif hasattr(table, "items"):
        table = {
            name: _patched(column, changes[place], comma) if place in changes else copy.copy(column)
            for place, (name, column) in enumerate(table.items())
        }
    else:
        table = np.array(table)
        for place, change in changes.items():
            table[:, place] = _patched(table[:, place], change, comma)
    return table


def _patched(column: Any, change: Change, comma: bool) -> Any:
    """Copies a Series, an array or a list, with new values of the type that it holds."""
    old = np.array(column, object if isinstance(column, list) else None)
    if change.donors is not None:
        new = old[change.donors]
    elif isinstance(old[change.rows[0]], str):
        new = _as_cells(change.values, pa.string(), comma).to_numpy(zero_copy_only=False)
    else:
        typed = np.array(old[change.rows].tolist()) if old.dtype == object else old
        new = change.values.astype(typed.dtype)
    if hasattr(column, "iloc"):
        column = column.copy()
        if hasattr(column, "cat"):
            column = column.cat.add_categories(sorted(set(new) - set(column.cat.categories)))
        column.iloc[change.rows] = new
        return column
    if old.dtype.kind == "U":  # a longer string must not be cut short
        old = old.astype(np.result_type(old, new.astype(str)))
    old[change.rows] = new
    return old.tolist() if isinstance(column, list) else old

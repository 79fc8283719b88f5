"""Makes a labelled table of named columns."""

import re
from collections.abc import Sequence

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.categories import Categories, categories
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.labels import check_label_map, read_labels, rows_of_totals
from fedjax_guard.data.table import MAX_CLASSES, Table, find_column
from fedjax_guard.data.times import as_times
from fedjax_guard.errors import InputError, counted

_FEWEST_INDEXED = 20
_NAMELESS = re.compile(r"column0|Unnamed: 0(\.\d+)?|__index_level_0__")


def make_table(
    columns: Columns,
    source: str,
    *,
    label: str,
    label_map: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    drop: Sequence[str] = (),
    notes: Sequence[str] = (),
    origin: np.ndarray | None = None,
    vouched: Sequence[str] = (),
) -> Table:
    """Sorts columns into label, group, numbers and text, and leaves out rows without a label."""
    rows = len(next(iter(columns.values())))
    label = find_column("label", label, columns, source)
    group = None if group is None else find_column("client_column", group, columns, source)
    time = None if time is None else find_column("time_column", time, columns, source)
    unused = {label, group, time, *(find_column("drop", name, columns, source) for name in drop)}
    for flag, name in (("label", label), ("client_column", group)):
        if name is not None and columns[name].dtype.kind in "mM":
            raise InputError(f"--{flag}={name}: the column must hold text or numbers.")

    said = list(notes)
    headed = "column1" not in columns and len(columns) > 2
    numbers, text = _features({n: c for n, c in columns.items() if n not in unused}, headed, said)
    if not numbers and not text:
        raise InputError(" ".join([f"{source} has no column left to learn from.", *said]))
    if label_map:
        check_label_map(label_map, read_labels(columns[label]).names)
    table = Table(
        source=source,
        names=tuple(numbers),
        numbers=_matrix(numbers, rows, said),
        text=text,
        labels=read_labels(columns[label], label_map),
        groups=None if group is None else categories(columns[group]),
        times=None if time is None else as_times(time, columns[time]),
        label=label,
        origin=origin,
        vouched=tuple(vouched),
        notes=tuple(said),
    )
    _require_classes(table)
    if unlabelled := int((table.labels.codes < 0).sum()):
        note = f"Left out {counted(unlabelled, 'row')} without a label."
        return table.take(table.labels.codes >= 0, note)
    return table


def without_totals(table: Table) -> Table:
    """Leaves out a spreadsheet's row of totals."""
    if not (totals := rows_of_totals(table.labels)).any():
        return table
    name = table.labels.take(totals).names[0]
    table = table.take(~totals, f"Left out the row of totals, {name!r}.")
    _require_classes(table)
    return table


def _require_classes(table: Table) -> None:
    classes = table.labels.names
    if not 2 <= len(classes) <= MAX_CLASSES:
        found = (
            f"only one class, {classes[0]!r}" if len(classes) == 1 else f"{len(classes):,} classes"
        )
        raise InputError(
            f"--label={table.label}: {table.source} has {found}. Training needs 2 to "
            f"{MAX_CLASSES:,} classes."
        )


def _is_row_index(name: str, column: np.ndarray, headed: bool) -> bool:
    """Tells the nameless index that pandas saves, which gives the label away in a sorted file.

    Under a header it may have gaps or repeats, as after sampling or joining. Without one, the first
    column is nameless anyway, and must look like a count of the rows.
    """
    if not _NAMELESS.fullmatch(name) or not (column == column.round()).all():
        return False
    if headed or name != "column0":
        return True
    return (
        len(column) >= _FEWEST_INDEXED
        and len(np.unique(column)) == len(column)
        and np.ptp(column) < 10 * len(column)
    )


def _features(
    columns: Columns, headed: bool, notes: list[str]
) -> tuple[Columns, dict[str, Categories]]:
    text = {n: categories(c) for n, c in columns.items() if c.dtype.kind == "O"}
    numbers, left_out = {}, []
    for name, column in columns.items():
        if name in text:
            continue
        column = cells.seconds(column) if column.dtype.kind in "mM" else column
        if (
            column.dtype.kind == "f"
            and np.isfinite(column).any()
            and not _is_row_index(name, column, headed)
        ):
            numbers[name] = column
        else:
            left_out.append(name)
    if left_out:
        notes.append(
            f"Left out columns that are empty, row numbers or nested: {', '.join(left_out)}."
        )
    return numbers, text


def _matrix(numbers: Columns, rows: int, notes: list[str]) -> np.ndarray:
    """Lays the columns side by side, with one bit pattern for zero and one for missing."""
    matrix = np.empty((rows, len(numbers)), np.float32)
    unreadable = np.zeros(len(numbers), int)
    for start in range(0, rows if numbers else 0, 4096):
        with np.errstate(over="ignore"):
            block = np.array([c[start : start + 4096] for c in numbers.values()], np.float32).T
        unreadable += np.isinf(block).sum(axis=0)
        matrix[start : start + 4096] = np.where(np.isfinite(block), block + 0, np.nan)
    if unreadable.any():
        where = ", ".join(f"{n} ({c:,})" for n, c in zip(numbers, unreadable, strict=True) if c)
        notes.append(f"Took cells that are not finite numbers as missing: {where}.")
    return matrix

"""A labelled table in memory, and how named columns become one."""

import dataclasses
import hashlib
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.cells import Categories, Columns
from fedjax_guard.data.labels import check_label_map, read_labels
from fedjax_guard.data.times import as_times
from fedjax_guard.errors import InputError, suggest

MAX_CLASSES = 1000
_FEWEST_INDEXED = 20
_NAMELESS = re.compile(r"column0|Unnamed: 0(\.\d+)?|__index_level_0__")


@dataclasses.dataclass(frozen=True)
class Table:
    """Features and labels, row by row.

    Attributes:
        source: Where the rows came from.
        names: The names of the number columns.
        numbers: Their cells in float32, with NaN where missing.
        text: The text columns.
        labels: Each row's class.
        groups: Each row's device or owner, if a column names one. Never a feature.
        times: Each row's time, in any unit, if a column gives it. Never a feature.
        label: The name of the label column.
        origin: Each row's place in the source, if rows were left out; -1 if it is from another.
        test: Marks the test rows, if the data settles which they are.
        common: The rows that stand for many dropped duplicates, as pairs of a place and the code of
            a group that had the row.
        vouched: Columns that are never taken for restatements of the label.
        notes: What was changed or left out on the way, as sentences.
    """

    source: str
    names: tuple[str, ...]
    numbers: np.ndarray
    text: dict[str, Categories]
    labels: Categories
    groups: Categories | None = None
    times: np.ndarray | None = None
    label: str = "label"
    origin: np.ndarray | None = None
    test: np.ndarray | None = None
    common: tuple[tuple[int, ...], ...] = ()
    vouched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice, note: str) -> "Table":
        """Keeps some rows, and notes why."""
        return dataclasses.replace(
            self,
            numbers=self.numbers[rows],
            text={name: column.take(rows) for name, column in self.text.items()},
            labels=self.labels.take(rows),
            groups=None if self.groups is None else self.groups.take(rows),
            times=None if self.times is None else self.times[rows],
            origin=self.places()[rows],
            test=None if self.test is None else self.test[rows],
            notes=(*self.notes, note),
        )

    def without(self, columns: Collection[str], note: str) -> "Table":
        """Leaves some columns out, and notes why."""
        kept = [index for index, name in enumerate(self.names) if name not in columns]
        return dataclasses.replace(
            self,
            names=tuple(self.names[index] for index in kept),
            numbers=self.numbers if len(kept) == len(self.names) else self.numbers.take(kept, 1),
            text={name: column for name, column in self.text.items() if name not in columns},
            notes=(*self.notes, note),
        )

    def places(self) -> np.ndarray:
        """Numbers each row as its source does, from 0."""
        return np.arange(len(self)) if self.origin is None else self.origin

    def strata(self) -> np.ndarray:
        """Numbers each row's pair of group and class."""
        groups = 0 if self.groups is None else self.groups.codes.astype(np.int64) + 1
        return groups * len(self.labels.names) + self.labels.codes

    def digest(self) -> str:
        """Hashes the contents with SHA-256, whatever file or format they came in."""
        coded = [*self.text.values(), self.labels, *([self.groups] if self.groups else [])]
        names = self.names, list(self.text), [column.names for column in coded]
        digest = hashlib.sha256(repr(names).encode())
        others = [array for array in (self.times, self.test) if array is not None]
        for array in (self.numbers, *(column.codes for column in coded), *others):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def members(codes: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Groups `rows` by their code, keeping their order within each group."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)


def find_name(flag: str, wanted: str, names: Sequence[str]) -> str:
    """Finds a class or a group, whatever its letter case."""
    for name in names:
        if cells.key(name) == cells.key(wanted):
            return name
    raise InputError(f"--{flag}={wanted}: not in the data. {suggest(wanted, names)}")


def find_column(flag: str, wanted: str, names: Iterable[str], source: str) -> str:
    """Finds a column by name, in any letter case, or by position (from 0; -1 is the last)."""
    names = list(names)
    if wanted in names:
        return wanted
    matches = [name for name in names if name.casefold() == wanted.strip().casefold()]
    if len(matches) == 1:
        return matches[0]
    position = re.fullmatch(r"(?:column)?(-?\d+)", wanted)
    if position and -len(names) <= int(position[1]) < len(names):
        return names[int(position[1])]
    raise InputError(f"--{flag}={wanted}: no such column in {source}. {suggest(wanted, names)}")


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
        raise InputError(
            " ".join([f"{source} has no column to learn from, beside the label {label!r}.", *said])
        )
    if label_map:
        check_label_map(label_map, read_labels(columns[label]).names)
    table = Table(
        source=source,
        names=tuple(numbers),
        numbers=_matrix(numbers, rows, said),
        text=text,
        labels=read_labels(columns[label], label_map),
        groups=None if group is None else cells.categories(columns[group]),
        times=None if time is None else as_times(time, columns[time]),
        label=label,
        origin=origin,
        vouched=tuple(vouched),
        notes=tuple(said),
    )
    classes = table.labels.names
    if not 2 <= len(classes) <= MAX_CLASSES:
        found = (
            f"only one class, {classes[0]!r}" if len(classes) == 1 else f"{len(classes):,} classes"
        )
        raise InputError(
            f"--label={label}: {source} has {found}. Training needs 2 to {MAX_CLASSES:,} classes."
        )
    if unlabelled := np.count_nonzero(table.labels.codes < 0):
        return table.take(table.labels.codes >= 0, f"Left out {unlabelled:,} rows without a label.")
    return table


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
    text = {n: cells.categories(c) for n, c in columns.items() if c.dtype.kind == "O"}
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

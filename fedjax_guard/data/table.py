"""A labelled table in memory, and its classes and columns by name."""

import dataclasses
import hashlib
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from fedjax_guard.data.categories import Categories, key
from fedjax_guard.errors import InputError, suggest

MAX_CLASSES = 1000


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
        if key(name) == key(wanted):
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

"""Opens whatever holds a table, and streams its cells in bounded memory."""

import collections
import contextlib
import csv
import dataclasses
import glob
import os
import re
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from fedjax_guard.data import archives, cells, delimited, json_lines, memory
from fedjax_guard.data.cells import Cells, Columns
from fedjax_guard.data.layout import Layout
from fedjax_guard.errors import InputError, counted, listed

IN_MEMORY = "the given table"
MAX_COLUMNS = 4096
_BATCH_CELLS = 2**22
_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".txt", ".data", ".log", ".labeled", ".jsonl", ".ndjson")
_TABLES = (*_PARQUET, *_TEXT, *(f"{ending}.gz" for ending in _TEXT))
_PROSE = re.compile(r"read_?me|licen[cs]e", re.IGNORECASE)


@dataclasses.dataclass
class Source:
    """A table that is open, and not read yet.

    Attributes:
        name: What to call it in messages.
        names: Its columns, without padding. A name that repeats is numbered.
        read: Streams some of them.
        files: The files or archives that hold it.
        layout: How the first of those is laid out, if it is text.
        expected_rows: A guess at its rows from the files' sizes, too low if they are compressed.
        notes: What was read and passed over, as sentences. It is whole once all rows are read.
        comma: Whether its numbers have decimal commas, once one of them has shown it.
    """

    name: str
    names: tuple[str, ...]
    read: Callable[[Sequence[str]], Iterator[Cells]]
    files: Sequence[Path] = ()
    layout: Layout | None = None
    expected_rows: int = 0
    notes: list[str] = dataclasses.field(default_factory=list)
    comma: bool | None = None

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}."
            )

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Cells]:
        """Yields the rows in order, as written. Each batch is read while the last is in use."""
        batches = self.read(self.names if names is None else list(dict.fromkeys(names)))
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = pool.submit(next, batches, None)
                if any(map(len, batch.values())):
                    yield batch

    def numbers(self, batch: Cells) -> Columns:
        """Reads all of a batch's columns as numbers, with the source's decimal mark."""
        if self.comma is None:
            self.comma = cells.decimal_comma(batch)
        return {name: cells.numbers(column, bool(self.comma)) for name, column in batch.items()}


def open_source(data: Any, header: bool | None = None, label: str = "label") -> Source:
    """Opens a file, folder, glob or archive, or a table in memory.

    Args:
        data: A path; or a DataFrame, a dict of columns, a matrix, or a pair (features, labels).
        header: Whether a text file's first row names the columns. By default it is inferred.
        label: The name for the labels of a pair.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return open_files(str(data), _paths(Path(data).expanduser()), header)
    given, columns = zip(*memory.named_cells(data, label), strict=True)
    table = dict(zip(_unique(given), columns, strict=True))

    def read(names: Sequence[str]) -> Iterator[Cells]:
        rows = _BATCH_CELLS // len(table)
        for start in range(0, len(columns[0]), rows):
            yield {name: table[name][start : start + rows] for name in names}

    return Source(IN_MEMORY, tuple(table), read)


def open_files(name: str, paths: Sequence[Path], header: bool | None = None) -> Source:
    """Opens files as one table. They must have the same columns, in any order or letter case."""
    notes: list[str] = []
    with contextlib.closing(_tables(paths, header, notes)) as tables:
        first, file, names, layout = next(tables, (None, None, (), None))
        if sparse := bool(file and json_lines.is_json(file)):
            names = tuple(dict.fromkeys([*names, *(n for _, _, own, _ in tables for n in own)]))
    if first is None:
        raise InputError(f"{name} holds no table: no CSV, TSV, Parquet or Zeek file.")

    def read(wanted: Sequence[str]) -> Iterator[Cells]:
        for shown, file, own, own_layout in _tables(paths, header, notes):
            if sparse and 2 * len(own) > len(names) and json_lines.is_json(file):
                own = names  # a log leaves out a field that none of its rows has
            headless = own_layout and not own_layout.header and len(own) == len(names)
            places = _places(first, names, shown, names if headless else own)
            chosen = [places[column] for column in wanted]
            with _reading(shown):
                for columns in _batches(file, own, own_layout, chosen):
                    yield dict(zip(wanted, columns, strict=True))

    if layout and layout.skipped:
        notes.append(f"Skipped {counted(layout.skipped, 'line')} above the table.")
    if layout and not layout.header:
        notes.append("Read the first row as data, not as a header.")
    return Source(name, names, read, paths, layout, _expected_rows(paths, layout), notes)


def is_parquet(path: Path) -> bool:
    """Tells a Parquet file by its name."""
    return path.suffix.lower() in _PARQUET


def _expected_rows(paths: Sequence[Path], layout: Layout | None) -> int:
    if layout:
        return int(sum(path.stat().st_size for path in paths) / layout.row_length)
    rows = 0
    for path in filter(is_parquet, paths):
        with _reading(PurePosixPath(path)):
            rows += parquet.read_metadata(path).num_rows
    return rows


def _paths(path: Path) -> list[Path]:
    found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found:
        raise InputError(f"{path}: no such file.")
    inside = (archives.listing(each, _TABLES) if each.is_dir() else [each] for each in found)
    return list(dict.fromkeys(file for files in inside for file in files))


def _tables(
    paths: Sequence[Path], header: bool | None, notes: list[str]
) -> Generator[tuple[PurePosixPath, Path, tuple[str, ...], Layout | None], None, None]:
    """Yields each table's name, file, columns and layout. Among several, prose is passed over."""
    read, passed = [], []
    for path in paths:
        packed = path.suffix.lower() in archives.SUFFIXES
        for name, file in archives.walk(path, _TABLES) if packed else [(PurePosixPath(path), path)]:
            several = packed or len(paths) > 1
            if several and _PROSE.match(name.name):
                passed.append(name.name)
                continue
            with _reading(name):
                names, layout = _head(file, header)
            if several and len(names) < 2:
                passed.append(name.name)
                continue
            read.append(name.name)
            yield name, file, _unique(names), layout
    said = [f"Read {len(read):,} files: {listed(read)}."] * (len(read) > 1)
    said += [f"Passed over: {listed(passed)}."] * bool(passed)
    notes += [note for note in said if note not in notes]


def _head(file: Path, header: bool | None) -> tuple[list[str], Layout | None]:
    if is_parquet(file):
        return parquet.read_schema(file).names, None
    if json_lines.is_json(file):
        return json_lines.read_names(file), None
    layout = delimited.read_layout(file, header)
    return layout.names, layout


def _batches(
    file: Path, own: Sequence[str], layout: Layout | None, chosen: list[int]
) -> Iterator[list[pa.Array]]:
    if layout:
        for columns in delimited.read_cells(file, layout):
            yield [columns[index] for index in chosen]
        return
    if json_lines.is_json(file):
        yield from json_lines.read_cells(file, [own[index] for index in chosen])
        return
    with parquet.ParquetFile(file, buffer_size=2**18, pre_buffer=False) as table:
        names = table.schema_arrow.names
        wanted = [names[index] for index in chosen] if len(set(names)) == len(names) else None
        for batch in table.iter_batches(_BATCH_CELLS // len(names), columns=wanted):
            yield [_plain(batch[names[index] if wanted else index]) for index in chosen]


def _plain(column: pa.Array) -> pa.Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


@contextlib.contextmanager
def _reading(name: PurePosixPath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (pa.ArrowException, csv.Error, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: cannot be read as a table. {str(error)[:400]}") from error


def _places(
    first: PurePosixPath, names: Sequence[str], other: PurePosixPath, own: Sequence[str]
) -> dict[str, int]:
    """Finds each of the first file's columns in another."""
    keys, own_keys = ([name.casefold() for name in each] for each in (names, own))
    if odd := set(keys) ^ set(own_keys):
        raise InputError(
            f"{other} and {first} differ in their columns, such as {min(odd)!r}. Name only files "
            "of one kind, with a pattern such as 'logs/conn*.log'."
        )
    exact, loose = ({name: index for index, name in enumerate(each)} for each in (own, own_keys))
    return {name: exact.get(name, loose[name.casefold()]) for name in names}


def _unique(names: Sequence[str]) -> tuple[str, ...]:
    """Strips the names, and numbers those that repeat so that no column hides another."""
    found: dict[str, None] = {}
    copies = collections.Counter[str]()
    for name in map(str.strip, names):
        unique = name
        while unique in found:
            copies[name] += 1
            unique = f"{name}_{copies[name]}"
        found[unique] = None
    return tuple(found)

"""Reads a source into memory, and decides which of its columns are numbers."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from fedjax_guard.data import cells
from fedjax_guard.data.categories import categories
from fedjax_guard.data.cells import Cells, Columns
from fedjax_guard.data.sources import Source
from fedjax_guard.errors import InputError

_EXACT_IN_FLOAT32 = 2**24
_TELLING_ROWS = 1000


def read_columns(
    source: Source,
    verbatim: Collection[str] = (),
    batches: Callable[[Sequence[str]], Iterator[Cells]] | None = None,
) -> Columns:
    """Reads each column as numbers if most of its cells are, and else as text.

    Args:
        source: The table.
        verbatim: Columns whose strings stay strings, such as labels and times.
        batches: Streams the rows to keep, the same at each call. By default, all.
    """
    batches = batches or source.batches
    pieces: dict[str, list[np.ndarray]] = {name: [] for name in source.names}
    text = None
    for batch in batches(source.names):
        if text is None:
            text = {name for name in batch if _starts_as_text(batch[name], name in verbatim)}
        strings = {n: c for n, c in batch.items() if n not in text and _may_be_numbers(c)}
        numbers = source.numbers(strings)
        for name, column in batch.items():
            piece = numbers[name] if name in numbers else _other(column)
            pieces[name].append(piece if name in verbatim else _compact(piece))
    if text is None:
        raise InputError(f"{source.name} has no rows.")
    columns = {name: join(pieces.pop(name)) for name in source.names}

    # The top of a column may mislead, and a cell must mean the same wherever it stands.
    for name in text.difference(verbatim):
        found = categories(columns[name])
        values = source.numbers({name: pa.array([*found.names, ""])})[name][found.codes]
        columns[name] = values if cells.are_mostly_numbers(values) else columns[name]
    floats = [name for name, column in columns.items() if column.dtype.kind == "f"]
    if wordy := [name for name in floats if not cells.are_mostly_numbers(columns[name])]:
        again = [[cells.text(batch[name]) for name in wordy] for batch in batches(wordy)]
        columns |= zip(wordy, map(np.concatenate, zip(*again, strict=True)), strict=True)
    return columns


def _starts_as_text(column: pa.Array, verbatim: bool) -> bool:
    if cells.is_text(column):
        return verbatim or not cells.are_mostly_numbers(cells.numbers(column[:_TELLING_ROWS]))
    return pa.types.is_boolean(column.type)


def _may_be_numbers(column: pa.Array) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null
    return cells.is_text(column) or any(is_kind(column.type) for is_kind in kinds)


def _other(column: pa.Array) -> np.ndarray:
    """Gives text or times. Nested and binary cells count as missing."""
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        return column.to_numpy(zero_copy_only=False)
    if _may_be_numbers(column) or pa.types.is_primitive(column.type):
        return cells.text(column)
    return np.full(len(column), np.nan, np.float32)


def _compact(piece: np.ndarray) -> np.ndarray:
    """Halves the size of numbers, unless some are so large that neighbours would merge."""
    if piece.dtype != np.float64:
        return piece
    large = np.abs(piece[np.isfinite(piece)]).max(initial=0) > _EXACT_IN_FLOAT32
    return piece if large else piece.astype(np.float32)


def join(pieces: list[np.ndarray]) -> np.ndarray:
    """Joins a column's pieces, as text if the files disagree on its type."""
    if len({piece.dtype.kind for piece in pieces}) > 1:
        pieces = [cells.text(pa.array(piece)) for piece in pieces]
    return np.concatenate(pieces)

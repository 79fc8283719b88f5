"""Streams the cells of a text file: CSV, its relatives, or a Zeek log, gzipped or not."""

import gzip
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fedjax_guard.data.cells import holds
from fedjax_guard.data.layout import ZEEK_GAP, Layout, find_layout
from fedjax_guard.errors import InputError, counted

_HEAD_LINES = 100
_LONGEST_LINE = _BLOCK_BYTES = 2**22
_NOT_UTF8 = "not UTF-8 text. Save it as CSV in UTF-8."
_OPEN_QUOTE = "Look for a quotation mark that is not closed."


def read_layout(path: Path, header: bool | None) -> Layout:
    """Finds how a file is laid out, from its first lines."""
    opener: Any = gzip.open if _is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            whole = iter(lambda: file.readline(_LONGEST_LINE), "")
            lines = list(itertools.islice(whole, _HEAD_LINES))
    except UnicodeDecodeError as error:
        raise InputError(_NOT_UTF8) from error
    if not any(map(str.strip, lines)):
        raise InputError("the file is empty.")
    if lines[0].startswith("[{") or lines[0].strip() in ("[", "{"):
        raise InputError("this is a JSON document. Save it as CSV, or with one JSON object a line.")
    return find_layout(lines, header)


def read_cells(path: Path, layout: Layout) -> Iterator[list[pa.Array]]:
    """Yields every column's strings, a few megabytes at a time, without blank rows.

    A row with too few or too many cells is an error that names its line.
    """
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        blank = not row.text.replace(layout.delimiter, "").strip()
        if blank or (layout.zeek and row.text.startswith("#")):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(layout.width)]
    try:
        with (
            open_bytes(path) as stream,
            csv.open_csv(
                stream,
                csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    skip_rows=len(layout.above),
                    column_names=names,
                ),
                csv.ParseOptions(
                    delimiter=layout.delimiter,
                    quote_char=False if layout.zeek else '"',
                    newlines_in_values=not layout.zeek,
                    invalid_row_handler=on_ragged,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ) as reader,
        ):
            for batch in reader:
                yield _named_columns(_without_filler(batch, layout).columns, layout)
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(_describe(ragged[0], layout)) from error
        if "UTF8" in str(error):
            raise InputError(_NOT_UTF8) from error
        if "straddl" in str(error):
            raise InputError(f"a row is longer than 4 MiB. {_OPEN_QUOTE}") from error
        if "Empty CSV" not in str(error) and "skip initial" not in str(error):  # a bare header
            raise


def open_bytes(path: Path) -> pa.NativeFile:
    """Opens a file, through gzip if its name says so."""
    return pa.input_stream(path, "gzip" if _is_gzipped(path) else None)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _describe(row: Any, layout: Layout) -> str:
    advice = _OPEN_QUOTE if '"' in row.text else "Mend or remove it."
    return (
        f"line {row.number:,} (blank lines aside) has {counted(row.actual_columns, 'cell')}, not "
        f"{layout.width:,}: {row.text[:60]!r}. {advice}"
    )


def _without_filler(batch: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    """Drops rows of empty cells, and the header, which files joined end to end repeat."""
    last = range(min(layout.width, len(layout.names)))[-2:]
    unwanted = _rows_equal_to(batch, dict.fromkeys(range(layout.width), ""))
    if layout.header:
        unwanted |= _rows_equal_to(batch, {index: layout.names[index] for index in last})
    return batch.filter(~unwanted) if unwanted.any() else batch


def _rows_equal_to(batch: pa.RecordBatch, wanted: dict[int, str]) -> np.ndarray:
    equal = np.ones(len(batch), bool)
    for index, cell in wanted.items():
        if equal.any():
            trimmed = pc.utf8_trim_whitespace(batch[index]).fill_null("")
            equal &= pc.equal(trimmed, cell).to_numpy(zero_copy_only=False)
    return equal


def _named_columns(columns: list[pa.Array], layout: Layout) -> list[pa.Array]:
    """Gives one column for each name, and refuses cells that belong to none."""
    added = len(layout.names) - layout.width
    if added > 0:
        parts = pc.split_pattern(columns[-1], ZEEK_GAP, max_splits=added)
        return [*columns[:-1], *(pc.list_element(parts, index) for index in range(added + 1))]
    for cells in columns[len(layout.names) :]:
        if stray := [cell for cell in cells.drop_null().unique().to_pylist() if cell.strip()]:
            raise InputError(f"the cell {stray[0]!r} stands past the last column.")
    for cells in columns:
        _refuse_joined_rows(cells, layout)
    return columns[: len(layout.names)]


def _refuse_joined_rows(cells: pa.Array, layout: Layout) -> None:
    if not holds(cells, "\n"):
        return
    for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
        if cell.count(layout.delimiter) >= layout.width - 1:
            raise InputError(f"a stray quotation mark joins rows into the cell {cell[:60]!r}.")

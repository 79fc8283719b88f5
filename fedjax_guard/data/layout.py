"""Finds where the table in a text file starts, and whether it starts with names.

DuckDB's own guess takes one ragged row for a reason to skip every row above it, or to read whole
lines as one column, and takes a first row with a `?` in it for the header.
"""

import collections
import csv
from typing import NamedTuple

from fedjax_guard.data import cells

_DELIMITERS = "\t;|,"  # the comma loses a tie, since it may be a decimal mark


class Layout(NamedTuple):
    """How delimited text is laid out.

    Attributes:
        delimiter: What separates cells.
        skipped: How many lines stand above the table.
        header: Whether its first row holds the names.
        names: Each column's name; `column0` and so on where the file gives none.
        decimal_comma: Whether some numbers are written like 1,5.
    """

    delimiter: str
    skipped: int
    header: bool
    names: list[str]
    decimal_comma: bool


def find_layout(lines: list[str], header: bool | None) -> Layout:
    """Reads the layout off a file's first lines. Only lines above a header are ever skipped.

    Example:
        >>> find_layout(["Flows in May", "bytes;label", "1,5;scan", "?;benign"], None)
        Layout(delimiter=';', skipped=1, header=True, names=['bytes', 'label'], decimal_comma=True)
    """
    delimiter = max(_DELIMITERS, key=lambda mark: _usual_width(_rows(lines, mark))[1])
    rows = _rows(lines, delimiter)
    width, _ = _usual_width(rows)
    found = None if header is False else _header_line(rows, width)
    header = found is not None if header is None else header
    start = min(rows) if found is None else found
    first = rows[start]
    while len(first) > width and not first[-1]:
        first = first[:-1]
    names = [(header and name) or f"column{i}" for i, name in enumerate(first)]
    comma = any(cells.has_decimal_comma(cell) for row in rows.values() for cell in row)
    return Layout(delimiter, start, header, names, comma)


def _rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """Splits lines into cells, and gives each row that is not blank by its first line."""
    reader, rows, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), {}, 0
    for row in reader:
        if lines[line].strip():
            rows[line] = [cell.strip() for cell in row]
        line = reader.line_num
    return rows


def _usual_width(rows: dict[int, list[str]]) -> tuple[int, int]:
    """Gives the commonest number of cells above one, and how many rows have it."""
    widths = collections.Counter(len(row) for row in rows.values() if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _header_line(rows: dict[int, list[str]], width: int) -> int | None:
    """Finds the row, above all data, that has words where the others have numbers."""
    full = {line: row for line, row in rows.items() if 2 * sum(map(bool, row)) > width}
    if not full:
        return None
    (top, first), *rest = full.items()
    if width > 3 and first[:-1] == [str(i) for i in range(width - 1)]:
        return top  # the names that pandas gives to the columns of an array
    below = list(zip(*(row for _, row in rest if len(row) == width), strict=True))
    numeric = [
        i
        for i, column in enumerate(below)
        if sum(map(cells.is_number, column)) >= max(1, sum(map(cells.is_word, column)))
    ]
    if not numeric:  # with only text to go by, a name is what does not come again
        repeats = any(cell in column for cell, column in zip(first, below, strict=False))
        return None if repeats or any(map(cells.is_number, first)) else top
    words = {}
    for line, row in full.items():
        telling = [row[i] for i in numeric if i < len(row)]
        if sum(map(cells.is_word, telling)) < max(1, sum(map(cells.is_number, telling))):
            break
        words[line] = sum(map(cells.is_word, row))
    return max(words, key=words.__getitem__, default=None)

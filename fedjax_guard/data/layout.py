"""Finds where the table in a text file starts, and whether it starts with names.

The sniffers of CSV libraries take one ragged row for a reason to skip every row above it, or to
read whole lines as one column, and take a first row with a `?` in it for the header.
"""

import collections
import csv
import itertools
import math
import re
import statistics
from typing import NamedTuple

from fedjax_guard.data import cells

ZEEK_GAP = "   "  # labelled Zeek logs, such as IoT-23's, add their columns with this between
_DELIMITERS = "\t;|,"  # the comma loses a tie, since it may be a decimal mark


class Layout(NamedTuple):
    """How delimited text is laid out.

    Attributes:
        delimiter: What separates cells.
        skipped: How many lines stand above the table.
        header: Whether its first row holds the names.
        names: Each column's name; `column0` and so on where the file gives none.
        above: The lines above the first row of data, as written.
        width: The cells in a row. There are more than names if rows end in a delimiter.
        row_length: The mean number of characters in the first rows.
        zeek: Whether it is a Zeek log, which quotes nothing and has comments that start with #.
    """

    delimiter: str
    skipped: int
    header: bool
    names: list[str]
    above: list[str]
    width: int
    row_length: float
    zeek: bool = False


def find_layout(lines: list[str], header: bool | None) -> Layout:
    """Reads the layout off a file's first lines. Only titles above the table are skipped.

    Example:
        >>> find_layout(["Flows in May", "bytes;label", "1,5;scan", "?;benign"], None)[:4]
        (';', 1, True, ['bytes', 'label'])
    """
    comments = list(itertools.takewhile(lambda line: line.startswith("#"), lines))
    if fields := next((line for line in comments if re.match(r"#fields\W", line)), None):
        delimiter = fields[len("#fields")]
        *names, last = fields.strip().split(delimiter)[1:]
        width, length = len(names) + 1, _mean_length(lines[len(comments) :])
        names += last.split(ZEEK_GAP)
        return Layout(delimiter, 0, True, names, comments, width, length, zeek=True)

    delimiter = max(_DELIMITERS, key=lambda mark: _usual_width(_rows(lines, mark))[1])
    rows = _rows(lines, delimiter)
    width, _ = _usual_width(rows)
    found = None if header is False else _header_line(rows, width)
    header = found is not None if header is None else header
    untitled = (line for line, row in rows.items() if not _is_title(row, width))
    start = next(untitled) if found is None else found
    first = rows[start]
    while len(first) > width and not first[-1]:
        first = first[:-1]
    names = [(header and name) or f"column{i}" for i, name in enumerate(first)]
    if width < len(names) or any(any(row[len(names) :]) for n, row in rows.items() if n > start):
        width = len(names)
    data = min((line for line in rows if line > start), default=len(lines)) if header else start
    return Layout(delimiter, start, header, names, lines[:data], width, _mean_length(lines[data:]))


def _is_title(row: list[str], width: int) -> bool:
    return 2 * len(row) <= width and cells.is_word(row[0])


def _mean_length(lines: list[str]) -> float:
    return statistics.fmean([len(line) for line in lines if line.strip()] or [math.inf])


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

"""Reads a column's cells as text, or as numbers however they are written."""

import math
import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedjax_guard.errors import InputError

Cells = dict[str, pa.Array]
"""Some rows of each column as their source holds them. An empty cell is null."""

Columns = dict[str, np.ndarray]
"""Floats with NaN where a cell is missing, objects with '' there, or dates and times."""

WORD = -math.inf
"""What text becomes among numbers. An infinite number, of either sign, becomes +∞."""

_NO_NUMBER = frozenset(
    ["", "?", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "(empty)", "\\n"]
)
PLAIN_NUMBER = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$"
_NEGATIVE = re.compile(r"\((.+)\)|([^+-]+)-")  # as spreadsheets and ledgers write it
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d+)?")
_DOTTED_WHOLE = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3}){1,2}")  # more groups may be an address
_DOTTED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([. ]\d{3})+,\d+")
_SURE_POINT = r"^[+-]?(0?\.\d+|\d{4,}\.\d+|\d+\.(\d{1,2}|\d{4,}))$"
_SURE_DOTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3}){2}$"
_TELLING_ROWS = 1000


def is_text(cells: pa.Array) -> bool:
    """Tells whether cells are strings, which may yet spell numbers."""
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def text(cells: pa.Array) -> np.ndarray:
    """Gives cells as strings, with '' where missing. Equal cells share one string."""
    distinct = cells.dictionary_encode()
    spellings = distinct.dictionary.cast("str").to_pylist()
    if pa.types.is_floating(cells.type):
        spellings = ["" if cell == "nan" else cell for cell in spellings]
    codes = np.nan_to_num(distinct.indices.to_numpy(zero_copy_only=False), nan=-1).astype(int)
    return np.array([*spellings, ""], object)[codes]


def numbers(cells: pa.Array, comma: bool = False) -> np.ndarray:
    """Reads cells as floats, with NaN where missing and `WORD` for other text.

    Args:
        cells: Strings, or cells of a type of their own.
        comma: Whether 1,234 has three decimals and 1.234 none, unless the column shows otherwise.

    Example:
        >>> numbers(pa.array(["0x1f", " 1,5", "(2.45)", "?", "-Infinity", "tcp"])).tolist()
        [31.0, 1.5, -2.45, nan, inf, -inf]
    """
    if pa.types.is_timestamp(cells.type) or pa.types.is_duration(cells.type):
        return seconds(cells.to_numpy(zero_copy_only=False))
    if pa.types.is_temporal(cells.type):
        cells = cells.cast("str")
    if not is_text(cells):
        return _floats(cells)
    if not (comma and holds(cells, ".")):
        try:
            _floats(_pointed(cells[:32], comma))  # a cast is slow to fail
            return _floats(_pointed(cells, comma))
        except pa.ArrowInvalid:
            pass
    cells = pc.utf8_trim_whitespace(cells)
    if holds(cells, "."):
        comma = (comma or _shows(cells, _SURE_DOTS)) and not _shows(cells, _SURE_POINT)
    plain = pc.match_substring_regex(cells, r"^-?\d+$" if comma else PLAIN_NUMBER)
    is_plain = plain.fill_null(False).to_numpy(zero_copy_only=False)
    others = cells.filter(~is_plain).fill_null("").dictionary_encode()
    meanings = np.array([_number(cell, comma) for cell in others.dictionary.to_pylist()])
    values = np.empty(len(cells))
    values[is_plain] = _floats(cells.filter(is_plain))
    values[~is_plain] = meanings[others.indices.to_numpy()]
    return values


def seconds(times: np.ndarray) -> np.ndarray:
    """Turns time stamps or spans of time into numbers."""
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")


def _pointed(cells: pa.Array, comma: bool) -> pa.Array:
    cells = pc.ascii_trim_whitespace(cells) if holds(cells, " ") else cells
    return pc.replace_substring(cells, ",", ".") if comma else cells


def _floats(cells: pa.Array) -> np.ndarray:
    cells = cells if cells.type == pa.float32() else cells.cast(pa.float64(), safe=False)
    values = cells.to_numpy(zero_copy_only=False)
    return np.where(values == WORD, math.inf, values) if WORD in values else values


def holds(cells: pa.Array, mark: str) -> bool:
    """Looks for a character in all strings at once. It may find one in rows sliced away."""
    characters = cells.buffers()[2]
    return characters is not None and ord(mark) in characters.to_pybytes()


def _shows(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def are_mostly_numbers(values: np.ndarray) -> bool:
    """Tells whether a column that was read as numbers has at least as many of those as words."""
    return bool(np.count_nonzero(values > WORD) >= np.count_nonzero(values == WORD))


def decimal_comma(columns: Mapping[str, pa.Array]) -> bool | None:
    """Tells whether a comma in a number is its decimal mark, or gives None if none has one."""
    doubtful, strings = None, {name: cells for name, cells in columns.items() if is_text(cells)}
    for column, cells in strings.items():
        if not holds(cells, ",") or not are_mostly_numbers(numbers(cells[:_TELLING_ROWS])):
            continue
        for cell in cells.filter(pc.match_substring(cells, ",")).unique().to_pylist():
            digits = _bare(cell)[0]
            decimal, grouped = _has_decimal_comma(digits), bool(_THOUSANDS.fullmatch(digits))
            if decimal != grouped:
                return decimal
            doubtful = (column, cell) if decimal else doubtful
    if not doubtful:
        return None
    if any(_shows(cells, _SURE_POINT) for cells in strings.values()):
        return False
    raise InputError(
        f"Column {doubtful[0]!r} holds {doubtful[1]!r}, whose comma may mark decimals or "
        "thousands. Save the table with decimal points and no thousands separators."
    )


def as_numbers(column: np.ndarray) -> np.ndarray:
    """Gives a column as floats, should it be text."""
    if column.dtype.kind != "O":
        return column
    strings = pa.array(column, pa.string())
    return numbers(strings, bool(decimal_comma({"": strings})))


def is_number(cell: str) -> bool:
    """Tells whether a cell holds a finite number, with either decimal mark."""
    return math.isfinite(_number(cell, comma=True))


def is_word(cell: str) -> bool:
    """Tells whether a cell is neither a number nor a mark for a missing or infinite one."""
    return _number(cell, comma=True) == WORD


def _has_decimal_comma(cell: str) -> bool:
    return bool(_DECIMAL_COMMA.fullmatch(cell) or _DOTTED_THOUSANDS.fullmatch(cell))


def _bare(cell: str) -> tuple[str, float]:
    """Takes a cell's brackets and signs of currency or percentage off, as a factor."""
    cell = unicodedata.normalize("NFKC", cell).strip().strip('"').casefold().replace("\u2212", "-")
    cell = re.sub(r"\s?[$€£¥]\s?", "", cell)
    negative = _NEGATIVE.fullmatch(cell)
    cell, sign = (negative[1] or negative[2], -1) if negative else (cell, 1)
    return cell.removesuffix("%").strip(), sign / 100 if cell.endswith("%") else sign


def _number(cell: str, comma: bool) -> float:
    if cell.strip().casefold() in _NO_NUMBER:
        return math.nan
    cell, factor = _bare(cell)
    grouped = _THOUSANDS.fullmatch(cell)
    if (_has_decimal_comma(cell) and (comma or not grouped)) or (
        comma and _DOTTED_WHOLE.fullmatch(cell)
    ):
        cell = re.sub(r"[.\s]", "", cell).replace(",", ".")
    elif grouped:
        cell = re.sub(r"[,'’\s]", "", cell)
    try:
        value = factor * float(int(cell, 16) if "0x" in cell[:3] else cell.replace("_", "?"))
    except (ValueError, OverflowError):
        return WORD
    return abs(value) if math.isinf(value) else value

"""Decides what a column's cells mean: numbers, or categories."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
_PLAIN = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$"
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}|(-?\d+)\.0*")
_NEGATIVE = re.compile(r"\((.+)\)|([^+-]+)-")  # as spreadsheets and ledgers write it
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d+)?")
_DOTTED_WHOLE = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3}){1,2}")  # more groups may be an address
_DOTTED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([. ]\d{3})+,\d+")
_SURE_POINT = r"^[+-]?(0?\.\d+|\d{4,}\.\d+|\d+\.(\d{1,2}|\d{4,}))$"
_SURE_DOTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3}){2}$"
_TELLING_ROWS = 1000


class Categories(NamedTuple):
    """A column of names: the distinct ones in order, and each row's index (-1 when missing)."""

    names: tuple[str, ...]
    codes: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Categories":
        """Keeps some rows, and only the names that they use."""
        codes = self.codes[rows]
        used = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(self.names)))
        renumbered = np.full(len(self.names) + 1, -1, np.int32)
        renumbered[used] = np.arange(len(used))
        return Categories(tuple(self.names[index] for index in used), renumbered[codes])

    def among(self, names: Sequence[str]) -> np.ndarray:
        """Gives each row's index in `names`, however spelt: -1 if missing, -2 if not there."""
        index = {key(name): code for code, name in enumerate(names)}
        found = [index.get(key(name), -2) for name in self.names]
        return np.array([*found, -1], np.int32)[self.codes]

    def renamed(self, names: Sequence[str]) -> "Categories":
        """Gives each name a new one. Those that become equal merge, and '' is missing."""
        return _merged(names, self.codes)

    def spelt_out(self) -> np.ndarray:
        """Gives each row's name, or ''."""
        return np.array([*self.names, ""], object)[self.codes]


def key(name: str) -> str:
    """Gives what all spellings of a name share.

    Example:
        >>> key(" DDoS "), key("1.0")
        ('ddos', '1')
    """
    return unicodedata.normalize("NFKC", _tidy(name)).casefold()


def plain(names: Sequence[str]) -> tuple[str, ...]:
    """Gives the names' keys, in an order that depends on these names alone.

    Example:
        >>> plain(["UDP", "tcp"]), plain(["10", "2"])
        (('tcp', 'udp'), ('2', '10'))
    """
    return _merged([key(name) for name in names], np.zeros(0, int)).names


def _tidy(name: str) -> str:
    name = _unquoted(name).strip().strip("\0")
    whole = _WHOLE.fullmatch(name)
    return whole[1] or whole[2] if whole else name


def _unquoted(cell: str) -> str:
    """Takes off the quotation marks that a CSV reader leaves when a space stands before them."""
    return cell.strip()[1:-1] if cell.startswith(' "') and cell.rstrip().endswith('"') else cell


def categories(cells: np.ndarray) -> Categories:
    """Groups equal cells, whatever their letter case or padding, under the commonest spelling.

    Example:
        >>> found = categories(np.array(["udp", " TCP", "tcp", "tcp", ""], dtype=object))
        >>> found.names, found.codes.tolist()
        (('tcp', 'udp'), [1, 0, 0, 0, -1])
    """
    if cells.dtype.kind == "f":
        values, codes = np.unique(cells, return_inverse=True)
        names = tuple(np.format_float_positional(v, trim="-") for v in values[~np.isnan(values)])
        return Categories(names, np.where(np.isnan(cells), -1, codes).astype(np.int32))
    seen: dict[object, int] = {}
    codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in cells), np.int32, len(cells))
    return _merged(["" if cell is None else str(cell) for cell in seen], codes)


def _merged(spellings: Sequence[str], codes: np.ndarray) -> Categories:
    spellings = [_tidy(spelling) for spelling in spellings]
    counts = np.bincount(codes + 1, minlength=len(spellings) + 1)[1:]
    keys, commonest = [key(spelling) for spelling in spellings], dict[str, str]()
    for index in np.argsort(-counts, kind="stable"):
        commonest.setdefault(keys[index], spellings[index])
    distinct = sorted(commonest.keys() - {""})
    if all(re.match(_PLAIN, name) for name in distinct):
        distinct.sort(key=float)
    order = {name: code for code, name in enumerate(distinct)}
    merged = np.array([*(order.get(name, -1) for name in keys), -1], np.int32)
    return Categories(tuple(commonest[name] for name in distinct), merged[codes])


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
    plain = pc.match_substring_regex(cells, r"^-?\d+$" if comma else _PLAIN)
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

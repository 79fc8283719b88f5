"""Finds columns that tell when or where a row was captured, and not what it holds.

Each attack is captured at a time of its own, between hosts of its own. A model that reads those
scores well on the capture and on nothing else. No label is read here.
"""

import collections
import re
from collections.abc import Collection

import numpy as np

from fedjax_guard.data.cells import Columns

TIME, ADDRESS, IDENTIFIER = "time stamps", "addresses", "identifiers"

_SIDE = "(src|dst|source|dest|destination|orig|resp|client|server|remote|local)"
_UNIT = "( (s|sec|(milli)?seconds|ms|us|ns|utc|unix|epoch|relative))?"
_BASE = "( (int|dec|decimal|hex|num|numeric|encoded))?"
_NAMES = {
    TIME: rf"((.* )?(time ?stamp|date ?time|ts|date|[sl]time)|time|seen|epoch){_UNIT}"
    rf"|(.* )?(start|end|first|last|frame|event|capture|unix|utc) ?(time|seen){_UNIT}",
    ADDRESS: rf"((id|arp|eth|ip|ipv[46]) )?{_SIDE} ?((proto )?ip(v[46])?|mac|addr(ess)?|host|h)"
    rf"( ?addr(ess)?)?{_BASE}|(ip|ipv[46]|mac|eth) ?({_SIDE}|addr(ess)?){_BASE}|[sd]addr",
    IDENTIFIER: r"(.* )?(u?uid|guid)|(flow|session|device|sensor|user|host|node|row|record) ?id",
}
_PARTS_OF_TIMES = {"year", "month", "day", "hour", "minute", "second"}
_NAMES_OF_COUNTERS = r"(.* )?(id|no|index|idx|unnamed \d+)"

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CELLS = {
    ADDRESS: r"\d{1,3}(\.\d{1,3}){3}\b|([\da-f]{2}[:-]){5}[\da-f]{2}|([\da-f]{4}\.){2}[\da-f]{4}$"
    r"|\[?(([\da-f]{1,4}:){7}|[\da-f:]*::)",
    TIME: r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/]){2}\d\d|(\d\d?\.){2}\d{4}|(\d\d\.){2}\d\d$|\d{8}t\d\d"
    rf"|\d\d?\W+{_MONTH}\W+\d\d|(\w+,? )?{_MONTH}\W+\d\d?\b|(.* )?\d\d?:\d\d(:\d\d|\.\d|$| [ap]m)",
}
_UNIX_TIMES = 1e9, 2.2e9  # the years 2001 to 2039
_TELLING_ROWS = 2000
_FEWEST_ROWS = 50  # in fewer, values may differ by chance


def words(name: str) -> str:
    """Splits a column's name into words.

    Example:
        >>> words("srcIP"), words(" id.orig_h")
        ('src ip', 'id orig h')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return " ".join(re.findall(r"[^\W_]+", spaced))


def by_name(names: Collection[str]) -> dict[str, str]:
    """Gives the kind of each column whose name gives it away. No row is read."""
    kinds = {
        name: kind
        for name in names
        for kind, pattern in _NAMES.items()
        if re.fullmatch(pattern, words(name))
    }
    parts = [name for name in names if words(name) in _PARTS_OF_TIMES]
    return kinds | dict.fromkeys(parts, TIME) if len(parts) > 2 else kinds


def by_cells(columns: Columns) -> dict[str, str]:
    """Gives the kind of each column whose cells give it away."""
    return {name: kind for name, column in columns.items() if (kind := _of_column(name, column))}


def _of_column(name: str, column: np.ndarray) -> str | None:
    if column.dtype.kind == "O":
        return _of_text(column)
    if column.dtype.kind == "f":
        return _of_numbers(words(name), column)
    return TIME if column.dtype.kind == "M" else None


def _of_text(column: np.ndarray) -> str | None:
    spread = (cell.strip().casefold() for cell in _spread(column))
    filled = [cell for cell in spread if cell.strip("0.-?")]
    for kind, pattern in _CELLS.items():
        if 2 * sum(bool(re.match(pattern, cell)) for cell in filled) > len(filled):
            return kind
    if len(column) < _FEWEST_ROWS or 2 * len(set(filled)) <= min(len(column), _TELLING_ROWS):
        return None
    singles = sum(count == 1 for count in collections.Counter(column).values())
    return IDENTIFIER if 2 * singles > len(column) else None


def _of_numbers(name: str, column: np.ndarray) -> str | None:
    some = _spread(column)
    some = some[np.isfinite(some) & (some != 0)].astype(np.float64)
    if 2 * len(some) <= min(len(column), _TELLING_ROWS):
        return None
    low, high = np.quantile(some, [0.01, 0.99])
    for unit in (1, 1e3, 1e6, 1e9):
        if _UNIX_TIMES[0] * unit < low < high < min(_UNIX_TIMES[1] * unit, 1.2 * low):
            return TIME
    # A scan counts through ports, and they are no less a feature for it.
    if len(column) < _FEWEST_ROWS or (some != some.round()).any() or re.search(r"port\b", name):
        return None
    if re.fullmatch(_NAMES_OF_COUNTERS, name) and 2 * len(np.unique(some)) > len(some):
        return IDENTIFIER
    with np.errstate(invalid="ignore"):
        steps = np.diff(column)
    if (steps > 0).all() or np.mean(steps == 1) > 0.9:
        return IDENTIFIER
    shuffled = len(np.unique(some)) == len(some) and high - low < 2 * len(column)
    return IDENTIFIER if shuffled and len(np.unique(column)) == len(column) else None


def _spread(column: np.ndarray) -> np.ndarray:
    return column[:: max(1, len(column) // _TELLING_ROWS)]

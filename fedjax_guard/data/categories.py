"""Columns of names, which match whatever their letter case or padding."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.cells import PLAIN_NUMBER

_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}|(-?\d+)\.0*")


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
    if all(re.match(PLAIN_NUMBER, name) for name in distinct):
        distinct.sort(key=float)
    order = {name: code for code, name in enumerate(distinct)}
    merged = np.array([*(order.get(name, -1) for name in keys), -1], np.int32)
    return Categories(tuple(commonest[name] for name in distinct), merged[codes])

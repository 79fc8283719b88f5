"""How a table's columns become a model's features."""

import itertools
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.encoding import Encoding
from fedjax_guard.data.scaling import Scaler
from fedjax_guard.data.table import Table
from fedjax_guard.linalg import aligned_zeros

_BLOCK_ROWS = 2**16


class Inputs(NamedTuple):
    """The number columns that a model reads, their scaler, and the encoding of its text columns."""

    numbers: tuple[str, ...]
    scaler: Scaler
    encoding: Encoding

    @property
    def columns(self) -> tuple[str, ...]:
        """Names the columns: numbers, then text."""
        return (*self.numbers, *self.encoding.categories)

    @property
    def owners(self) -> np.ndarray:
        """Gives, for each feature, the index of its column."""
        widths = [1] * len(self.numbers) + list(map(len, self.encoding.categories.values()))
        return np.repeat(np.arange(len(widths)), widths)

    def __call__(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """Gives the features of some rows, with missing cells filled in."""
        return self.finish(unscaled(table, self.encoding, rows))

    def finish(self, features: np.ndarray) -> np.ndarray:
        """Scales unscaled features and fills them in, in place."""
        numbers = features[:, : len(self.numbers)]
        self.fill(self.scaler(numbers, out=numbers))
        return features

    def fill(self, scaled: np.ndarray) -> None:
        """Fills in the missing cells of scaled number columns."""
        np.copyto(scaled, self.scaler.fill, where=np.isnan(scaled))

    def only(self, chosen: np.ndarray) -> "Inputs":
        """Keeps the columns that are marked."""
        numbers, text = np.split(chosen, [len(self.numbers)])
        scaler = self.scaler.only(numbers)
        encoding = Encoding(dict(itertools.compress(self.encoding.categories.items(), text)))
        return Inputs(tuple(itertools.compress(self.numbers, numbers)), scaler, encoding)


def unscaled(table: Table, encoding: Encoding, rows: np.ndarray) -> np.ndarray:
    """Lays some rows' numbers and indicators side by side."""
    width = len(table.names)
    features = aligned_zeros((len(rows), width + encoding(table, rows[:1]).shape[1]))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block, some = features[start : start + _BLOCK_ROWS], rows[start : start + _BLOCK_ROWS]
        block[:, :width], block[:, width:] = table.numbers[some], encoding(table, some)
    return features

"""Everything that scoring new rows takes, and how they are scored."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import special

from fedjax_guard.data.table import Table
from fedjax_guard.defenses import marks, second_look
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.detector import interpolation
from fedjax_guard.workflow.detector.classifier import Classifier
from fedjax_guard.workflow.preparing.inputs import Inputs

_FEWEST_ROWS, _MOST_ROWS = 256, 1024
_without_odd_cells = jax.jit(second_look.without_odd_cells)


class Scored(NamedTuple):
    """Each row's logits, and whether it looks tampered with, if the detector can tell."""

    logits: np.ndarray
    tampered: np.ndarray | None

    @property
    def probabilities(self) -> np.ndarray:
        """Gives each row's probability of each class."""
        return special.softmax(self.logits, axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """Gives each row's probability of its likeliest class."""
        return self.probabilities.max(axis=1)


class Reading(NamedTuple):
    """The options of the same names, by which new rows are read as the training rows were."""

    dataset: str
    leaks: str
    label: str
    label_map: tuple[str, ...]

    @classmethod
    def of(cls, config: Config) -> "Reading":
        """Takes them from a settled config."""
        return cls(*(getattr(config, option) for option in cls._fields))


@dataclasses.dataclass(frozen=True, eq=False)
class Detector:
    """A trained model, with all that stands between it and a table. Its arrays are NumPy's.

    Attributes:
        classes: The names of the classes.
        benign: The harmless one, if that is known.
        reading: How a table is read and mended.
        inputs: The columns that the model reads, and how they become features.
        classifier: The model.
        backdoor_guard: Which rows get a second look: `cells`, `every_row` or `none`.
        cells: The model of usual rows, for that and for `limits`.
        limits: The residual in each number column past which a row is marked as tampered with.
    """

    classes: tuple[str, ...]
    benign: str | None
    reading: Reading
    inputs: Inputs = dataclasses.field(repr=False)
    classifier: Classifier = dataclasses.field(repr=False)
    backdoor_guard: str
    cells: CellModel | None = dataclasses.field(repr=False)
    limits: np.ndarray | None = dataclasses.field(repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        """Names the columns that a table must have."""
        return self.inputs.columns

    def scorer(self) -> Callable[[Table], Scored]:
        """Gives the function that scores a table whose numbers are in the order of `columns`."""
        scale = interpolation.compiled(self.inputs.scaler)
        classify, cells = self.classifier.compiled(), jax.device_put(self.cells)

        def score(table: Table) -> Scored:
            features = _in_blocks(scale, table.numbers)
            tampered, oddness = self._marks(features)
            self.inputs.fill(features)
            if self.inputs.encoding.categories:
                features = np.hstack([features, self.inputs.encoding(table, np.arange(len(table)))])
            logits = _in_blocks(classify, features)
            if len(again := self._due_a_second_look(oddness, logits)):
                logits[again] = _in_blocks(
                    lambda rows: classify(_without_odd_cells(cells, rows)), features[again]
                )
            if np.isnan(logits).any():  # they would pass for the first class
                raise InputError("This detector's scores are not numbers: its training diverged.")
            return Scored(logits, None if self.limits is None else tampered)

        return score

    def _due_a_second_look(self, oddness: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Picks rows with odd cells. A block takes as long as its oddest, so they are sorted."""
        due = (oddness != 0) & (self.backdoor_guard != "none")
        if self.backdoor_guard == "cells":
            due &= logits.argmax(axis=1) == self.classes.index(str(self.benign))
        return np.flatnonzero(due)[np.argsort(oddness[due])]

    def _marks(self, scaled: np.ndarray) -> marks.Marks:
        """A missing cell is no sign of tampering, so it first gets the value that fits its row."""
        if self.cells is None:
            return marks.Marks(np.zeros(len(scaled), bool), np.zeros(len(scaled)))
        if len(gaps := np.flatnonzero(np.isnan(scaled).any(axis=1))):
            fitted = _in_blocks(lambda rows: _without_odd_cells(self.cells, rows), scaled[gaps])
            scaled = scaled.copy()
            scaled[gaps] = np.where(np.isnan(scaled[gaps]), fitted, scaled[gaps])
        found = marks.mark(self.cells, np.inf if self.limits is None else self.limits, scaled)
        found.oddness[gaps] += 1  # the classifier is given another value there, which may be odd
        return found


def _in_blocks(apply: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
    """Maps rows in blocks of one of two sizes, to compile little and stay in cache."""
    whole = len(rows) - len(rows) % _MOST_ROWS
    blocks = np.split(
        rows, [*range(0, whole, _MOST_ROWS), *range(whole, len(rows), _FEWEST_ROWS)][1:]
    )
    if spare := -len(rows) % _FEWEST_ROWS:
        blocks[-1] = np.vstack([blocks[-1], rows[:1].repeat(spare, axis=0)])
    return np.concatenate([apply(block) for block in blocks])[: len(rows)]

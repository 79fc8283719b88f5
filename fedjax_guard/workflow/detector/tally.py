"""Adds up, batch by batch, what a detector said and what it met that training did not."""

import collections
from typing import Any

import numpy as np

from fedjax_guard.data.categories import Categories, key
from fedjax_guard.data.duplicates import repeats
from fedjax_guard.data.table import Table
from fedjax_guard.errors import listed
from fedjax_guard.workflow.detector import Detector, Scored
from fedjax_guard.workflow.plain import plain
from fedjax_guard.workflow.storing.measuring import of_confusion

_MOST_UNSEEN, _OTHERS = 100, "(other labels)"
_TELLING_ROWS, _MANY_REPEATS = 8192, 0.02


class Tally:
    """Counts of predictions, marks, labels, missing cells and unknown categories."""

    def __init__(self, detector: Detector) -> None:
        self._detector, known = detector, len(detector.classes)
        self.rows = self.tampered = 0
        self._repeated = 0.0
        self.counts = np.zeros(known, int)
        self._labels = list(detector.classes)
        self._places = {key(name): place for place, name in enumerate(self._labels)}
        self._confusion = np.zeros((known + _MOST_UNSEEN + 1,) * 2, int)
        self._missing = np.zeros(len(detector.inputs.numbers), int)
        self._unknown = collections.Counter[str]()

    def add(self, table: Table, scored: Scored) -> None:
        """Counts a batch."""
        predicted, labelled = scored.logits.argmax(axis=1), table.labels.codes >= 0
        if not self.rows and labelled.any():
            self._repeated = repeats(table.take(slice(_TELLING_ROWS), "")).mean()
        self.rows += len(table)
        self.tampered += 0 if scored.tampered is None else int(scored.tampered.sum())
        self.counts += np.bincount(predicted, minlength=len(self.counts))
        np.add.at(self._confusion, (self._placed(table.labels)[labelled], predicted[labelled]), 1)
        if (missing := np.isnan(table.numbers)).any():
            self._missing += missing.sum(axis=0)
        for name, known in self._detector.inputs.encoding.categories.items():
            self._unknown[name] += int(np.count_nonzero(table.text[name].among(known) == -2))

    @property
    def saw_no_number(self) -> bool:
        """Whether there are number columns, and every cell of them was missing."""
        return len(self._missing) > 0 and bool((self._missing == self.rows).all())

    def metrics(self) -> dict[str, Any] | None:
        """Evaluates the labelled rows. A class that training lacked is an attack, never named."""
        size, benign = len(self._labels), self._detector.benign
        if not self._confusion.any():
            return None
        return plain(of_confusion(self._confusion[:size, :size], self._labels, benign))

    def notes(self) -> list[str]:
        """Says what the rows held that the detector could not use."""
        numbers, known = self._detector.inputs.numbers, len(self.counts)
        unlabelled = self.rows - self._confusion.sum()
        found = {
            "Filled in cells that are missing or no finite number": _counted(
                dict(zip(numbers, self._missing.tolist(), strict=True))
            ),
            "Passed over categories that training seldom or never saw": _counted(self._unknown),
            "Counted as errors the rows of classes that training never saw": _counted(
                dict(zip(self._labels[known:], self._confusion[known:].sum(axis=1), strict=False))
            ),
            "Rows without a label, left out of the figures": f"{unlabelled:,}"
            * bool(0 < unlabelled < self.rows),
        }
        notes = [f"{what}: {where}." for what, where in found.items() if where]
        if self._repeated > _MANY_REPEATS:
            notes.append(
                f"{self._repeated:.0%} of the first rows repeat an earlier one. Each copy counts "
                "here; train counts it once, unless it is given --duplicates=keep."
            )
        return notes

    def _placed(self, labels: Categories) -> np.ndarray:
        return np.array([*map(self._place, labels.names), -1])[labels.codes]

    def _place(self, name: str) -> int:
        if key(name) not in self._places:
            name = _OTHERS if len(self._labels) >= len(self._confusion) - 1 else name
            if self._places.setdefault(key(name), len(self._labels)) == len(self._labels):
                self._labels.append(name)
        return self._places[key(name)]


def _counted(counts: dict[str, int]) -> str:
    worst = sorted(counts.items(), key=lambda item: -item[1])
    return listed([f"{name} ({count:,})" for name, count in worst if count])

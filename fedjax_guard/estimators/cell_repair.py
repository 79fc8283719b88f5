"""The repair of tampered cells as a transformer."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fedjax_guard.defenses.cells import fewest_rows
from fedjax_guard.estimators.conventions import Estimator, RandomState, seed_of
from fedjax_guard.workflow.cleaning.numbers import examine

_KEPT_DTYPES = ["float64", "float32"]


class CellRepair(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Replaces cells that do not fit the rest of their row, as `fedjax-guard repair` does.

    Columns may be in any units. Every other value comes out as it went in.

    Args:
        gate: Whether to repair only if the fitted rows look tampered with. Turn it off to fit on
            trusted rows and repair others, which also changes the few odd cells of clean rows.
        random_state: Draws the sample that a large table is judged by.

    Attributes:
        suspected_: Whether the fitted rows look tampered with.
        conclusive_: False if they are too few or too narrow to be cleared.
        mender_: The scalers and the cell models; None if nothing is to be repaired.
    """

    def __init__(self, *, gate: bool = True, random_state: RandomState = 0) -> None:
        self.gate = gate
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Weighs the evidence of tampering, and fits the cell models."""
        rows = self._validate(X, dtype=_KEPT_DTYPES)
        if len(rows) >= (fewest := fewest_rows(rows.shape[1])):
            random = np.random.default_rng(seed_of(self.random_state))
            evidence, self.mender_ = examine(rows, random, self.gate)
            self.suspected_, self.conclusive_ = bool(evidence.suspected), bool(evidence.conclusive)
        elif self.gate:
            self.suspected_, self.conclusive_, self.mender_ = False, False, None
        else:
            raise ValueError(f"A cell model of these columns needs {fewest} rows, not {len(rows)}.")
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Gives a copy of the rows, repaired. Missing cells stay missing."""
        check_is_fitted(self)
        rows = self._validate(X, dtype=_KEPT_DTYPES, reset=False, copy=True)
        if self.mender_:
            self.mender_.mend(rows)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = _KEPT_DTYPES
        return tags

"""The repair of tampered cells as a transformer."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fedjax_guard.defenses import cells
from fedjax_guard.estimators.conventions import Estimator, by_row, padded
from fedjax_guard.linalg import serial_lapack
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config

_KEPT_DTYPES = ["float64", "float32"]


class CellRepair(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Replaces cells that do not fit the rest of their row. All others come out as they went in.

    Args:
        scaler: `quantile`, `zscore` or `minmax`: the units in which cells are judged. They are
            repaired in their own.
        gate: Whether to repair only if the fitted rows look tampered with. Turn it off to fit on
            trusted rows and repair others, which also changes the few odd cells of clean rows.

    Attributes:
        suspected_: Whether the fitted rows look tampered with.
        conclusive_: False if they are too few or too narrow to be cleared.
        screen_: Their `defenses.Screen`, with the cell model; None if they are too few for one.
        scaler_: The map to the units of that model.
        binary_: The columns of at most two values, which are never changed.
    """

    def __init__(self, *, scaler: str = "quantile", gate: bool = True) -> None:
        self.scaler = scaler
        self.gate = gate

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fits the cell model, and weighs the evidence of tampering."""
        X = self._validate(X, dtype=_KEPT_DTYPES)
        if len(X) < (fewest := cells.fewest_rows(X.shape[1])) and not self.gate:
            raise ValueError(f"A cell model of these columns needs {fewest} rows, not {len(X)}.")
        self.scaler_ = parts.call("scaler", Config(scaler=self.scaler), [X])
        self.screen_, self.binary_ = None, None
        self.suspected_ = self.conclusive_ = False
        if len(X) >= fewest:
            self.screen_, self.binary_ = jax.device_get(_screen(*padded(self.scaler_(X))))
            self.suspected_, self.conclusive_ = map(bool, self.screen_.evidence[1:])
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Gives a copy of the rows, repaired. Missing cells stay missing."""
        check_is_fitted(self)
        X = self._validate(X, dtype=_KEPT_DTYPES, reset=False, copy=True)
        if self.screen_ is None or (self.gate and not self.suspected_):
            return X
        repaired, flagged = by_row(
            lambda rows: _impute(self.screen_, rows, self.binary_), self.scaler_(X)
        )
        for column, rows in enumerate(flagged.T):
            X[rows, column] = self.scaler_.inverse(repaired[rows, column], column)
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = _KEPT_DTYPES
        return tags


@serial_lapack
@jax.jit
def _screen(rows: jax.Array, real: jax.Array) -> tuple[cells.Screen, jax.Array]:
    return cells.screen_cells(rows, real), cells.binary_columns(rows, real)


@jax.jit
def _impute(screen: cells.Screen, rows: jax.Array, binary: jax.Array) -> tuple[jax.Array, ...]:
    ungated = screen._replace(evidence=screen.evidence._replace(suspected=jnp.array(True)))
    return cells.impute_cells(ungated, rows, jnp.ones(len(rows), bool), binary)[:2]

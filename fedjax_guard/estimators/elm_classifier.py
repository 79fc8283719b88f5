"""The extreme learning machine as a classifier."""

from collections.abc import Mapping
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from fedjax_guard import elm
from fedjax_guard.estimators.conventions import (
    Estimator,
    RandomState,
    by_row,
    encode,
    key_of,
    padded,
)


class ELMClassifier(ClassifierMixin, Estimator):
    """A random hidden layer on the features' ranks, and ridge regression on top of it.

    Args:
        hidden: The number of units.
        ridge: The penalty on the output weights, as for `elm.fit`.
        scale: How steep the units are. By default it grows with the width.
        activation: `tanh`, `sigmoid`, `relu` or `hard_tanh`.
        class_weight: `balanced`, or a weight by class.
        random_state: Draws the layer.

    Attributes:
        classes_: The classes, in the order of `predict_proba`'s columns.
        model_: The fitted `elm.Model`.
    """

    model_: elm.Model

    def __init__(
        self,
        hidden: int = 2048,
        *,
        ridge: float | None = None,
        scale: float | None = None,
        activation: str = "tanh",
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.hidden = hidden
        self.ridge = ridge
        self.scale = scale
        self.activation = activation
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Draws the layer, and solves for the output weights."""
        X, y = self._validate(X, y)
        return self._start(X, y, encode(y)[0])

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Adds rows, as `elm.update` does. The first call names the classes and fixes the ranks."""
        first = not hasattr(self, "model_")
        X, y = self._validate(X, y, reset=first)
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if first:
            return self._start(X, y, encode(np.asarray(classes))[0])
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r}: the first call had {self.classes_!r}.")
        features, labels, real = _rows(X, y, self.classes_)
        self.model_ = jax.device_get(elm.update(self.model_, features, labels, row_mask=real))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Gives each row's probability of each class."""
        check_is_fitted(self)
        logits = by_row(lambda rows: elm.logits(self.model_, rows), self._validate(X, reset=False))
        return special.softmax(logits.astype(float), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Gives each row's likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _start(self, X: np.ndarray, y: np.ndarray, classes: np.ndarray) -> Self:
        features, labels, real = _rows(X, y, classes)
        weights = compute_class_weight(self.class_weight, classes=classes, y=y)
        model = elm.fit(
            key_of(self.random_state),
            features,
            labels,
            len(classes),
            self.hidden,
            ridge=self.ridge,
            scale=self.scale,
            activation=self.activation,
            class_weights=weights.astype(np.float32),
            row_mask=real,
        )
        self.classes_, self.model_ = classes, jax.device_get(model)
        return self


def _rows(X: np.ndarray, y: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Gives the padded features, their class indices, and the mask of the real rows."""
    if len(unknown := np.setdiff1d(y, classes)):
        raise ValueError(f"y holds {unknown[0]}, which is not one of the classes.")
    features, real = padded(X)
    return features, np.resize(np.searchsorted(classes, y), len(real)), real

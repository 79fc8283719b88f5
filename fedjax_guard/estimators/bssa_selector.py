"""Feature selection by binary salps as a selector."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fedjax_guard import elm, swarm
from fedjax_guard.checks import require_count
from fedjax_guard.estimators.conventions import Estimator, RandomState, encode, key_of, seed_of
from fedjax_guard.workflow.preparing.searching import SELECTION_ROWS, set_aside


class BSSASelector(SelectorMixin, Estimator):
    """Keeps the features on which a small ELM does best, less a price for each one kept.

    Args:
        population: The masks in each step of the search.
        steps: Its steps.
        hidden: The ELM's width.
        error_weight: How much the validation error counts against the share of features kept.
        max_rows: The most rows that the ELM is fitted on. A third of the rows, up to 4,096, are
            set aside first, to validate on.
        random_state: Decides the rows, the layer and the search.

    Attributes:
        support_: True at the chosen features.
        fitness_: Their `elm.mask_fitness`; lower is better.
        history_: The best fitness so far, after each step.
    """

    def __init__(
        self,
        *,
        population: int = 30,
        steps: int = 80,
        hidden: int = 256,
        error_weight: float = 0.9,
        max_rows: int = SELECTION_ROWS,
        random_state: RandomState = 0,
    ) -> None:
        self.population = population
        self.steps = steps
        self.hidden = hidden
        self.error_weight = error_weight
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Searches for the mask."""
        require_count("max_rows", self.max_rows)
        X, y = self._validate(X, y, ensure_min_samples=3)
        (classes, labels), seed = encode(y), seed_of(self.random_state)
        found = elm.select_features(
            key_of(seed),
            *set_aside(X, labels, seed, self.max_rows),
            len(classes),
            self.hidden,
            optimizer=swarm.binary_salp(self.population),
            steps=self.steps,
            error_weight=self.error_weight,
        )
        self.support_ = np.asarray(found.mask) | ~np.any(np.asarray(found.mask))
        self.fitness_, self.history_ = float(found.fitness), np.array(found.history)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

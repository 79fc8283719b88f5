"""Between scikit-learn's conventions and the solvers': seeds, labels, and few compiled shapes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fedjax_guard.linalg import aligned_zeros
from fedjax_guard.workflow.preparing.cohort import round_up

RandomState = int | np.random.RandomState | None

_FEW_ROWS, _FEW_CELLS = 512, 2**14


class Estimator(BaseEstimator):
    """An estimator of dense rows, in which NaN marks a missing cell."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate(self, *arrays: ArrayLike | None, dtype: Any = np.float32, **options: Any) -> Any:
        """Checks features, and labels if given. With `reset`, notes the columns' names."""
        return validate_data(self, *arrays, dtype=dtype, ensure_all_finite="allow-nan", **options)


def seed_of(random_state: RandomState) -> int:
    """Gives a whole number as it is, and draws one from anything else."""
    source = check_random_state(random_state)
    is_whole = isinstance(random_state, int | np.integer)
    return int(random_state if is_whole else source.randint(2**31 - 1))  # type: ignore[arg-type]


def key_of(random_state: RandomState) -> PRNGKeyArray:
    """Gives the JAX key of that seed."""
    return jax.random.key(np.uint32(seed_of(random_state)))


def encode(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives the classes in order, and each row's index among them."""
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y holds only one class, {classes[0]}. Fitting needs two or more.")
    return classes, codes.astype(np.int32)


def padded(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Adds rows of zeros, and gives a mask of the real ones. Folds then share a compilation.

    Example:
        >>> [len(padded(np.ones((rows, 8)))[0]) for rows in (1, 300, 8000, 8001)]
        [512, 512, 8192, 8192]
    """
    count, width = rows.shape
    size = max(round_up(count, bits=4), min(_FEW_ROWS, _FEW_CELLS // width))
    matrix = aligned_zeros((size, width))
    matrix[:count] = rows
    return matrix, np.arange(size) < count


def by_row(function: Callable[[np.ndarray], Any], rows: np.ndarray) -> Any:
    """Runs a compiled function that treats each row alone, and gives its results in NumPy."""
    return jax.tree.map(
        lambda each: np.asarray(each)[: len(rows)].copy(), function(padded(rows)[0])
    )

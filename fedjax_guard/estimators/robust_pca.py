"""Robust PCA as a transformer."""

import functools
import math
import warnings
from typing import Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fedjax_guard import rpca
from fedjax_guard.estimators.conventions import Estimator, by_row, padded


class RobustPCA(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Keeps the low-rank part of each row, in the same columns, and fills in its missing cells.

    Args:
        lam: The weight λ of the sparse part, as for `rpca.ialm`.
        beta: The momentum of `rpca.momentum_ialm`. 0 is plain IALM.
        tol: The residual to reach.
        max_iter: The most iterations to run.

    Attributes:
        low_rank_: The fitted rows' low-rank part.
        sparse_: Their sparse part.
        components_: The low-rank part's right singular vectors, one a row.
        singular_values_: Its singular values.
        n_components_: Its rank.
        n_iter_: The iterations that the solve took.
        subspace_: What `rpca.project` needs.
    """

    def __init__(
        self, *, lam: float | None = None, beta: float = 0.0, tol: float = 1e-4, max_iter: int = 300
    ) -> None:
        self.lam = lam
        self.beta = beta
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Splits the rows into a low-rank part and a sparse one."""
        X = self._validate(X)
        (matrix, real), known = padded(X), max(np.mean(~np.isnan(X)), 1 / X.size)
        # The solver's default, worked out here because the subspace must be told it too.
        lam = 1 / math.sqrt(known * max(X.shape)) if self.lam is None else self.lam
        solve = functools.partial(rpca.momentum_ialm, beta=self.beta) if self.beta else rpca.ialm
        low_rank, sparse, info = solve(
            matrix,
            lam=lam,
            tol=self.tol,
            max_iter=self.max_iter,
            observed=~np.isnan(matrix),
            row_mask=real,
        )
        if not info.converged:
            message = f"The residual is {info.residual:.2g}, above tol={self.tol}. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.subspace_ = jax.device_get(rpca.fit_subspace(low_rank, lam=lam))
        self.low_rank_, self.sparse_ = (np.asarray(part)[real] for part in (low_rank, sparse))
        self.n_components_, self.n_iter_ = int(info.rank), int(info.iterations)
        self.components_ = self.subspace_.vectors.T[: self.n_components_]
        self.singular_values_ = self.subspace_.values[: self.n_components_]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Gives each row's part in the fitted subspace, in float32."""
        check_is_fitted(self)
        return by_row(
            lambda rows: rpca.project(self.subspace_, rows, observed=~np.isnan(rows)).low_rank,
            self._validate(X, reset=False),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

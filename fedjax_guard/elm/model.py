"""Fits an ELM: at once, batch by batch, or from clients' summed statistics."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fedjax_guard.checks import is_known, require
from fedjax_guard.elm.inputs import ClassWeights, checked_rows, checked_weights
from fedjax_guard.elm.layer import Layer, activate, in_blocks, random_layer
from fedjax_guard.elm.ranks import quantile_knots
from fedjax_guard.elm.ridge import Readout, centred_factor, default_ridge, read_out, solve_ridge
from fedjax_guard.elm.statistics import Statistics, merge, summarize, weighted_targets
from fedjax_guard.linalg import matmul, serial_lapack


class Model(NamedTuple):
    """A fitted ELM. Predicting needs only the first two fields.

    Attributes:
        layer: The hidden layer.
        readout: The output weights, the ridge that was used, and whether there was a solution.
        statistics: The sums over all rows so far.
        class_weights: What each class's rows counted for.
    """

    layer: Layer
    readout: Readout
    statistics: Statistics
    class_weights: Float[Array, " classes"]


def fit(
    key: PRNGKeyArray,
    features: Float[ArrayLike, "rows features"],
    labels: Int[ArrayLike, " rows"],
    num_classes: int,
    hidden: int = 2048,
    *,
    ridge: float | Array | None = None,
    scale: float | Array | None = None,
    activation: str = "tanh",
    class_weights: ClassWeights = None,
    feature_mask: Bool[ArrayLike, " features"] | None = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
    knots: Float[ArrayLike, "knots features"] | None = None,
) -> Model:
    """Draws a hidden layer, and solves for the output weights (Huang, Zhu and Siew, 2006).

    Works under `jit` and `vmap`, in float32, or in float64 if JAX holds the features as such.

    Args:
        key: Draws the layer.
        features: In any units: the layer reads their ranks. NaN is taken for the median.
        labels: Class indices.
        num_classes: How many classes there are.
        hidden: The number of units.
        ridge: The penalty on the weights. The default suits traffic, whose labels have little
            noise. It is raised if the system is singular; `model.readout.ridge` has what was used.
        scale: How steep the units are. By default it grows with the width.
        activation: `tanh`, `sigmoid`, `relu` or `hard_tanh`.
        class_weights: One for each class, or `balanced`.
        feature_mask: The features to use. With none, the model names the commonest class.
        row_mask: False at padding rows, which may hold anything.
        knots: As for `random_layer`. By default these rows' quantiles, which `update` then keeps.

    Example:
        >>> from fedjax_guard.elm import predict
        >>> sizes, labels = np.array([[40.0], [60.0], [1e9], [2e9]]), np.array([0, 0, 1, 1])
        >>> model = fit(jax.random.key(0), sizes, labels, num_classes=2, hidden=16)
        >>> predict(model, [[50.0], [3e9]]).tolist()
        [0, 1]
    """
    _check_ridge(ridge)
    features, labels = checked_rows(features, labels, num_classes, row_mask)
    features, real = jnp.asarray(features), labels >= 0
    weights = checked_weights(class_weights, labels, num_classes)
    knots = quantile_knots(features, real) if knots is None else knots
    layer = random_layer(
        key, knots, hidden, scale=scale, activation=activation, feature_mask=feature_mask
    )
    sums = summarize(layer, features, labels, num_classes, class_weights=weights, row_mask=real)
    return solve(layer, sums, ridge=ridge)._replace(class_weights=jnp.asarray(weights))


@serial_lapack
def solve(layer: Layer, statistics: Statistics, *, ridge: float | Array | None = None) -> Model:
    """Makes the model that `fit` would make of the rows behind some statistics."""
    _check_ridge(ridge)
    ones = jnp.asarray(np.ones(statistics.counts.shape, statistics.counts.dtype))
    return Model(layer, solve_ridge(statistics, ridge), statistics, ones)


def update(
    model: Model,
    features: Float[ArrayLike, "rows features"],
    labels: Int[ArrayLike, " rows"],
    *,
    ridge: float | Array | None = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> Model:
    """Adds rows: the result is the fit to all rows so far, with the same layer and class weights.

    The ridge stays the model's, unless another is given. The first batch fixed the knots, so it
    must span the features, or `fit` must be given `knots`. If no feature varied in it, the layer is
    blind: that is an error, or under `jit` a result whose `readout.solved` is false.
    """
    knots = (np if is_known(model.layer.knots) else jnp).asarray(model.layer.knots)
    sees = (knots[-1] > knots[0]).any()
    if is_known(sees) and not sees:
        raise ValueError(
            "No feature varied in the model's first batch, so its layer cannot tell rows apart. "
            "Fit on more rows, or give fit knots that span the features."
        )
    weights = model.class_weights
    new = summarize(
        model.layer, features, labels, len(weights), class_weights=weights, row_mask=row_mask
    )
    total = merge(model.statistics, new)
    if ridge is None:
        # A fit to no rows had nothing to size its default ridge by.
        unsized = ~model.readout.solved & (model.readout.ridge == 0)
        ridge = jnp.where(unsized, jnp.nan_to_num(default_ridge(total)), model.readout.ridge)
    readout = solve(model.layer, total, ridge=ridge).readout
    return Model(model.layer, readout._replace(solved=readout.solved & sees), total, weights)


def leave_one_out(
    model: Model,
    features: Float[ArrayLike, "rows features"],
    labels: Int[ArrayLike, " rows"],
    *,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> Float[Array, "rows classes"]:
    """Scores each of the model's own training rows as a fit without that row would.

    No refit is needed: the row's residual grows by 1/(1 − its leverage) (Allen's PRESS, 1974).
    Padding rows score 0.
    """
    rows = checked_rows(features, labels, len(model.class_weights), row_mask)
    return _leave_one_out(model, *rows)


@serial_lapack
@jax.jit
def _leave_one_out(model: Model, features: Array, labels: Array) -> Array:
    layer, readout, statistics, class_weights = model
    total, dtype = statistics.counts.sum(), readout.weights.dtype
    mean = statistics.cross.sum(axis=1, keepdims=True) / total
    factor = centred_factor(statistics, readout.ridge)
    whiten = jax.scipy.linalg.solve_triangular(factor, jnp.eye(len(mean), dtype=dtype), lower=True)

    def visit(ranks: Array, weighted: Array, one_hot: Array) -> tuple[Array, tuple]:
        hidden = activate(layer, ranks)
        distance = jnp.sum(matmul(whiten, hidden - mean) ** 2, axis=0)
        leverage = weighted.sum(axis=1) * jnp.where(readout.solved, 1 / total + distance, 0)
        residual = one_hot - read_out(readout, hidden).T
        return one_hot - residual / (1 - leverage).clip(min=jnp.finfo(dtype).eps)[:, None], ()

    weighted = weighted_targets(labels, class_weights.astype(dtype))
    one_hot = weighted_targets(labels, jnp.ones_like(readout.intercept))
    scores, _ = in_blocks(visit, layer, features, (weighted, one_hot), jnp.zeros_like(one_hot))
    return jnp.where(labels[:, None] >= 0, scores, 0)


def _check_ridge(ridge: object) -> None:
    require("ridge", ridge, lambda x: np.isfinite(x) & (x >= 0), "at least 0")

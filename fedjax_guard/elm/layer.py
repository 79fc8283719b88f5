"""The hidden layer: random, sparse and never trained."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fedjax_guard.blocks import sweep
from fedjax_guard.checks import require, require_count
from fedjax_guard.elm.ranks import to_ranks
from fedjax_guard.linalg import as_array, as_features, real_matrix

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "relu": jax.nn.relu,
    "hard_tanh": lambda x: x.clip(-1, 1),
}
STEEPEST = 16.0
_FAN_IN = 3
_BLOCK_CELLS = 2**21


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Layer:
    """Unit j gives activation(Σₖ weights[k, j] · rank of feature inputs[k, j] + biases[j]).

    Attributes:
        knots: Each feature's values at evenly spaced ranks, rising.
        inputs: The few features that each unit reads.
        weights: Its weights on them.
        biases: Its offset.
        activation: A key of `ACTIVATIONS`.
    """

    knots: Float[Array, "knots features"]
    inputs: Int[Array, "fan_in hidden"]
    weights: Float[Array, "fan_in hidden"]
    biases: Float[Array, " hidden"]
    activation: str = dataclasses.field(metadata={"static": True})

    def respond(self, total: Array) -> Array:
        """Applies the activation."""
        return ACTIVATIONS[self.activation](total)


def random_layer(
    key: PRNGKeyArray,
    knots: Float[ArrayLike, "knots features"],
    hidden: int,
    *,
    scale: float | Array | None = None,
    activation: str = "tanh",
    feature_mask: ArrayLike | None = None,
) -> Layer:
    """Draws units that each cut through a random point of the ranks of three features.

    Steep units on few features are more accurate on traffic than dense ones, give a better
    conditioned system, and cost less. A feature is drawn in proportion to the variance of its
    ranks, so constant columns and rare indicators do not use up the units.

    Args:
        key: Clients that share it, and the knots, have the same layer.
        knots: From `quantile_knots`, or any rising values that span each feature.
        hidden: The number of units.
        scale: The length of a unit's weights. By default 16, and less below 2,048 units: a few
            steep units cannot cover the space.
        activation: `tanh`, `sigmoid`, `relu` or `hard_tanh`.
        feature_mask: The features that may be read. With none, every unit is constant.
    """
    require_count("hidden", hidden)
    require("scale", scale, lambda x: np.isfinite(x) & (x > 0), "above 0")
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation={activation!r}: must be one of {', '.join(ACTIVATIONS)}.")
    knots = as_features(knots)
    mask = np.ones(knots.shape[1:], bool) if feature_mask is None else as_array(feature_mask)
    if mask.shape != knots.shape[1:]:
        raise ValueError(f"feature_mask has shape {mask.shape}, not one entry a feature.")
    scale = STEEPEST * min(hidden / 2048, 1) ** 0.5 if scale is None else scale
    return dataclasses.replace(_draw(key, knots, mask, scale, hidden), activation=activation)


@jax.jit(static_argnums=4)
def _draw(key: PRNGKeyArray, knots: Array, mask: Array, scale: Array, hidden: int) -> Layer:
    return blueprint(key, real_matrix(knots), hidden).wire(mask, scale, "tanh")


class Blueprint(NamedTuple):
    """A layer's random numbers, from which it can be wired to any subset of the features."""

    knots: Float[Array, "knots features"]
    variances: Float[Array, " features"]
    draws: Float[Array, "3 fan_in hidden"]

    def wire(self, mask: Array, scale: float | Array, activation: str) -> Layer:
        """Makes the layer that reads only the features in `mask`."""
        picks, directions, points = 1 - self.draws[0], 2 * self.draws[1] - 1, 2 * self.draws[2] - 1
        variances = jnp.where(mask, self.variances, 0)
        # A running maximum, so that rounding cannot leave a gap for a masked feature to fill.
        shares = lax.cummax(jnp.where(variances > 0, jnp.cumsum(variances), 0))
        inputs = jnp.searchsorted(shares, picks * shares[-1], method="compare_all")
        length = jnp.where(shares[-1] > 0, scale, 0).astype(shares.dtype)
        weights = length * directions / jnp.linalg.norm(directions, axis=0, keepdims=True)
        return Layer(self.knots, inputs, weights, -(weights * points).sum(axis=0), activation)


def blueprint(key: PRNGKeyArray, knots: Float[Array, "knots features"], hidden: int) -> Blueprint:
    """Draws all that does not depend on the mask."""
    # Drawn flat, which compiles in half the time.
    draws = jax.random.uniform(key, (3 * _FAN_IN * hidden,), knots.dtype).reshape(3, _FAN_IN, -1)
    # Equal ranks can show a variance of rounding's size, so constant columns are told by the knots.
    variances = jnp.where(knots[-1] > knots[0], to_ranks(knots, knots).var(axis=1), 0)
    return Blueprint(knots, variances, draws)


def hidden_features(
    layer: Layer, features: Float[ArrayLike, "rows features"]
) -> Float[Array, "rows hidden"]:
    """Gives the matrix H whole. Fitting and predicting never hold it."""
    return activate(layer, to_ranks(layer.knots, checked_features(layer, features))).T


def activate(
    layer: Layer, ranks: Float[Array, "features rows"], units: slice = slice(None)
) -> Float[Array, "units rows"]:
    """Gives Hᵀ. With rows along the last axis, a unit reads its inputs as whole vectors."""
    total = layer.biases[units, None]
    for inputs, weights in zip(layer.inputs[:, units], layer.weights[:, units], strict=True):
        read = ranks.at[inputs].get(mode="promise_in_bounds", wrap_negative_indices=False)
        total = total + weights[:, None] * read
    return layer.respond(total)


def in_blocks(
    visit: Callable[..., tuple[Any, Any]],
    layer: Layer,
    features: ArrayLike,
    beside: tuple[Array, ...] = (),
    outputs: Any = (),
) -> tuple[Any, Any]:
    """Calls `visit(ranks, *beside)` on blocks of rows, as `blocks.sweep` would."""

    def each(fixed: tuple[Array, ...], _: Any) -> tuple[Any, Any]:
        return visit(to_ranks(layer.knots, fixed[0]), *fixed[1:])

    features = checked_features(layer, features)
    rows = max(_BLOCK_CELLS // max(len(layer.biases), features.shape[1]), 512)
    return sweep(each, (features, *beside), outputs, cells=rows * features.shape[1])


def checked_features(layer: Layer, features: ArrayLike) -> Float[Array, "rows features"]:
    """Refuses rows that are not as wide as those that the layer was made for."""
    features = real_matrix(jnp.asarray(as_features(features)))
    if features.shape[1] != layer.knots.shape[1]:
        raise ValueError(f"Expected {layer.knots.shape[1]} features, not {features.shape[1]}.")
    return features

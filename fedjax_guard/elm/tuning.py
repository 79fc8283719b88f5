"""Tunes an ELM's width, ridge, weight scale and activation for precision."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from fedjax_guard import metrics, swarm
from fedjax_guard.elm.inputs import checked_part
from fedjax_guard.elm.layer import ACTIVATIONS, Layer, random_layer
from fedjax_guard.elm.model import solve
from fedjax_guard.elm.prediction import predict
from fedjax_guard.elm.ranks import quantile_knots
from fedjax_guard.elm.ridge import default_ridge
from fedjax_guard.elm.selection import Labelled
from fedjax_guard.elm.statistics import summarize

_ACTIVATIONS = ("tanh", "hard_tanh", "relu")  # sigmoid is tanh, rescaled


class Tuning(NamedTuple):
    """The best settings that a search found.

    Attributes:
        settings: `hidden`, `ridge`, `scale` and `activation`, as `fit` takes them. None is its
            default.
        precision: What they reached on the validation rows.
        history: The search's best precision so far, after each step.
    """

    settings: dict[str, Any]
    precision: float
    history: Float[np.ndarray, " steps"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _TrialLayer(Layer):
    """A layer whose activation is a traced index, so that each width compiles once for all."""

    activation: int  # type: ignore[assignment]

    def respond(self, total: Array) -> Array:
        return lax.select_n(self.activation, *(ACTIVATIONS[name](total) for name in _ACTIVATIONS))


def tune(
    key: PRNGKeyArray,
    training: Labelled,
    validation: Labelled,
    num_classes: int,
    *,
    optimizer: swarm.Optimizer | None = None,
    steps: int = 6,
    widths: Sequence[int] = (512, 1024, 2048),
    feature_mask: Bool[ArrayLike, " features"] | None = None,
    knots: Float[ArrayLike, "knots features"] | None = None,
) -> Tuning:
    """Maximises precision on the validation rows, by default with AOA and 10 members.

    Each class's precision counts by its rows, so that a class of one row cannot decide the search.
    `fit`'s defaults, at the largest width, are kept unless the search beats them. Widths differ in
    shape, so this runs between compiled steps, not under `jit`.

    Args:
        key: Draws the layers, as it would in `fit`, and the search.
        training: Features and labels to fit on.
        validation: Features and labels to measure on.
        num_classes: How many classes there are.
        optimizer: Any of `swarm`'s that search a box.
        steps: How many populations to score.
        widths: The widths to choose from.
        feature_mask: The features to use.
        knots: As for `random_layer`. By default the training rows' quantiles.
    """
    space = swarm.Space(
        hidden=swarm.choice(sorted(widths)),
        ridge=swarm.real(0.1, 1e4, log=True),
        scale=swarm.real(1, 64, log=True),
        activation=swarm.choice(_ACTIVATIONS),
    )
    training = checked_part("training", training, num_classes)
    features, labels = checked_part("validation", validation, num_classes)
    knots = quantile_knots(training[0]) if knots is None else knots

    @functools.cache  # a swarm often proposes a point again
    def precision(hidden: int, ridge: float | None, scale: float | None, activation: str) -> float:
        drawn = random_layer(key, knots, hidden, scale=scale, feature_mask=feature_mask)
        index = _ACTIVATIONS.index(activation)
        layer = _TrialLayer(drawn.knots, drawn.inputs, drawn.weights, drawn.biases, index)
        sums = summarize(layer, *training, num_classes)
        model = solve(layer, sums, ridge=float(default_ridge(sums)) if ridge is None else ridge)
        return float(_weighted_precision(labels, predict(model, features), num_classes))

    found = swarm.minimize_on_host(
        optimizer or swarm.aoa(10),
        lambda position: -precision(**space.read(position)),
        jax.random.fold_in(key, 1),
        space.lower,
        space.upper,
        steps,
    )
    defaults = {"hidden": max(widths), "ridge": None, "scale": None, "activation": "tanh"}
    settings = max(defaults, space.read(found.position), key=lambda each: precision(**each))
    return Tuning(settings, precision(**settings), -np.asarray(found.history))


@jax.jit(static_argnums=2)
def _weighted_precision(labels: Array, predictions: Array, num_classes: int) -> Array:
    scores = metrics.scores(metrics.confusion_matrix(labels, predictions, num_classes))
    return (scores.precision * scores.support.astype(scores.precision.dtype)).sum() / len(labels)

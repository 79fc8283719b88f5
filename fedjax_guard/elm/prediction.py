"""What a fitted ELM says about new rows."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from fedjax_guard.elm.layer import Layer, activate, in_blocks
from fedjax_guard.elm.model import Model
from fedjax_guard.elm.ridge import Readout, read_out
from fedjax_guard.linalg import as_features

Features = Float[ArrayLike, "rows features"]


def scores(model: Model, features: Features) -> Float[Array, "rows classes"]:
    """Gives the regression's outputs: near 1 for a row's class, and near 0 for the others."""
    return _scores(model.layer, model.readout, as_features(features))


def predict(model: Model, features: Features) -> Int[Array, " rows"]:
    """Gives each row's class index."""
    return _classes(model.layer, model.readout, as_features(features))


def logits(model: Model, features: Features) -> Float[Array, "rows classes"]:
    """Stretches the scores into log-probabilities, the more so the better the training rows fit."""
    return logits_of(model.layer, model.readout, as_features(features))


def probabilities(model: Model, features: Features) -> Float[Array, "rows classes"]:
    """Gives class probabilities that sum to 1, and rank the classes as the scores do."""
    return jax.nn.softmax(logits(model, features), axis=1)


@jax.jit
def logits_of(layer: Layer, readout: Readout, features: Features) -> Float[Array, "rows classes"]:
    """Gives `logits` from the two parts of a model that predicting needs."""
    # This factor needs no rows, so a server can compute it.
    return _scores(layer, readout, features) * 1.6 * jax.lax.rsqrt(readout.loss.clip(min=0.02))


@jax.jit
def _classes(layer: Layer, readout: Readout, features: Array) -> Array:
    return _scores(layer, readout, features).argmax(axis=1)


@jax.jit
def _scores(layer: Layer, readout: Readout, features: Array) -> Array:
    def visit(ranks: Array) -> tuple[Array, tuple]:
        return read_out(readout, activate(layer, ranks)).T, ()

    empty = jnp.zeros((*features.shape[:1], len(readout.intercept)), readout.weights.dtype)
    return in_blocks(visit, layer, features, outputs=empty)[0] if features.size else empty

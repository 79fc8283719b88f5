"""A trained model as plain values: its name, its options and its variables."""

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fedjax_guard import elm, models
from fedjax_guard.elm.prediction import logits_of
from fedjax_guard.elm.ranks import LEVELS
from fedjax_guard.elm.ridge import Readout
from fedjax_guard.models.adapter import is_flax
from fedjax_guard.workflow import parts


class Classifier(NamedTuple):
    """What `--model` named, the options that it was built with, and what it learnt."""

    name: str
    options: dict[str, Any]
    variables: models.Variables

    def compiled(self) -> Callable[[np.ndarray], Array]:
        """Gives the function from features to logits."""
        predict = _compiled(_module(self.name, self.options))
        return functools.partial(predict, jax.device_put(self.variables))


def blank_variables(name: str, options: dict[str, Any], features: int) -> models.Variables:
    """Gives the structure of a model's variables, with shapes in place of arrays."""
    if name == "elm":
        return jax.eval_shape(lambda: _blank_elm(features, **options))
    model, rows = models.from_flax(_module(name, options)), np.zeros((2, features), np.float32)
    return jax.eval_shape(lambda: model.init(jax.random.key(0), jnp.asarray(rows)))


def _predict(variables: models.Variables, rows: Array) -> Array:
    layer, readout = variables.params
    return logits_of(layer, readout, rows)


ELM = models.Model(init=None, train=None, predict=_predict)  # type: ignore[arg-type]
"""An ELM as a model whose `params` are its layer and its readout."""


def _blank_elm(features: int, num_classes: int, hidden: int, activation: str) -> models.Variables:
    knots = np.zeros((len(LEVELS), features), np.float32)
    layer = elm.random_layer(jax.random.key(0), knots, hidden, activation=activation)
    weights, zero = jnp.zeros((hidden, num_classes), np.float32), jnp.float32(0)
    return models.Variables((layer, Readout(weights, weights[0], zero, zero, zero > 0)), ())


def _module(name: str, options: dict[str, Any]) -> Any:
    module = parts.build("model", types.SimpleNamespace(**options), name)
    parts.require(name == "elm" or is_flax(module), "model", name, "make a Flax module")
    return module


@functools.lru_cache(maxsize=16)
def _compiled(module: Any) -> Callable[..., Array]:
    return jax.jit((ELM if module is None else models.from_flax(module)).predict)

"""Sums of gradients in which no row counts for more than a bound."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.linalg import matmul
from fedjax_guard.models import Model, Variables
from fedjax_guard.privacy.noise import shrinkage

_UNDERFLOW = 1e-30  # more than a sum of squares can lose by rounding its terms to zero


def clipped_sum(
    model: Model,
    params: PyTree,
    features: Float[Array, "rows features"],
    labels: Int[Array, " rows"],
    real: Bool[Array, " rows"],
    key: PRNGKeyArray,
    bound: float | Array,
) -> tuple[PyTree, Float[Array, " rows"]]:
    """Sums the real rows' gradients, each clipped to `bound`, and gives each row's loss.

    The model sees one row at a time, so it may be any that keeps no statistics. A row whose
    gradient is not finite counts for nothing.
    """

    def loss(params: PyTree, row: Array, label: Array, key: PRNGKeyArray) -> Array:
        return _losses(model, params, row[None], label[None], key)[0]

    keys = jax.random.split(key, len(labels))
    losses, each = jax.vmap(jax.value_and_grad(loss), (None, 0, 0, 0))(
        params, features, labels, keys
    )
    norms = jax.vmap(lambda gradient: optax.tree.norm(gradient, squared=True))(each)
    factors = jnp.where(real, shrinkage(norms, bound), 0)

    def total(leaf: Array) -> Array:
        rows = _counted(factors, leaf.reshape(len(leaf), -1))
        return matmul(factors, rows).reshape(leaf.shape[1:])

    return jax.tree.map(total, each), losses


def dense_clipped_sum(
    model: Model,
    params: PyTree,
    features: Float[Array, "rows features"],
    labels: Int[Array, " rows"],
    real: Bool[Array, " rows"],
    key: PRNGKeyArray,
    bound: float | Array,
) -> tuple[PyTree, Float[Array, " rows"]]:
    """Does the same in one backward pass, for a module such as `MLP` (Goodfellow, 2015).

    A dense layer's gradient for a row is the outer product of its input a and the slope g at its
    output, so its squared norm is (‖a‖² + 1)·‖g‖². All of the module's weights must lie in its own
    `linen.Dense` layers, each with a bias and called once, and it must not mix rows.
    """

    def loss(nudges: dict[str, Array]) -> tuple[Array, tuple[Array, dict[str, Array]]]:
        inputs = {}

        def tap(call: Callable[..., Any], arguments: tuple, options: dict, context: Any) -> Any:
            output = call(*arguments, **options)
            if not isinstance(context.module, nn.Dense) or context.method_name != "__call__":
                return output
            inputs[str(context.module.name)] = arguments[0]
            return output + nudges[str(context.module.name)]

        with nn.intercept_methods(tap):
            losses = _losses(model, params, features, labels, key)
        return losses.sum(), (losses, inputs)

    zeros = {name: jnp.zeros((len(labels), each["bias"].size)) for name, each in params.items()}
    slopes, (losses, inputs) = jax.grad(loss, has_aux=True)(zeros)
    norms = sum(
        (jnp.sum(inputs[name] ** 2, 1) + 1) * (jnp.sum(slope**2, 1) + _UNDERFLOW)
        for name, slope in slopes.items()
    )
    factors = jnp.where(real, shrinkage(jnp.asarray(norms), bound), 0)

    def total(name: str) -> dict[str, Array]:
        slope = factors[:, None] * _counted(factors, slopes[name])
        return {"bias": slope.sum(0), "kernel": matmul(_counted(factors, inputs[name]).T, slope)}

    return {name: total(name) for name in params}, losses


def _losses(
    model: Model, params: PyTree, features: Array, labels: Array, key: PRNGKeyArray
) -> Array:
    """A label past the model's classes has no loss."""
    logits, _ = model.train(Variables(params, {}), features, jnp.ones(len(labels), bool), key)
    truth = jax.nn.one_hot(labels, logits.shape[1], dtype=logits.dtype)
    return optax.softmax_cross_entropy(logits, truth)


def _counted(factors: Array, rows: Array) -> Array:
    """Zeroes the rows that do not count, since 0 times NaN would not."""
    return jnp.where(factors[:, None] > 0, rows, 0)

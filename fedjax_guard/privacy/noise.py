"""The Gaussian mechanism, on a client's update and on the server's sum."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from fedjax_guard.defenses.aggregation import Aggregator, Updates
from fedjax_guard.linalg import matmul


def gaussian(key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "..."]:
    """Draws standard normals that reach 6.3; `jax.random.normal`'s tails end at 5.4."""
    bits = jax.random.bits(key, shape, jnp.uint32)
    tail = ndtri(((bits >> 1).astype(jnp.float32) + 0.5) / 2.0**32)
    return jnp.where(bits & 1, tail, -tail)


def shrinkage(squared_norms: Float[Array, "*some"], bound: float | Array) -> Float[Array, "*some"]:
    """Gives the factors that bring vectors within `bound`, and 0 where a norm is not finite."""
    factors = bound / jnp.maximum(jnp.sqrt(squared_norms), bound)
    return jnp.where(jnp.isfinite(factors), factors, 0)


def clip(vector: Float[Array, " params"], bound: float | Array) -> Float[Array, " params"]:
    """Shortens a vector to `bound`. One that is not finite becomes zero.

    Example:
        >>> clip(jnp.array([0.0, 4.0]), 1).tolist(), clip(jnp.array([1.0, jnp.nan]), 1).tolist()
        ([0.0, 1.0], [0.0, 0.0])
    """
    factor = shrinkage(jnp.sum(vector**2), bound)
    return jnp.where(factor > 0, factor * vector, 0)


def local_noise(
    bound: float | Array, noise_multiplier: float | Array
) -> Callable[[PRNGKeyArray, Array], Array]:
    """Has a client clip its update and add noise to it, for `Protection.update`."""

    def protect(key: PRNGKeyArray, vector: Array) -> Array:
        return clip(vector, bound) + noise_multiplier * bound * gaussian(key, vector.shape)

    return protect


def central_noise(
    bound: float | Array,
    noise_multiplier: float | Array,
    expected: float | Array,
    rule: Aggregator | None = None,
) -> Aggregator:
    """Clips the updates, sums them, adds noise, and divides by a constant (McMahan et al., 2018).

    The server clips what it decodes, so no compression and no attacker can pass the bound. The
    federation must set `Protection.always_steps`.

    Args:
        bound: The longest update.
        noise_multiplier: The noise's standard deviation on the sum, over `bound`.
        expected: How many updates a round has on average.
        rule: Combines the clipped updates in place of the sum. No accountant covers that.
    """

    def aggregate(updates: Updates, state: PyTree) -> tuple[Array, PyTree]:
        if updates.key is None:
            raise ValueError("central_noise draws at random: set Updates.key.")
        factors = jnp.where(updates.present, shrinkage(jnp.sum(updates.vectors**2, 1), bound), 0)
        noise_key, rule_key = jax.random.split(updates.key)
        if rule is None:
            vector = matmul(factors, updates.vectors) / expected
        else:
            clipped = updates._replace(vectors=factors[:, None] * updates.vectors, key=rule_key)
            vector, state = rule.aggregate(clipped, state)
        deviation = noise_multiplier * bound / expected
        return vector + deviation * gaussian(noise_key, vector.shape), state

    return rule._replace(aggregate=aggregate) if rule else Aggregator(aggregate)


def noisy_accuracy(
    noise_multiplier: float | Array, expected_rows: float | Array
) -> Callable[[PRNGKeyArray, Array, Array], Array]:
    """Has a client report its accuracy with noise, for `Protection.accuracy`.

    It releases its right rows less its wrong ones, which one row changes by 1.
    """

    def report(key: PRNGKeyArray, right: Array, rows: Array) -> Array:
        lead = 2 * right - rows + noise_multiplier * gaussian(key, ())
        return (1 + lead / expected_rows) / 2

    return report

"""Gross noise in a few cells."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from fedjax_guard.attacks.base import Attack
from fedjax_guard.rows import Rows


def sparse_noise(poison_rate: float = 0.05, noise_scale: float = 5.0) -> Attack:
    """Adds N(0, noise_scale²) to each number cell with probability `poison_rate`.

    Example:
        >>> rows = Rows(jnp.zeros((1000, 100)), jnp.zeros((1000, 0)), jnp.zeros(1000, int), True)
        >>> poisoned = sparse_noise().poison_rows(jax.random.key(0), rows)
        >>> round(float((poisoned.numbers != 0).mean()), 2)
        0.05
    """

    def poison_rows(key: PRNGKeyArray, rows: Rows) -> Rows:
        where, what = jax.random.split(key)
        hit = jax.random.bernoulli(where, poison_rate, rows.numbers.shape)
        noise = noise_scale * jax.random.normal(what, hit.shape, rows.numbers.dtype)
        return rows._replace(numbers=jnp.where(hit, rows.numbers + noise, rows.numbers))

    return Attack(poison_rows)

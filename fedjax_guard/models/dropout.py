"""Dropout at a fraction of the usual cost on a CPU, where drawing the bits outweighs the layer."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array

from fedjax_guard.shuffle import scramble


class Dropout(nn.Module):
    """Zeroes each unit with probability `rate`, by hashing its position with one random word."""

    rate: float

    @nn.compact
    def __call__(self, units: Array, train: bool) -> Array:
        """Drops units in training, and scales the others to keep the mean."""
        if not train or not self.rate:
            return units
        salt = jax.random.key_data(self.make_rng("dropout"))
        positions = jnp.arange(units.size, dtype=jnp.uint32).reshape(units.shape)
        bits = scramble(scramble(positions + salt[0]) ^ salt[1])
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), units / (1 - self.rate), 0)

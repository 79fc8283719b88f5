"""Top-k sparsification (Stich et al., 2018) and stochastic quantisation (Alistarh et al., 2017)."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, Shaped

from fedjax_guard.checks import require
from fedjax_guard.shuffle import uniform

BLOCK = 256


class Packet(NamedTuple):
    """A compressed vector.

    Attributes:
        indices: The coordinates that were kept, in rising order; None if all were.
        values: Their values in float32 or, if there are `steps`, in whole steps.
        steps: The size of a step in each block of 256 values; None without quantisation.
    """

    indices: Int[ArrayLike, " kept"] | None
    values: Shaped[ArrayLike, " kept"]
    steps: Float[ArrayLike, " blocks"] | None

    def expand(self, size: int) -> Float[Array, " size"]:
        """Gives the vector that the packet stands for."""
        values = jnp.asarray(self.values, jnp.float32)
        if self.steps is not None:
            values *= jnp.repeat(self.steps, BLOCK)[: len(values)]
        if self.indices is None:
            return values
        return jnp.zeros(size, jnp.float32).at[self.indices].set(values)


class Compressor(NamedTuple):
    """What clients and server agree on beforehand.

    Attributes:
        keep: The share of the coordinates that is sent: the largest.
        bits: The width of each value that is sent; None for float32.
    """

    keep: float = 1.0
    bits: int | None = None

    def kept(self, size: int) -> int:
        """Counts the coordinates that are sent, of so many."""
        return max(1, math.floor(round(self.keep * size, 6)))

    def compress(self, key: PRNGKeyArray, vector: Float[Array, " size"]) -> Packet:
        """Compresses a vector. One that is not finite stays so."""
        values, indices = jnp.asarray(vector, jnp.float32), None
        if (kept := self.kept(len(values))) < len(values):
            magnitudes = jnp.where(jnp.isnan(values), jnp.inf, jnp.abs(values))
            indices = lax.sort(lax.top_k(magnitudes, kept)[1], is_stable=False)
            values = values[indices]
        if self.bits is None:
            return Packet(indices, values, None)
        return Packet(indices, *_round_at_random(key, values, 2 ** (self.bits - 1) - 1))


def topk(keep: float = 0.03) -> Compressor:
    """Sends only the share `keep` of the coordinates that is largest in magnitude.

    Example:
        >>> packet = topk(0.5).compress(jax.random.key(0), jnp.array([1.0, -4, 3, 2]))
        >>> packet.expand(4).tolist()
        [0.0, -4.0, 3.0, 0.0]
    """
    require("keep", keep, lambda x: (x > 0) & (x <= 1), "above 0 and at most 1")
    return Compressor(keep=keep)


def quantize(bits: int = 8) -> Compressor:
    """Rounds each value up or down at random, without bias, to a whole number of `bits` bits."""
    require("bits", bits, lambda x: (x >= 2) & (x <= 16) & (x % 1 == 0), "whole, from 2 to 16")
    return Compressor(bits=int(bits))


def topk_quantize(keep: float = 0.03, bits: int = 8) -> Compressor:
    """Quantises the coordinates that `topk` keeps."""
    return Compressor(topk(keep).keep, quantize(bits).bits)


def _round_at_random(key: PRNGKeyArray, values: Array, most: int) -> tuple[Array, Array]:
    """Gives whole numbers from −most to most, and the step of each block."""
    blocks = jnp.pad(values, (0, -len(values) % BLOCK)).reshape(-1, BLOCK)
    steps = jnp.abs(blocks).max(axis=1) / most
    exact = jnp.nan_to_num(blocks / steps[:, None]).clip(-most, most)
    below = jnp.floor(exact)
    chances = exact - below
    levels = below + (uniform(jax.random.bits(key, dtype=jnp.uint32), blocks.shape) < chances)

    # Error feedback diverges once rounding errs by more than the signal, as it can at 2 or 3 bits.
    # Such a block is shrunk by the factor of least expected error, at the price of a bias.
    signal, noise = jnp.sum(exact**2, axis=1), jnp.sum(chances * (1 - chances), axis=1)
    steps *= jnp.where(noise > signal / 2, signal / (signal + noise), 1)
    return levels.astype(jnp.int32).ravel()[: len(values)], steps

"""One stream of randomness for each purpose, so that changing one stage disturbs no other."""

import zlib

import jax
import numpy as np
from jaxtyping import PRNGKeyArray


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Gives the NumPy generator for a purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def key(seed: int, purpose: str) -> PRNGKeyArray:
    """Gives the JAX key for a purpose."""
    words = generator(seed, purpose).integers(2**32, size=2, dtype=np.uint32)
    return jax.random.wrap_key_data(jax.numpy.asarray(words), impl="threefry2x32")

"""The secret behind a private run's sampling and noise."""

import hashlib
import secrets
import shlex

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from fedjax_guard.data.table import Table
from fedjax_guard.workflow.config import NO_BEARING_ON_RESULTS, Config
from fedjax_guard.workflow.hosting import hosts

SECRET_BYTES = 32


def draw(config: Config, table: Table) -> bytes:
    """Takes fresh entropy, or else the user's noise seed.

    A seed gives other noise with other options or rows, or two runs' difference would have none.
    Of several hosts, the first decides.
    """

    def make() -> str:
        if config.noise_seed is None:
            return secrets.token_hex(SECRET_BYTES)
        options = [item for item in vars(config).items() if item[0] not in NO_BEARING_ON_RESULTS]
        return hashlib.sha256(repr((options, table.digest())).encode()).hexdigest()

    return bytes.fromhex(hosts.from_first(make))


def generator(secret: bytes, purpose: str) -> np.random.Generator:
    """Gives the NumPy generator for a purpose. Philox is keyed, and shows nothing of its key."""
    return np.random.Generator(np.random.Philox(key=int.from_bytes(_derive(secret, purpose)[:16])))


def key(secret: bytes) -> PRNGKeyArray:
    """Gives the rounds' key, in full: `jax.random.key` would keep 32 bits."""
    words = np.frombuffer(_derive(secret, "rounds")[:8], "<u4")
    return jax.random.wrap_key_data(jax.numpy.asarray(words), impl="threefry2x32")


def redacted(command: str) -> str:
    """Takes the noise seed out of a command line.

    Example:
        >>> redacted("train --noise_seed=12 --seed=3"), redacted("train --noise_seed 'a b'")
        ('train --seed=3', 'train')
    """
    if "noise_seed" not in command:
        return command
    words, kept = iter(shlex.split(command)), []
    for word in words:
        name, given, _ = word.lstrip("-").partition("=")
        if name != "noise_seed":
            kept.append(word)
        elif not given:
            next(words, None)
    return shlex.join(kept)


def _derive(secret: bytes, purpose: str) -> bytes:
    return hashlib.blake2b(purpose.encode(), key=secret).digest()

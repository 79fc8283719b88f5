"""The secret behind a private run's sampling and noise."""

import hashlib
import secrets
import shlex

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically
from fedjax_guard.workflow.checkpoints import Checkpoints
from fedjax_guard.workflow.config import NO_BEARING_ON_RESULTS, Config

_BYTES, _FILE = 32, "secret"


def draw(config: Config, table: Table) -> bytes:
    """Takes fresh entropy, or else the user's noise seed.

    A seed gives other noise with other options or rows, or two runs' difference would have none.
    """
    if config.noise_seed is None:
        return secrets.token_bytes(_BYTES)
    options = [item for item in vars(config).items() if item[0] not in NO_BEARING_ON_RESULTS]
    return hashlib.sha256(repr((options, table.digest())).encode()).digest()


def kept(config: Config, table: Table, checkpoints: Checkpoints) -> bytes | None:
    """Gives the secret that a stopped run left with its checkpoints, or leaves a new one there."""
    if config.privacy == "none":
        return None
    path = checkpoints.folder / _FILE
    if not path.exists() and not checkpoints.rounds_done:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomically(path) as scratch:
            scratch.write_bytes(draw(config, table))
    if not path.exists() or len(secret := path.read_bytes()) != _BYTES:
        raise InputError(f"{path}: missing or damaged, so the run cannot resume within its budget.")
    return secret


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

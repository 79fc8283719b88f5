"""Remembers what a stage gave for a client's rows, so that a study's runs share their repairs."""

import hashlib
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

_BUDGET_BYTES = 2**28


class Memo:
    """Outputs by the content of their inputs. Past 256 MiB, the longest unused are forgotten."""

    def __init__(self) -> None:
        self._outputs: dict[Hashable, Any] = {}
        self._bytes = 0

    @staticmethod
    def worthwhile(rows: np.ndarray) -> bool:
        """Tells whether a run's rows are few enough to be remembered until the next run."""
        return 2 * rows.nbytes < _BUDGET_BYTES

    @staticmethod
    def digest(inputs: PyTree) -> bytes:
        """Hashes the arrays in a pytree."""
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves(inputs):
            digest.update(repr(np.shape(leaf)).encode() + np.asarray(leaf).tobytes())
        return digest.digest()

    def get(self, key: Hashable) -> Any:
        """Gives what was put under a key, or None."""
        if key in self._outputs:
            self._outputs[key] = self._outputs.pop(key)
        return self._outputs.get(key)

    def put(self, key: Hashable, outputs: PyTree) -> None:
        """Keeps a copy of some outputs."""
        self._outputs[key] = jax.tree.map(np.array, outputs)
        self._bytes += _size(outputs)
        while self._bytes > _BUDGET_BYTES:
            self._bytes -= _size(self._outputs.pop(next(iter(self._outputs))))


def _size(tree: PyTree) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))

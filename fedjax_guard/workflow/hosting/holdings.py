"""Which host holds which rows. Client i lives on host i modulo their number."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import TypeVar

import jax
import numpy as np

from fedjax_guard.workflow.hosting import hosts

_Value = TypeVar("_Value")


@dataclasses.dataclass(frozen=True)
class Holdings:
    """This host's part of the rows of clients of these `sizes`. A single process holds them all.

    Rows are numbered through all clients, and a host's arrays have only its own, in that order.
    `collect`, `join` and `borrow` hear from the other hosts, so all must call them alike.
    """

    sizes: np.ndarray

    @functools.cached_property
    def clients(self) -> range:
        """This host's clients."""
        return range(jax.process_index(), len(self.sizes), jax.process_count())

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """The number of every client's first row."""
        return np.cumsum(self.sizes, dtype=np.int32) - self.sizes

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Where the rows of each of this host's clients begin in its arrays."""
        own = self.sizes[self.clients.start :: self.clients.step]
        return np.cumsum(own, dtype=np.int32) - own

    def own(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Keeps this host's out of the values of some rows, or of all."""
        if jax.process_count() == 1:
            return values
        return values[self._hosts(rows) == jax.process_index()]

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Finds in this host's arrays those of the rows that it holds."""
        if jax.process_count() == 1:
            return rows
        clients = self._clients(rows := self.own(rows, rows))
        return rows - self.starts[clients] + self.offsets[clients // jax.process_count()]

    def collect(self, own: Iterable[_Value]) -> list[_Value]:
        """Takes a value for each of this host's clients, and gives every client's."""
        return list(hosts.by_client(dict(zip(self.clients, own, strict=True))).values())

    def join(self, own: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Undoes `own`, with the values that the other hosts have."""
        if jax.process_count() == 1:
            return own
        holders = self._hosts(rows)
        joined = np.empty((*holders.shape, *own.shape[1:]), own.dtype)
        for host, theirs in enumerate(hosts.gather(own)):
            joined[holders == host] = theirs
        return joined

    def borrow(self, held: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Gives some rows, wherever they are, of an array of which each host has `held`."""
        return self.join(held[self.places(rows)], rows)

    def _clients(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def _hosts(self, rows: np.ndarray | None) -> np.ndarray:
        every = np.arange(len(self.sizes))
        clients = every.repeat(self.sizes) if rows is None else self._clients(rows)
        return clients % jax.process_count()

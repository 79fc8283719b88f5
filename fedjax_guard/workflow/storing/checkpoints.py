"""A run's last good state on disk, in Orbax's format.

Each checkpoint is a folder named by the rounds that it has done. Orbax writes it under another name
and renames it when it is whole, and only then is the one before it removed. Of several hosts, the
first writes and reads them, so the others need no shared disk.
"""

import contextlib
import dataclasses
import errno
import logging
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from fedjax_guard.errors import InputError
from fedjax_guard.federated.mesh import place
from fedjax_guard.workflow.hosting import hosts

FORMAT_VERSION = 1
_MOST_TIME_SAVING = 0.05
_SPARE_BYTES = 2**20


@dataclasses.dataclass
class Checkpoints:
    """The checkpoints of one run, and the least time between two of them."""

    folder: Path
    seconds: float

    def __post_init__(self) -> None:
        self._due = time.monotonic() + self.seconds

    @property
    def rounds_done(self) -> int:
        """How far the last whole checkpoint had got."""
        return hosts.from_first(self._last)

    def _last(self) -> int:
        names = (path.name for path in self.folder.glob("*"))
        return max((int(name) for name in names if name.isdecimal()), default=0)

    def is_due(self) -> bool:
        """Tells whether it is time to save again."""
        return time.monotonic() >= self._due

    def save(self, rounds_done: int, arrays: PyTree, notes: dict[str, Any]) -> None:
        """Stores arrays by their paths in the tree, with notes in JSON's types."""
        if not hosts.is_first():
            return
        path = self._path(rounds_done)
        stored = {name: _as_stored(leaf) for name, leaf in _named(arrays).items() if np.size(leaf)}
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _require_room(self.folder, stored.values())
            with _checkpointer() as checkpointer:
                started = time.monotonic()
                checkpointer.save(
                    path, stored, custom_metadata={"format_version": FORMAT_VERSION, **notes}
                )
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as the latter
            cause = getattr(error, "strerror", None) or str(error).partition(" [source")[0]
            said = f"Cannot write a checkpoint, and the last one stands: {cause}"
            raise OSError(getattr(error, "errno", errno.EIO), said, str(path)) from error
        finally:
            self._remove_all_but(self._last())
        cost = time.monotonic() - started
        self._due = time.monotonic() + (
            self.seconds and max(self.seconds, cost / _MOST_TIME_SAVING)
        )

    def restore(self, like: PyTree) -> tuple[Any, dict[str, Any]]:
        """Gives the last checkpoint's arrays, in the tree that `like` has, and its notes."""
        path = self._path(self.rounds_done)
        stored, notes = hosts.from_first(lambda: _read(path))
        with _blaming_damage(path):
            leaves = [
                _as_like(stored[name], leaf) if np.size(leaf) else leaf
                for name, leaf in _named(like).items()
            ]
        return jax.tree.unflatten(jax.tree.structure(like), leaves), notes

    def discard(self) -> None:
        """Removes all that the run kept in order to resume."""
        if hosts.is_first():
            shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, rounds_done: int) -> Path:
        return self.folder.resolve() / str(rounds_done)

    def _remove_all_but(self, rounds_done: int) -> None:
        for path in self.folder.glob("[0-9]*"):
            if path.name != str(rounds_done):
                shutil.rmtree(path, ignore_errors=True)


def _read(path: Path) -> list[dict[str, Any]]:
    """Gives a checkpoint's arrays by name, and its notes."""
    with _checkpointer() as checkpointer, _blaming_damage(path):
        notes = dict(checkpointer.metadata(path).custom_metadata)
        if (version := notes.pop("format_version")) != FORMAT_VERSION:
            raise InputError(f"{path}: a checkpoint in format {version}, of a later release.")
        return [checkpointer.restore(path), notes]


@contextlib.contextmanager
def _blaming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Orbax raises this very class, among many
        raise InputError(
            f"{path}: this checkpoint is damaged. Delete it to train from the first round."
        ) from error


def _require_room(folder: Path, arrays: Iterable[np.ndarray]) -> None:
    """Meets a full disk before TensorStore does, whose threads would each print a traceback."""
    total, _, free = shutil.disk_usage(folder)  # a file system that cannot tell gives zeros
    if total and free < _SPARE_BYTES + sum(array.nbytes for array in arrays):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    """Lends Orbax's checkpointer, and mutes the tracebacks that it logs of the errors it raises."""
    from orbax import checkpoint  # slow to import, and not needed before the first round

    alone = checkpoint.options.MultiprocessingOptions(active_processes={0})
    handler = checkpoint.PyTreeCheckpointHandler(multiprocessing_options=alone)
    log = logging.getLogger("absl")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield checkpoint.Checkpointer(handler, multiprocessing_options=alone)
    finally:
        log.disabled = was_disabled


def _named(tree: PyTree) -> dict[str, Any]:
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_stored(leaf: Any) -> np.ndarray:
    """Arrays are stored as NumPy's, which know nothing of the devices that they were on."""
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _as_like(stored: Any, leaf: Any) -> Any:
    if _is_key(leaf):
        stored = jax.random.wrap_key_data(stored, impl=jax.random.key_impl(leaf))
    if stored.shape != np.shape(leaf):
        raise ValueError(f"shape {stored.shape}, and not {np.shape(leaf)}")
    return place(stored, leaf.sharding) if isinstance(leaf, jax.Array) else stored

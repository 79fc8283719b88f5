"""The clients' training rows, and a way to run a compiled stage at each client."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from fedjax_guard.federated.mesh import map_over, own_devices
from fedjax_guard.linalg import aligned_zeros, serial_lapack
from fedjax_guard.rows import Rows
from fedjax_guard.workflow import programs
from fedjax_guard.workflow.hosting.holdings import Holdings
from fedjax_guard.workflow.preparing.memo import Memo

_WAVE_CELLS = 2**19
_LARGE_ROWS = 2**15


@dataclasses.dataclass(frozen=True)
class Cohort:
    """Rows stacked client after client. Attacks and repairs rewrite them in place.

    Attributes:
        names: Each client's name.
        sizes: Each client's row count.
        features: The number columns, then the indicators, of this host's clients alone.
        labels: The class indices of those rows.
        number_columns: How many of the columns are numbers.
    """

    names: tuple[str, ...]
    sizes: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    number_columns: int

    @functools.cached_property
    def holdings(self) -> Holdings:
        """Which rows this host has, and the way to the others."""
        return Holdings(self.sizes)

    @functools.cached_property
    def padded_sizes(self) -> np.ndarray:
        """The size that each client is padded to. Those within a factor of two share one."""
        # Unequal sizes change with the seed, and coarse steps let seeds share their compilations.
        even = self.sizes.min() > 0.9 * self.sizes.max() or self.sizes.max() > _LARGE_ROWS
        largest = round_up(int(self.sizes.max()), bits=5 if even else 2)
        return largest >> np.log2(largest / self.sizes).astype(int)

    def rows(self, client: int, count: int | None = None) -> Rows:
        """Gives writable views of one of this host's clients, or of its first `count` rows."""
        start = self.holdings.offsets[self.holdings.clients.index(client)]
        return self.span(start, start + (self.sizes[client] if count is None else count))

    def span(self, start: int, stop: int) -> Rows:
        """Gives writable views of a run of this host's rows."""
        numbers, indicators = np.hsplit(self.features[start:stop], [self.number_columns])
        return Rows(numbers, indicators, self.labels[start:stop], np.ones(stop - start, bool))  # type: ignore[arg-type]

    def sums(self, values: np.ndarray, dtype: type = int) -> np.ndarray:
        """Adds up the values of each client's rows, and gives all hosts' sums."""
        own = np.add.reduceat(values, self.holdings.offsets, dtype=dtype)
        return np.array(self.holdings.collect(own))

    def whole(self) -> tuple[np.ndarray, np.ndarray]:
        """Fetches the features and labels of all hosts' rows."""
        return self.holdings.join(self.features), self.holdings.join(self.labels)


def overwrite(views: Rows, rows: Rows) -> int:
    """Stores a stage's padded output in views of a cohort, and counts the values that changed."""
    changed = 0
    for old, padded in zip(views[:3], rows[:3], strict=True):
        new = padded[: len(old)]
        changed += int(np.count_nonzero((old != new) & ((old == old) | (new == new))))
        np.copyto(old, new, casting="same_kind")  # type: ignore[arg-type]
    return changed


def at_clients(
    stage: Callable[..., Any],
    cohort: Cohort,
    chosen: Iterable[int],
    key: PRNGKeyArray,
    *,
    extras: Callable[[int], tuple] = lambda _: (),
    counts: Mapping[int, int] | None = None,
    memo: Memo | None = None,
    spare_rows: int = 0,
    hasty: bool = False,
) -> Iterator[tuple[int, PyTree]]:
    """Yields each chosen client with `stage(its key, its rows, *its extras)`, as NumPy arrays.

    Clients within a factor of two in size are padded alike and share a compilation. They go through
    the devices in waves of bounded memory. Of several hosts, each runs and yields only its own.

    Args:
        stage: A pure function, compiled once for each padded size.
        cohort: The rows.
        chosen: The clients that run the stage.
        key: Folded with each client's index.
        extras: A client's further arguments.
        counts: If given, how many of each client's first rows the stage may act on.
        memo: If given, a client whose inputs it has seen is not computed again.
        spare_rows: How many rows of padding cost this stage less than one more compilation.
        hasty: Whether quick compilation matters more than quick code.
    """
    padded = _merged(cohort.padded_sizes, spare_rows)
    chosen = [client for client in chosen if client in cohort.holdings.clients]

    def inputs(client: int) -> tuple[Rows, tuple]:
        return cohort.rows(client, counts[client] if counts else None), extras(client)

    if memo is None or not memo.worthwhile(cohort.features):
        yield from _in_waves(stage, cohort, chosen, padded, key, inputs, hasty)
        return
    words = jax.random.key_data(key)
    names = {client: (stage, client, memo.digest((words, inputs(client)))) for client in chosen}
    known = {client: memo.get(name) for client, name in names.items()}
    yield from ((client, outputs) for client, outputs in known.items() if outputs is not None)
    new = [client for client, outputs in known.items() if outputs is None]
    for client, outputs in _in_waves(stage, cohort, new, padded, key, inputs, hasty):
        memo.put(names[client], outputs)
        yield client, outputs


def _in_waves(
    stage: Callable[..., Any],
    cohort: Cohort,
    chosen: list[int],
    padded: np.ndarray,
    key: PRNGKeyArray,
    inputs: Callable[[int], tuple[Rows, tuple]],
    hasty: bool,
) -> Iterator[tuple[int, PyTree]]:
    devices, wanted = jax.local_device_count(), np.array(chosen, int)
    own_sizes = padded[cohort.holdings.clients]
    for size in np.unique(padded[wanted]).tolist():
        fit = max(1, _WAVE_CELLS // (size * cohort.features.shape[1]))
        wave = devices * min(fit, -(-int(np.sum(own_sizes == size)) // devices))
        alike = wanted[padded[wanted] == size]
        for members in np.split(alike, range(wave, len(alike), wave)):
            rows, extras = zip(*map(inputs, members.tolist()), strict=True)
            outputs = _compiled(stage, hasty)(
                key,
                np.resize(members, wave).astype(np.uint32),
                stack(rows, wave, size),
                *stack(extras, wave),
            )
            leaves, layout = jax.tree.flatten(jax.device_get(outputs))
            for slot, client in enumerate(members):
                yield int(client), jax.tree.unflatten(layout, [leaf[slot] for leaf in leaves])


def _merged(padded: np.ndarray, spare_rows: int) -> np.ndarray:
    """Pads the clients of each size to the last larger one in use, where that adds few rows."""
    merged, larger = padded.copy(), padded.max()
    for size in np.unique(padded)[::-1]:
        if np.sum(padded == size) * (larger - size) > spare_rows:
            larger = size
        merged[padded == size] = larger
    return merged


def round_up(size: int, bits: int) -> int:
    """Rounds up to so many leading bits, so that runs of nearly equal size compile once."""
    step = 1 << max(size.bit_length() - bits, 0)
    return -(-size // step) * step


def stack(trees: Sequence[PyTree], count: int, rows: int | None = None) -> Any:
    """Stacks pytrees, with zeros up to `count` of them and, if given, `rows` rows each."""

    def stack_leaves(*leaves: np.ndarray) -> np.ndarray:
        shape = leaves[0].shape if rows is None else (rows, *leaves[0].shape[1:])
        stacked = aligned_zeros((count, *shape), leaves[0].dtype)
        for slot, leaf in enumerate(leaves):
            stacked[slot, ...][tuple(map(slice, leaf.shape))] = leaf
        return stacked

    return jax.tree.map(stack_leaves, *trees)


@functools.lru_cache(maxsize=256)
def _compiled(stage: Callable[..., Any], hasty: bool) -> Callable[..., PyTree]:
    """Makes the function that runs a stage on a wave: (key, clients, *stacked arguments)."""

    def at_client(key: PRNGKeyArray, item: tuple) -> PyTree:
        client, *arguments = item
        return stage(jax.random.fold_in(key, client), *arguments)

    def run_wave(key: PRNGKeyArray, *stacked: PyTree) -> PyTree:
        return map_over(own_devices(), at_client, key, stacked)

    return serial_lapack(programs.jit(run_wave, hasty=hasty))

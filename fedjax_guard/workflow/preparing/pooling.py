"""What treats all clients' rows as one matrix, while each row stays on its host."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import lax
from jaxtyping import Array, PRNGKeyArray, PyTree

from fedjax_guard import rpca
from fedjax_guard.errors import InputError
from fedjax_guard.federated import mesh
from fedjax_guard.linalg import serial_lapack
from fedjax_guard.rows import Rows
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort, round_up, stack


def at_devices(
    stage: Callable[..., Any], cohort: Cohort, key: PRNGKeyArray, *extras: PyTree
) -> Iterator[tuple[Rows, PyTree]]:
    """Cuts each host's rows evenly among its devices, which all run a stage at once.

    The stage may sum over `mesh.AXIS`. Yields views of each of this host's cuts, with
    `stage(a key, the cut, *extras)` as NumPy arrays.
    """
    devices, count = mesh.all_devices(), jax.local_device_count()
    if (rows := cohort.sizes.sum()) < 2 * devices.size:
        raise InputError(
            f"--rpca_scope=pooled: {rows} rows are too few for {devices.size} devices."
        )
    ends = np.arange(count + 1) * len(cohort.labels) // count
    cuts = [cohort.span(start, stop) for start, stop in itertools.pairwise(ends.tolist())]
    size = round_up(max(hosts.gather(int(np.diff(ends).max()))), bits=5)
    inputs = stack(cuts, count, size), *stack([extras] * count, count)
    spread = jax.tree.map(lambda leaf: mesh.from_parts(np.split(leaf, count), devices), inputs)
    outputs = _compiled(stage)(key, spread)
    for cut, device in zip(cuts, devices.local_devices, strict=True):
        yield cut, jax.tree.map(functools.partial(_held_by, device), outputs)


def fit_subspace(cohort: Cohort) -> rpca.Subspace:
    """Finds the subspace of all clients' complete rows of numbers."""
    numbers = cohort.features[:, : cohort.number_columns]
    complete = ~np.isnan(numbers).any(axis=1)
    if jax.process_count() == 1:
        return rpca.fit_subspace(numbers, row_mask=complete)
    if len(numbers):  # U·Σ·Vᵀ and Σ·Vᵀ add the same to the Gram matrix of a stack
        values, vectors, _ = jax.device_get(rpca.fit_subspace(numbers, row_mask=complete))
        numbers = (vectors * values).T
    factors, counts = zip(*hosts.gather((numbers, int(complete.sum()))), strict=True)
    lam = max(sum(counts), cohort.number_columns) ** -0.5
    return rpca.fit_subspace(np.vstack(factors), lam=lam)


def _held_by(device: Any, leaf: Array) -> np.ndarray:
    return next(np.asarray(s.data)[0] for s in leaf.addressable_shards if s.device == device)


@functools.lru_cache(maxsize=16)
def _compiled(stage: Callable[..., Any]) -> Callable[..., PyTree]:
    def on_device(key: PRNGKeyArray, inputs: tuple) -> PyTree:
        key = jax.random.fold_in(key, lax.axis_index(mesh.AXIS))
        return lax.map(lambda arguments: stage(key, *arguments), inputs)

    def run(key: PRNGKeyArray, inputs: tuple) -> PyTree:
        devices = mesh.all_devices()
        return mesh.on_devices(devices, on_device, key, inputs, devices.size, merge=None)

    return serial_lapack(jax.jit(run))

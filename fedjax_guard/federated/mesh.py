"""Spreads independent pieces of work over devices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding
from jax.tree_util import Partial
from jaxtyping import Array, PyTree

AXIS = "clients"
_ACCELERATOR_CHUNK = 64


def all_devices() -> Mesh:
    """Lines up every device that JAX has, on this host and on any others."""
    return Mesh(np.array(jax.devices()), (AXIS,))


def own_devices() -> Mesh:
    """Lines up this host's devices, for work in which no other host has a part."""
    return Mesh(np.array(jax.local_devices()), (AXIS,))


def chunk_for(mesh: Mesh) -> int:
    """Says how many clients a device should train at once.

    One on a CPU, where the model then stays in cache and no client waits for a larger one.
    """
    return 1 if mesh.devices.flat[0].platform == "cpu" else _ACCELERATOR_CHUNK


def replicate(tree: PyTree, mesh: Mesh) -> Any:
    """Puts the whole of each array on every device. Every host must give the same arrays."""
    return place(tree, NamedSharding(mesh, PartitionSpec()))


def shard(tree: PyTree, mesh: Mesh) -> Any:
    """Splits each array's first axis among the devices. Every host must give the same arrays."""
    return place(tree, NamedSharding(mesh, PartitionSpec(AXIS)))


def place(tree: PyTree, sharding: Sharding) -> Any:
    """As `jax.device_put`, which across hosts would send each array round to compare the copies."""
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)

    def from_own_copy(leaf: Any) -> Array:
        if not isinstance(leaf, Array):
            leaf = np.asarray(leaf, jax.dtypes.result_type(leaf))
        elif not leaf.is_fully_addressable:
            return jax.device_put(leaf, sharding)
        return jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__)

    return jax.tree.map(from_own_copy, tree)


def from_parts(parts: Sequence[np.ndarray], mesh: Mesh) -> Array:
    """Puts one part on each of this host's devices. With all hosts', they make up a first axis."""
    return jax.make_array_from_single_device_arrays(
        (mesh.size * len(parts[0]), *parts[0].shape[1:]),
        NamedSharding(mesh, PartitionSpec(AXIS)),
        jax.device_put(list(parts), mesh.local_devices),
    )


def hosts_of(mesh: Mesh) -> np.ndarray:
    """Gives the host of each device, counting from 0."""
    return np.unique([device.process_index for device in mesh.devices.flat], return_inverse=True)[1]


def map_over(
    mesh: Mesh, function: Callable[[Any, Any], Any], shared: PyTree, items: PyTree, chunk: int = 1
) -> Any:
    """Stacks `function(shared, item)` over the first axis of `items`, a multiple of `mesh.size`.

    Each device takes a run of the items and works through it `chunk` at a time, vmapped, so memory
    follows the chunk and not the count. Across hosts, every device then gets all the results.
    """

    def on_device(shared: PyTree, items: PyTree) -> Any:
        return in_chunks(functools.partial(function, shared), items, chunk)

    def gather(leaf: Array) -> Array:
        return lax.all_gather(leaf, AXIS, tiled=True)

    count, merge = len(jax.tree.leaves(items)[0]), gather if mesh.is_multi_process else None
    return on_devices(mesh, on_device, shared, items, count, merge)


def in_chunks(function: Callable[[Any], Any], items: PyTree, chunk: int) -> Any:
    """Maps over the first axis, `chunk` items at a time."""
    return lax.map(function, items, batch_size=chunk if chunk > 1 else None)


def on_devices(
    mesh: Mesh,
    function: Callable[[Any, Any], Any],
    shared: PyTree,
    divided: PyTree,
    count: int,
    merge: Callable[[Array], Array] | None,
) -> Any:
    """Runs `function(shared, its part of divided)` on each device, for `count` results in all.

    `merge` is the collective that makes all the results out of a device's own. Without one, they
    stay where they are, end to end.
    """

    # JAX 0.11's compiler crashes on an empty result of `shard_map`, so those are made outside it.
    def finish(leaf: Array) -> Array | Partial:
        if not leaf.size:
            return Partial(functools.partial(jnp.zeros, (count, *leaf.shape[1:]), leaf.dtype))
        return merge(leaf) if merge else leaf

    whole, split = PartitionSpec(), PartitionSpec(AXIS)
    outputs = jax.shard_map(
        lambda *arguments: jax.tree.map(finish, function(*arguments)),
        mesh=mesh,
        in_specs=(whole, split),
        out_specs=whole if merge else split,
        check_vma=False,
    )(shared, divided)
    return jax.tree.map(lambda leaf: leaf() if callable(leaf) else leaf, outputs, is_leaf=callable)

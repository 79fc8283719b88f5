"""Clients on several hosts. The rows of client i stay on host i modulo their number."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Int, PyTree

from fedjax_guard.federated.clients import Clients
from fedjax_guard.federated.mesh import (
    AXIS,
    all_devices,
    from_parts,
    hosts_of,
    in_chunks,
    map_over,
    on_devices,
    replicate,
)
from fedjax_guard.linalg import aligned


class Hosted(Clients):
    """Clients of which a device holds only its host's. `starts` count from its first row."""

    __slots__ = ()


def host_clients(
    features: np.ndarray, labels: np.ndarray, sizes: np.ndarray, mesh: Mesh | None = None
) -> Clients:
    """Puts clients on the devices, without their rows leaving their host.

    Args:
        features: The rows of this host's own clients, one client after another.
        labels: Their class indices.
        sizes: The row count of every client, on whichever host.
        mesh: The devices. Default: all.
    """
    mesh, sizes = mesh or all_devices(), np.asarray(sizes, np.int32)
    features, labels, hosts = np.asarray(features), np.asarray(labels), hosts_of(mesh)
    count, starts = hosts.max() + 1, np.zeros_like(sizes)
    for host in range(count):
        starts[host::count] = np.cumsum(sizes[host::count]) - sizes[host::count]
    own = sizes[hosts[list(mesh.devices.flat).index(mesh.local_devices[0])] :: count].sum()
    if not len(features) == len(labels) == own:
        raise ValueError(
            f"This host's clients have {own} rows, but there are {len(features)} rows of features "
            f"and {len(labels)} labels."
        )
    most = int(np.max(starts + sizes))
    features = aligned(features, most, jax.dtypes.result_type(features))
    labels = aligned(labels, most, np.int32)
    if count == 1:
        return replicate(Clients(features, labels, starts, sizes), mesh)  # type: ignore[arg-type]

    def on_own_devices(rows: np.ndarray) -> Array:
        return from_parts([rows] * len(mesh.local_devices), mesh)

    return Hosted(
        on_own_devices(features), on_own_devices(labels), *replicate((starts, sizes), mesh)
    )


def map_clients(
    mesh: Mesh,
    function: Callable[[Any, Clients, Any], Any],
    shared: PyTree,
    clients: Clients,
    slots: tuple[Int[Array, " slots"], ...],
    chunk: int,
) -> Any:
    """Stacks `function(shared, clients, slot)` over the slots, each where its client's rows are.

    The slots' first two fields are the client and its row count. The results of a slot with no rows
    are arbitrary.
    """
    if not isinstance(clients, Hosted):
        return map_over(
            mesh,
            lambda both, slot: function(both[0], both[1], slot),
            (shared, clients),
            slots,
            chunk,
        )
    count, hosts = len(slots[0]), hosts_of(mesh)
    places = _places(hosts, slots[0], slots[1], len(clients.sizes))

    def on_device(whole: tuple, own: tuple) -> Any:
        (shared, starts, sizes, slots), (features, labels, (places,)) = whole, own
        rows = Clients(features, labels, starts, sizes)
        turns = jax.tree.map(lambda field: field[places % count], slots)
        # A turn that is left over trains nobody, and its results are dropped.
        turns = jax.tree.unflatten(
            jax.tree.structure(turns), [turns[0], turns[1] * (places < count), *turns[2:]]
        )
        done = in_chunks(lambda slot: function(shared, rows, slot), turns, chunk)
        return jax.tree.map(
            lambda leaf: (
                jnp.zeros((count, *leaf.shape[1:]), leaf.dtype).at[places].set(leaf, mode="drop")
            ),
            done,
        )

    whole = shared, clients.starts, clients.sizes, slots
    divided = clients.features, clients.labels, places
    return on_devices(mesh, on_device, whole, divided, count, lambda leaf: lax.psum(leaf, AXIS))


def _places(
    hosts: np.ndarray, numbers: Array, sizes: Array, clients: int
) -> Int[Array, "devices turns"]:
    """Deals each host's slots to its devices, largest first. A spare turn is past the last slot."""
    count, devices, dealt = len(numbers), np.bincount(hosts), []
    turns = -(-min(count, -(-clients // len(devices))) // devices.min())
    for host, local in enumerate(devices):
        own = (numbers % len(devices) == host) & (sizes > 0)
        order = jnp.argsort(jnp.where(own, -sizes, 0))
        order = jnp.pad(
            jnp.where(own[order], order, count), (0, turns * local), constant_values=count
        )
        dealt.append(order[: turns * local].reshape(turns, local).T)
    return jnp.concatenate(dealt)[np.argsort(np.argsort(hosts, kind="stable"))]

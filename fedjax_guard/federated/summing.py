"""An ELM's statistics, from rows that are spread over the mesh."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array

from fedjax_guard import elm
from fedjax_guard.federated.mesh import AXIS, from_parts, hosts_of, on_devices
from fedjax_guard.linalg import aligned


def summarize_by_host(
    mesh: Mesh, layer: elm.Layer, features: np.ndarray, labels: np.ndarray, num_classes: int
) -> list[elm.Statistics]:
    """Cuts each host's rows among its devices, and gives every host the statistics of each.

    All hosts must bring equally many rows. Those with the label −1 are padding.
    """
    hosts = hosts_of(mesh)
    share, local = -(-len(labels) // np.bincount(hosts).min()), mesh.local_devices

    def spread(rows: np.ndarray) -> Array:
        parts = np.split(rows, share * np.arange(1, len(local)))
        return from_parts([aligned(part, share, rows.dtype) for part in parts], mesh)

    sums = jax.device_get(
        _summarize(mesh, num_classes, layer, *map(spread, (features, labels, labels >= 0)))
    )
    return [elm.Statistics(*map(jnp.asarray, each)) for each in zip(*sums, strict=True)]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _summarize(mesh: Mesh, num_classes: int, layer: elm.Layer, *rows: Array) -> elm.Statistics:
    hosts = hosts_of(mesh)

    def on_device(layer: elm.Layer, rows: tuple) -> elm.Statistics:
        (features, labels, real), host = rows, jnp.asarray(hosts)[lax.axis_index(AXIS)]
        sums = elm.summarize(layer, features, labels, num_classes, row_mask=real)
        return jax.tree.map(
            lambda part: jnp.zeros((hosts.max() + 1, *part.shape), part.dtype).at[host].set(part),
            sums,
        )

    add = functools.partial(lax.psum, axis_name=AXIS)
    return on_devices(mesh, on_device, layer, rows, hosts.max() + 1, add)

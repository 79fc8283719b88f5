"""Judges each client's evidence against the others', which shows an attack on a few columns."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from fedjax_guard.defenses.cells import Evidence

_FEWEST_PEERS = 3
_ALIKE_ERRORS = 3.0
_LEAST_SHARE = 0.01
_LEAST_CELLS = 20
_TIMES_PEERS = 10


@jax.jit
def odd_columns(evidence: Evidence) -> Bool[Array, "clients columns"]:
    """Marks where a client has many wild cells in a column that is calm at its peers.

    Different traffic has wild cells of its own, so a client is judged only if its column means are
    the peers' to within sampling error.

    Args:
        evidence: Every client's, stacked. A client with no `rows` is neither judged nor a peer.
    """
    reported = (evidence.rows > 0)[:, None]

    def across_peers(values: Array, quantile: float) -> Array:
        return jnp.nanquantile(jnp.where(reported, values, jnp.nan), quantile, 0, keepdims=True)

    rows = evidence.rows[:, None].astype(evidence.wild.dtype)
    error = across_peers(evidence.spread, 0.5) / jnp.sqrt(rows)
    apart = jnp.abs(evidence.mean - across_peers(evidence.mean, 0.5)) / error
    alike = jnp.median(apart, axis=1, keepdims=True) < _ALIKE_ERRORS
    usual = across_peers(evidence.wild, 0.25)
    many = (evidence.wild > _LEAST_SHARE + _TIMES_PEERS * usual) & (
        evidence.wild * rows >= _LEAST_CELLS
    )
    return many & alike & (reported.sum() >= _FEWEST_PEERS)

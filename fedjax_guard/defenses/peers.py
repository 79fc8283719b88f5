"""Judges each client against the others, which shows an attack on only a few columns."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

_WILD = 4.0
_FEWEST_PEERS = 3
_LEAST_SHARE = 0.003
_TIMES_PEERS = 4
_STANDARD_ERRORS = 6.0


class Tails(NamedTuple):
    """What a client reports, in the scaled units that all clients share.

    Attributes:
        rows: How many rows it has.
        wild: In each column, twice the share of cells above 4 or below −4, whichever is smaller.
            Heavy-tailed traffic has one long tail, and noise two. Quantile scaling leaves none.
    """

    rows: Float[Array, " 1"]
    wild: Float[Array, " columns"]


def tails(scaled: Float[Array, "rows columns"], real: Bool[Array, " rows"]) -> Tails:
    """Summarises one client."""
    rows = real.sum(dtype=scaled.dtype, keepdims=True)
    high, low = (
        (side & real[:, None]).sum(axis=0, dtype=scaled.dtype)
        for side in (scaled > _WILD, scaled < -_WILD)
    )
    return Tails(rows, 2 * jnp.minimum(high, low) / rows.clip(min=1))


@jax.jit
def odd_columns(reports: Tails) -> Bool[Array, "clients columns"]:
    """Marks where a client has many wild cells in a column that is calm at its peers.

    Args:
        reports: Every client's, stacked. The calmest quarter sets what is usual.
    """
    rows, wild = reports
    usual = jnp.quantile(wild, 0.25, axis=0, keepdims=True)
    chance = _STANDARD_ERRORS * jnp.sqrt((usual + 1 / rows) / rows)
    return (wild > _LEAST_SHARE + _TIMES_PEERS * usual + chance) & (len(rows) >= _FEWEST_PEERS)

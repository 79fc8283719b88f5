"""Tells rare traffic from noise, among flagged cells, by the company that they keep.

Noise strikes cells independently. Rare but real traffic is odd in the same few columns every time,
and imputing those would erase exactly the rows that a detector most needs to have seen.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fedjax_guard.linalg import gram, matmul

_STANDARD_ERRORS = 4.0
_EXPECTED = 0.3
_REACH = 3.0


class Company(NamedTuple):
    """Which flags come together.

    Attributes:
        lift: How much likelier a flag in one column (down) makes one in another (across).
        reach: How far from its column's mean such a cell may lie, in standard deviations.
    """

    lift: Float[Array, "columns columns"]
    reach: Float[Array, " columns"]


def fit(
    flagged: Bool[Array, "rows columns"], distance: Float[Array, "rows columns"], rows: Array
) -> Company:
    """Learns from a sample's flags, its cells' distances from the mean, and its row count."""
    together = gram(flagged.astype(distance.dtype))
    counts = jnp.diag(together)
    by_chance = jnp.outer(counts, counts) / rows.astype(counts.dtype).clip(min=1)
    # Where only some rows were attacked, all columns' flags come together; that is chance too.
    by_chance *= jnp.median(together / by_chance.clip(min=1e-6), axis=1, keepdims=True).clip(min=1)
    excess = together - by_chance
    others = ~jnp.eye(len(counts), dtype=bool)
    telling = others & (excess > _STANDARD_ERRORS * jnp.sqrt(by_chance + 1))
    lift = jnp.where(telling, excess / counts[:, None].clip(min=1), 0)
    usual = jnp.mean(distance, axis=0, where=flagged & _expected(lift, flagged))
    return Company(lift, _REACH * jnp.nan_to_num(usual))


def accompanied(
    company: Company, flagged: Bool[Array, "rows columns"], distance: Float[Array, "rows columns"]
) -> Bool[Array, "rows columns"]:
    """Marks the cells that the other flags of their row explain."""
    return _expected(company.lift, flagged) & (distance < company.reach[None])


def _expected(lift: Array, flagged: Array) -> Array:
    return matmul(flagged.astype(lift.dtype), lift) > _EXPECTED

"""Decides whether a table's cells were tampered with, and repairs them only if so.

Clean traffic has odd cells too, but they gather in a few columns and in rows that are odd
throughout. Injected noise is in most columns, and in rows that otherwise fit. The gate looks for
that, and a table that does not pass it is left exactly as it is.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from fedjax_guard.blocks import sweep
from fedjax_guard.defenses import cell_model, company
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.defenses.company import Company
from fedjax_guard.linalg import as_array, as_features, real_matrix, serial_lapack

GATE = 0.003
_GROSS_SIGMAS = 5.0
_SAMPLE_ROWS = 4096
_BLOCK_ROWS = 4096
_FEWEST_GROSS_CELLS = 10
_CONCLUSIVE_ROWS = 300
_CONCLUSIVE_COLUMNS = 4


class Evidence(NamedTuple):
    """What a table shows of tampering.

    Attributes:
        score: The lower quartile, over the columns that are not purely discrete, of the share of
            cells more than 5σ from what their row implies; 0 if the rows are too few to model.
        suspected: Whether the score passes the gate, 0.3%.
        conclusive: False if the table is too small or narrow for a low score to mean much.
    """

    score: Float[Array, ""]
    suspected: Bool[Array, ""]
    conclusive: Bool[Array, ""]


class Screen(NamedTuple):
    """A table's cell model, the flags that come together under it, and its evidence."""

    model: CellModel
    company: Company
    evidence: Evidence


class CellRepair(NamedTuple):
    """The table after repair, the cells that changed, and why."""

    features: Float[Array, "rows columns"]
    flagged: Bool[Array, "rows columns"]
    evidence: Evidence

    @property
    def suspected(self) -> Bool[Array, ""]:
        """Whether the table looks tampered with. If not, nothing was changed."""
        return self.evidence.suspected


def fewest_rows(columns: int) -> int:
    """The size below which a table has no cell model worth trusting, and is never suspected."""
    return min(max(50, 2 * columns), _SAMPLE_ROWS)


def screen_cells(features: Float[Array, "rows columns"], real: Bool[Array, " rows"]) -> Screen:
    """Fits the cell model to at most 4,096 of the real rows, and weighs what it flags in them."""
    sample, real = _sample(features, real)
    model, findings = cell_model.fit(sample, real)
    odd, distance = findings.sigmas > 0, jnp.abs(cell_model.standardised(model, sample))
    together = company.fit(odd, distance, real.sum())

    misfit = findings.misfit[:, 0]
    ordinary = real & (misfit <= 1.5 * jnp.mean(misfit, where=real))
    known = jnp.isfinite(sample) & ordinary[:, None]
    counted = known.sum(axis=0, dtype=sample.dtype).clip(min=1)
    alone = known & ~company.accompanied(together, odd, distance)
    gross = (alone & (findings.sigmas > _GROSS_SIGMAS)).sum(axis=0, dtype=sample.dtype)
    telling = (known & ~cell_model.is_level(model, sample)).any(axis=0)
    score = jnp.nan_to_num(jnp.nanquantile(jnp.where(telling, gross / counted, jnp.nan), 0.25))

    modelled = real.sum() >= fewest_rows(sample.shape[1])
    suspected = modelled & (score > GATE) & (gross.sum() >= _FEWEST_GROSS_CELLS)
    ample = modelled & (real.sum() >= _CONCLUSIVE_ROWS) & (telling.sum() >= _CONCLUSIVE_COLUMNS)
    return Screen(
        model, together, Evidence(jnp.where(modelled, score, 0), suspected, suspected | ample)
    )


def impute_cells(
    screen: Screen,
    features: Float[Array, "rows columns"],
    real: Bool[Array, " rows"],
    binary: Bool[Array, " columns"] | None = None,
) -> CellRepair:
    """Replaces the flagged cells that keep no company, if its evidence says `suspected`.

    Binary columns are spared. Where the rows are only part of a table, `binary` marks the table's.
    """

    def impute() -> tuple[Array, Array]:
        numeric = ~(binary_columns(features, real) if binary is None else binary)[None]

        def visit(mask: Array, parts: tuple[Array, Array]) -> tuple[tuple, tuple]:
            rows = parts[0]
            findings = cell_model.inspect(screen.model, rows, mask[:, 0])
            odd = findings.sigmas > 0
            distance = jnp.abs(cell_model.standardised(screen.model, rows))
            flagged = odd & numeric & ~company.accompanied(screen.company, odd, distance)
            return (jnp.where(flagged, findings.estimate, rows), flagged), ()

        return sweep(visit, real[:, None], untouched, cells=_BLOCK_ROWS)[0]

    untouched = features, jnp.zeros(features.shape, bool)
    repaired, flagged = lax.cond(screen.evidence.suspected, impute, lambda: untouched)
    return CellRepair(repaired, flagged, screen.evidence)


def repair_cells(
    features: Float[ArrayLike, "rows columns"], *, row_mask: Bool[ArrayLike, " rows"] | None = None
) -> CellRepair:
    """Repairs a table if its cells look tampered with, and otherwise returns it unchanged.

    Columns may be in any units, but heavy-tailed ones repair best after quantile scaling. Cells
    that are NaN or infinite count as missing and stay as they are, as do binary columns and the
    usual values of categorical ones. Works under `jit` and `vmap`.

    Args:
        features: One row for each record.
        row_mask: False at padding rows, which change nothing and are not changed.

    Example:
        >>> a, b, c, d = jax.random.split(jax.random.key(0), 4)
        >>> clean = jax.random.normal(a, (600, 3)) @ jax.random.normal(b, (3, 20))
        >>> noise = 9 * jax.random.normal(c, clean.shape) * jax.random.bernoulli(d, 0.05, (600, 20))
        >>> bool(repair_cells(clean).suspected), bool(repair_cells(clean + noise).suspected)
        (False, True)
    """
    return _repair_cells(as_features(features), None if row_mask is None else as_array(row_mask))


@serial_lapack
@jax.jit
def _repair_cells(features: Array, row_mask: Array | None) -> CellRepair:
    features = real_matrix(features)
    real = jnp.ones(len(features), bool) if row_mask is None else row_mask.astype(bool)
    chex.assert_shape(real, (len(features),))
    if len(features) < fewest_rows(features.shape[1]):  # spares a wide table a vast model
        nothing = Evidence(jnp.zeros((), features.dtype), jnp.array(False), jnp.array(False))
        return CellRepair(features, jnp.zeros(features.shape, bool), nothing)
    return impute_cells(screen_cells(features, real), features, real)


def _sample(features: Array, real: Array) -> tuple[Array, Array]:
    """Draws real rows evenly over the table, in an order whose every prefix is spread out too."""
    size, count = min(len(features), _SAMPLE_ROWS), real.sum(dtype=jnp.int32)
    slots = jnp.arange(size, dtype=jnp.int32)
    used = slots < count
    stride = jnp.maximum(count / size, 1)
    golden = (slots.astype(jnp.uint32) * jnp.uint32(0x9E3779B9)) >> 1
    order = jnp.argsort(jnp.where(used, golden, jnp.uint32(2**31)))
    ranks = (order.astype(stride.dtype) * stride).astype(jnp.int32)
    rows = jnp.searchsorted(jnp.cumsum(real, dtype=jnp.int32), ranks + 1)
    return jnp.where(used[:, None], features[rows.clip(max=len(features) - 1)], 0), used


def binary_columns(features: Array, real: Array) -> Array:
    """Marks the columns with at most two values, however rare one of them is."""
    known = jnp.isfinite(features) & real[:, None]
    low = jnp.min(features, axis=0, where=known, initial=jnp.inf, keepdims=True)
    high = jnp.max(features, axis=0, where=known, initial=-jnp.inf, keepdims=True)
    return ((features == low) | (features == high) | ~known).all(axis=0)

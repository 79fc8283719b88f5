"""A Gaussian model of a table's rows that says which cells do not fit the rest of their row.

In each row, the cell with the largest residual given the other cells is flagged, again and again
while that residual is large. A flagged cell is estimated by its mean given the unflagged ones.
This follows Raymaekers and Rousseeuw's work on cellwise outliers.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from fedjax_guard import rpca
from fedjax_guard.blocks import sweep
from fedjax_guard.linalg import gram, matmul

FLAG_SIGMAS = 3.5
RIDGE = 0.05
_FITS = 3
_SEED_TOLERANCE = 1e-2
_PROBE_ROWS = 256
_MAX_LEVELS = 8
_MAX_FLAGS = 48
_BLOCK_CELLS = 2**14


class CellModel(NamedTuple):
    """A table's mean, spread and correlations, and the levels of its discrete columns."""

    mean: Float[Array, " columns"]
    spread: Float[Array, " columns"]
    correlation: Float[Array, "columns columns"]
    precision: Float[Array, "columns columns"]
    levels: Float[Array, "levels columns"]  # NaN where there is none


class Findings(NamedTuple):
    """What the model makes of some rows.

    Attributes:
        estimate: The rows, with flagged and missing cells estimated from the others.
        sigmas: The residual of each flagged cell in standard deviations, and 0 elsewhere.
        misfit: The squared Mahalanobis distance of each row's unflagged cells.
    """

    estimate: Float[Array, "rows columns"]
    sigmas: Float[Array, "rows columns"]
    misfit: Float[Array, "rows 1"]


def fit(
    sample: Float[Array, "rows columns"], real: Bool[Array, " rows"]
) -> tuple[CellModel, Findings]:
    """Seeds the model from robust PCA, refits it on its own repairs, and inspects the sample.

    Real rows come first.
    """
    known = jnp.isfinite(sample) & real[:, None]
    levels = _levels(jnp.where(known, sample, jnp.nan)[:_PROBE_ROWS])
    identity = jnp.eye(sample.shape[1], dtype=sample.dtype)

    def refit(_: Array, last: tuple[CellModel, Findings]) -> tuple[CellModel, Findings]:
        rows = last[1].estimate
        standard, mean, spread = _standardise(rows, jnp.isfinite(rows) & real[:, None])
        correlation = gram(standard) / real.sum(dtype=rows.dtype).clip(min=1) + RIDGE * identity
        model = CellModel(mean, spread, correlation, jnp.linalg.inv(correlation), levels)
        return model, inspect(model, sample, real)

    standard, mean, spread = _standardise(sample, known)
    seed = rpca.ialm(standard, tol=_SEED_TOLERANCE, observed=known, row_mask=real).low_rank
    # The low-rank part is too smooth to be judged by: keep the cells that lie near it.
    near = jnp.abs(standard - seed) < 1
    first = jnp.where(near, standard, seed) * spread[None] + mean[None]
    unfitted = CellModel(mean, spread, identity, identity, levels)
    return lax.fori_loop(0, _FITS, refit, (unfitted, _untouched(first)))


def is_level(model: CellModel, rows: Float[Array, "rows columns"]) -> Bool[Array, "rows columns"]:
    """Marks the cells that hold a usual value of a binary or categorical column."""
    return (rows[None] == model.levels[:, None]).any(axis=0)


def standardised(
    model: CellModel, rows: Float[Array, "rows columns"]
) -> Float[Array, "rows columns"]:
    """Gives z-scores: 0 where missing, and at most ±100 so that huge cells cost no precision."""
    standard = (rows - model.mean[None]) / model.spread[None]
    return jnp.where(jnp.isfinite(rows), standard.clip(-100, 100), 0)


def inspect(
    model: CellModel, rows: Float[Array, "rows columns"], real: Bool[Array, " rows"]
) -> Findings:
    """Flags and estimates cells, a block of rows at a time."""
    # A block takes as long as its oddest row, and most rows are not odd: like goes with like.
    # The Mahalanobis distance foretells a row's flags better than its count of odd cells does.
    standard, missing = standardised(model, rows), ~jnp.isfinite(rows)
    pull = matmul(standard, model.precision)
    odd = (pull**2 > FLAG_SIGMAS**2 * jnp.diag(model.precision)[None]) | missing
    distance = jnp.where(missing, FLAG_SIGMAS**2, standard * pull).sum(axis=1)
    order = jnp.argsort(jnp.where(real & odd.any(axis=1), distance, 0).astype(jnp.int32))
    back = jnp.zeros_like(order).at[order].set(jnp.arange(len(order), dtype=order.dtype))

    def visit(blocks: tuple[Array, ...], _: Findings) -> tuple[Findings, tuple]:
        return _inspect_block(model, *blocks), ()

    ordered = rows[order], real[order, None], pull[order]
    findings, _ = sweep(visit, ordered, _untouched(rows), cells=_BLOCK_CELLS)
    return Findings(*(part[back] for part in findings))


def _untouched(rows: Array) -> Findings:
    return Findings(rows, jnp.zeros_like(rows), jnp.zeros_like(rows[:, :1]))


class _Search(NamedTuple):
    """The Gaussian of each row's unflagged cells. Flagging a cell is one step of a Cholesky."""

    flags: Array
    pull: Array  # precision · row
    stiffness: Array  # the diagonal of the precision
    downdates: Array  # what each flag took off the precision, as vectors
    scores: Array  # squared residual in σ², for the cells that may yet be flagged
    found: Array  # a flagged cell's score when it was flagged


def _inspect_block(model: CellModel, rows: Array, real: Array, pull: Array) -> Findings:
    columns = jnp.arange(rows.shape[1], dtype=jnp.int32)[None]
    most = max(1, min(rows.shape[1] // 2, _MAX_FLAGS))
    missing, spared = ~jnp.isfinite(rows), is_level(model, rows) | ~real

    def score(pull: Array, stiffness: Array, found: Array) -> Array:
        """Missing cells go first, so that they count neither for nor against the others."""
        return jnp.where(spared | (found > 0), 0, jnp.where(missing, jnp.inf, pull**2 / stiffness))

    def flag(search: _Search) -> _Search:
        worst = search.scores.max(axis=1, keepdims=True)
        column = jnp.where(search.scores == worst, columns, columns.max()).min(axis=1)

        def at(matrix: Array) -> Array:
            return jnp.take_along_axis(matrix, column[:, None], axis=1, mode="promise_in_bounds")

        def deflate(earlier: Array, vector: Array) -> Array:
            return vector - search.downdates[earlier] * at(search.downdates[earlier])

        odd = worst > FLAG_SIGMAS**2
        weight = jnp.where(odd, lax.rsqrt(at(search.stiffness)), 0)
        vector = (
            lax.fori_loop(jnp.int32(0), search.flags, deflate, model.precision[column]) * weight
        )
        pull = search.pull - vector * at(search.pull) * weight
        stiffness = search.stiffness - vector**2
        found = jnp.where(odd & (columns == column[:, None]), worst, search.found)
        downdates = lax.dynamic_update_index_in_dim(search.downdates, vector, search.flags, 0)
        scores = score(pull, stiffness, found)
        return _Search(search.flags + 1, pull, stiffness, downdates, scores, found)

    none = jnp.zeros_like(rows)
    stiffness = jnp.broadcast_to(jnp.diag(model.precision), rows.shape)
    downdates = jnp.zeros((most, *rows.shape), rows.dtype)
    end = lax.while_loop(
        lambda search: (search.flags < most) & (search.scores.max() > FLAG_SIGMAS**2),
        flag,
        _Search(jnp.int32(0), pull, stiffness, downdates, score(pull, stiffness, none), none),
    )
    expected = matmul(end.pull, model.correlation)
    return Findings(
        jnp.where(end.found > 0, expected * model.spread[None] + model.mean[None], rows),
        jnp.where(missing, 0, jnp.sqrt(end.found)),
        (expected * end.pull).sum(axis=1, keepdims=True),
    )


def _standardise(rows: Array, known: Array) -> tuple[Array, Array, Array]:
    """Gives the z-scores (0 where unknown), means and spreads, safe from overflow."""
    count = known.sum(axis=0, dtype=rows.dtype).clip(min=1)
    rows = jnp.where(known, rows, 0)
    peak = jnp.abs(rows).max(axis=0)
    unit = jnp.where(peak > 0, peak.clip(max=1 / jnp.finfo(rows.dtype).tiny), 1)
    mean = (rows / unit[None]).sum(axis=0) / count
    centred = jnp.where(known, rows / unit[None] - mean[None], 0)
    # A spread within rounding error of the values is no spread.
    spread = jnp.sqrt((centred**2).sum(axis=0) / count).clip(min=100 * jnp.finfo(rows.dtype).eps)
    return centred / spread[None], mean * unit, spread * unit


def _levels(probe: Array) -> Array:
    """Finds the columns that a few repeated values nearly fill, and those values."""
    places = jnp.arange(len(probe), dtype=jnp.int32)[:, None]

    def compare(place: Array, repeats: Array) -> Array:
        """Counts a row's values where they first appear, and rules out their later places."""
        return repeats + (probe == probe[place][None]) * jnp.where(places > place, -len(probe), 1)

    repeats = lax.fori_loop(0, len(probe), compare, jnp.zeros(probe.shape, jnp.int32)).clip(min=0)
    counts, where = lax.top_k(repeats.T, min(_MAX_LEVELS, len(probe)))
    repeated = jnp.where(counts > 1, counts, 0).sum(axis=1)
    discrete = 5 * repeated >= 4 * jnp.isfinite(probe).sum(axis=0)
    values = jnp.take_along_axis(probe, where.T, axis=0)
    return jnp.where(discrete[None] & (counts.T > 1), values, jnp.nan)

"""Maps each feature to its rank between −1 and 1, so that units and heavy tails do not matter."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from fedjax_guard.elm.inputs import mask_of
from fedjax_guard.linalg import as_features, real_matrix

_EVEN = np.linspace(0, 1, 33)
# The knots' quantiles. They lie closer in the tails, where rare classes are.
LEVELS = (_EVEN + np.sin(np.pi * _EVEN / 2) ** 2) / 2
# One row from each 512th of the table, at offsets that no period in the rows can follow.
_PLACES = ((np.arange(512) + np.arange(1, 513) * 0.618034 % 1) / 512).astype(np.float32)


def quantile_knots(
    features: Float[ArrayLike, "rows features"], row_mask: Bool[ArrayLike, " rows"] | None = None
) -> Float[Array, "knots features"]:
    """Gives each column's extremes, and between them 31 quantiles of a sample of its rows."""
    return _quantile_knots(as_features(features), row_mask)


@jax.jit
def _quantile_knots(features: Array, row_mask: ArrayLike | None) -> Array:
    features, real = real_matrix(features), mask_of(row_mask, len(features))
    # The sample counts real rows only, so it is the same wherever the padding lies.
    seen = jnp.cumsum(real, dtype=jnp.int32)
    picks = (_PLACES * seen[-1].astype(jnp.float32)).astype(jnp.int32)
    sample = features[jnp.searchsorted(seen, picks + 1)]
    known = jnp.isfinite(sample)
    ordered = _sorted(jnp.where(known, sample, jnp.inf))
    last = known.sum(axis=0, keepdims=True, dtype=features.dtype) - 1
    at = jnp.round(last * LEVELS[1:-1, None].astype(features.dtype)).astype(jnp.int32)

    usable = real[:, None] & jnp.isfinite(features)
    low = jnp.where(usable, features, jnp.inf).min(axis=0, keepdims=True)
    high = jnp.where(usable, features, -jnp.inf).max(axis=0, keepdims=True)
    knots = jnp.vstack([low, jnp.take_along_axis(ordered, at, axis=0).clip(low, high), high])
    return jnp.where(low <= high, knots, 0)


def _sorted(rows: Float[Array, "512 features"]) -> Float[Array, "512 features"]:
    """Sorts each column with Batcher's bitonic network. A CPU's `lax.sort` is far slower."""
    places, powers = np.arange(len(rows)), 2 ** np.arange(len(rows).bit_length() - 1)
    # Runs are merged by comparing each place with its mirror image, then across shrinking gaps.
    flips = [flip for run in powers for flip in (2 * run - 1, *powers[powers < run][::-1])]
    partners = places ^ np.array(flips)[:, None]

    def exchange(rows: Array, stage: tuple) -> tuple[Array, None]:
        partner, first = stage
        others = rows.at[partner].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return jnp.where(first[:, None], jnp.minimum(rows, others), jnp.maximum(rows, others)), None

    return lax.scan(exchange, rows, (partners.astype(np.int32), places < partners))[0]


def to_ranks(
    knots: Float[Array, "knots features"], features: Float[Array, "rows features"]
) -> Float[Array, "features rows"]:
    """Interpolates between the knots, and transposes. Ties share their middle rank, and NaN is 0.

    The map is a sum of one ramp for each pair of knots, which vectorises where a search would not.
    """
    columns = features.T.astype(knots.dtype)
    halves = jnp.asarray(knots) / 2  # so that no sum overflows
    middles = halves[1:] + halves[:-1]
    slopes = jnp.minimum(1 / (halves[1:] - halves[:-1]), jnp.finfo(knots.dtype).max)

    def add(total: Array, ramp: tuple[Array, Array]) -> tuple[Array, None]:
        middle, slope = ramp
        height = ((columns - middle[:, None]) * slope[:, None]).clip(-1, 1)
        return total + jnp.where(jnp.isnan(height), 0, height / len(slopes)), None

    # A loop's result is stored. Otherwise XLA computes a rank again for each unit that reads it.
    return lax.scan(add, jnp.zeros_like(columns), (middles, slopes), unroll=8)[0]

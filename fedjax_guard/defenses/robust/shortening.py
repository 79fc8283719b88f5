"""Pre-aggregators that shorten the longest updates."""

import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from fedjax_guard.checks import require
from fedjax_guard.defenses.aggregation import Updates
from fedjax_guard.defenses.robust.chaining import PreAggregator
from fedjax_guard.defenses.robust.geometry import norms, shrinkage
from fedjax_guard.defenses.robust.limits import allowance
from fedjax_guard.defenses.robust.order import median, ranked_mean


def clipping(clip_norm: ScalarLike | None = None) -> PreAggregator:
    """Shortens each update to at most `clip_norm`, by default the round's median norm."""
    require("clip_norm", clip_norm, lambda x: x > 0, "above 0")

    def clip(updates: Updates) -> Updates:
        lengths = norms(updates.vectors)
        radius = median(lengths, updates.present) if clip_norm is None else clip_norm
        return _clipped(updates, lengths, radius)

    return clip


def arc(tolerated: ScalarLike = 0.25) -> PreAggregator:
    """Shortens the k = ⌊2f(n − f) / n⌋ longest updates to the length of the next.

    This is adaptive robust clipping (Allouah et al., 2025).
    """
    attackers = allowance(tolerated)

    def clip(updates: Updates) -> Updates:
        n, f = updates.present.sum(), attackers(updates)
        whole = n - 2 * f * (n - f) // jnp.maximum(n, 1)
        lengths = norms(updates.vectors)
        radius = ranked_mean(lengths, updates.present, whole - 1, whole)
        return _clipped(updates, lengths, radius)

    return clip


def _clipped(updates: Updates, lengths: Float[Array, " slots"], radius: ScalarLike) -> Updates:
    return updates._replace(vectors=updates.vectors * shrinkage(lengths, radius)[:, None])

"""Rules that move a point, step by step, to the middle of the updates."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree, ScalarLike

from fedjax_guard.checks import require, require_count
from fedjax_guard.defenses.aggregation import Aggregator, Updates
from fedjax_guard.defenses.robust.geometry import norms, shares, shrinkage
from fedjax_guard.defenses.robust.limits import MINORITY
from fedjax_guard.defenses.robust.order import median
from fedjax_guard.linalg import matmul


def geometric_median(iterations: int = 32, smoothing: ScalarLike = 1e-6) -> Aggregator:
    """Seeks the point with the least sum of distances to the updates. Withstands any minority.

    From z = 0, each smoothed Weiszfeld step averages the updates with weights
    1 / max(smoothing, ‖x − z‖) (Pillutla et al., 2022).
    """
    require_count("iterations", iterations)
    require("smoothing", smoothing, lambda x: x > 0, "above 0")

    def aggregate(updates: Updates, state: PyTree) -> tuple[Array, PyTree]:
        floor = jnp.asarray(smoothing, updates.vectors.dtype)

        def step(_: Array, point: Array) -> Array:
            pulls = 1 / jnp.maximum(norms(updates.vectors - point[None]), floor)
            return matmul(shares(jnp.where(updates.present, pulls, 0)), updates.vectors)

        return lax.fori_loop(0, iterations, step, jnp.zeros_like(updates.vectors[0])), state

    return Aggregator(aggregate, withstands=MINORITY)


def centered_clipping(radius: ScalarLike | None = None, iterations: int = 3) -> Aggregator:
    """Moves the last round's result by the mean of the clipped differences from it.

    Each step is v ← v + mean((x − v)·min(1, radius / ‖x − v‖)) (Karimireddy et al., 2021). The
    state is v; without one, v starts at 0.

    Args:
        radius: The longest difference that counts in full. By default each step takes the median
            of ‖x − v‖, which follows the updates' scale and which no minority can inflate.
        iterations: The steps in a round.
    """
    require("radius", radius, lambda x: x > 0, "above 0")
    require_count("iterations", iterations)

    def aggregate(updates: Updates, state: PyTree) -> tuple[Array, Array]:
        vectors, present = updates.vectors, updates.present
        equal = shares(present.astype(vectors.dtype))

        def step(_: Array, center: Array) -> Array:
            distances = norms(vectors - center[None])
            reach = median(distances, present) if radius is None else radius
            weights = equal * shrinkage(distances, reach)
            return (1 - weights.sum()) * center + matmul(weights, vectors)

        start = jnp.zeros_like(vectors[0]) if isinstance(state, tuple) else state
        center = lax.fori_loop(0, iterations, step, start)
        return jnp.where(present.any(), center, 0), center

    return Aggregator(aggregate, init=jnp.zeros_like, withstands=MINORITY)

"""Ridge regression with an intercept, from sums alone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from fedjax_guard.elm.statistics import Statistics
from fedjax_guard.linalg import matmul

_ROW_SHARE = 0.01  # of a row's mean squared length
_ROUNDING = 3  # machine epsilons of the trace
_MOST_TRIES = 12


class Readout(NamedTuple):
    """The output layer: scores = H · weights + intercept.

    Attributes:
        weights: They minimise Σ wᵢ‖yᵢ − scoresᵢ‖² + ridge·‖weights‖².
        intercept: It is not penalised.
        ridge: The ridge that was used, which is scikit-learn's `alpha`.
        loss: That minimum, divided by Σ wᵢ.
        solved: False if there were no rows, or sums that were not finite. The weights are then 0.
    """

    weights: Float[Array, "hidden classes"]
    intercept: Float[Array, " classes"]
    ridge: Float[Array, ""]
    loss: Float[Array, ""]
    solved: Bool[Array, ""]


def read_out(readout: Readout, hidden: Float[Array, "hidden rows"]) -> Float[Array, "classes rows"]:
    """Gives the scores of some rows' hidden features."""
    # Were the transpose folded into the product, a CPU would take a kernel up to five times slower.
    weights = lax.optimization_barrier(readout.weights.T)
    return matmul(weights, hidden) + readout.intercept[:, None]


@jax.jit
def default_ridge(statistics: Statistics) -> Float[Array, ""]:
    """Gives a hundredth of a row's mean squared length, or more where rounding would drown that."""
    share = _ROW_SHARE / statistics.counts.sum()
    return jnp.trace(statistics.gram) * share.clip(min=_ROUNDING * jnp.finfo(share.dtype).eps)


@jax.jit
def centred_factor(statistics: Statistics, ridge: Array) -> Float[Array, "hidden hidden"]:
    """Gives the lower Cholesky factor of the centred HᵀH + ridge·I, or NaN if there is none."""
    gram, cross, counts = statistics
    root = cross.sum(axis=1) * lax.rsqrt(counts.sum())
    matrix = gram - jnp.outer(root, root) + ridge * jnp.eye(len(gram), dtype=gram.dtype)
    # LAPACK wants columns. Transposing this symmetric matrix spares the copy.
    return lax.linalg.cholesky(matrix.T, symmetrize_input=False)


@jax.jit
def solve_ridge(statistics: Statistics, ridge: Array | None = None) -> Readout:
    """Solves the normal equations, and raises the ridge tenfold for as long as they break down."""
    gram, cross, counts = statistics
    total, sums, trace = counts.sum(), cross.sum(axis=1), jnp.trace(gram)
    shares = jnp.nan_to_num(counts / total, posinf=0, neginf=0)
    centred, spread = cross - jnp.outer(sums, shares), 1 - jnp.sum(shares**2)
    precision = jnp.finfo(gram.dtype)
    least = (precision.eps * trace / len(gram)).clip(min=precision.tiny**0.5)

    def attempt(carry: tuple[Array, Array, Readout]) -> tuple[Array, Array, Readout]:
        tries, ridge, _ = carry
        weights = jax.scipy.linalg.cho_solve((centred_factor(statistics, ridge), True), centred)
        loss = spread - jnp.sum(weights * centred) / total
        # A factor that barely exists explains more than there is to explain. NaN compares false.
        solved = loss >= -(precision.eps**0.5)
        found = Readout(weights, shares - matmul(sums, weights) / total, ridge, loss, solved)
        return tries + 1, jnp.maximum(10 * ridge, least), found

    def unsolved(carry: tuple[Array, Array, Readout]) -> Array:
        return ~carry[2].solved & (carry[0] < _MOST_TRIES) & (total > 0) & jnp.isfinite(trace)

    first = default_ridge(statistics) if ridge is None else jnp.asarray(ridge, gram.dtype)
    nothing = Readout(
        jnp.zeros_like(cross), shares, jnp.nan_to_num(first), spread, jnp.array(False)
    )
    found = lax.while_loop(unsolved, attempt, (jnp.int32(0), first, nothing))[2]
    return jax.tree.map(lambda new, old: jnp.where(found.solved, new, old), found, nothing)

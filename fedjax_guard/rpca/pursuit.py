"""Principal component pursuit on a tall matrix, by inexact augmented Lagrange multipliers (IALM).

The problem is: minimise ‖L‖* + λ‖S‖₁ subject to L + S = M. With τ = 1/μ, a textbook iteration is

    S ← shrink(M − L̄ + τY, λτ)        where L̄ = L + β(L − previous L)
    L ← SVT(M − S + τY, τ)
    Y ← Y + (M − L − S)/τ,   τ ← τ/ρ

Call the argument of SVT the *target*, A. It determines the rest: L = SVT(A), and after the update
τY = (A − L)/ρ. So neither L nor Y is stored, and an iteration is one pass over the rows, which
rewrites A and S in place and sums the Gram matrix of A for the next SVT.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from fedjax_guard.blocks import sweep
from fedjax_guard.linalg import Tiles, gram_tiles, mirrored
from fedjax_guard.rpca import spectrum

_MAX_MU = 1e10
_HISTORY = 100


class Info(NamedTuple):
    """How a solve went.

    Attributes:
        iterations: The number of singular value thresholdings.
        residual: ‖M − L − S‖F / ‖M‖F over the known cells, never claimed below rounding error.
        rank: The rank of L.
        converged: Whether the residual is within the tolerance.
        history: The residual after each of the first 100 iterations, then NaN. On a large matrix,
            those far above the tolerance are estimated from its first rows.
    """

    iterations: Int[Array, ""]
    residual: Float[Array, ""]
    rank: Int[Array, ""]
    converged: Bool[Array, ""]
    history: Float[Array, " 100"]


class Decomposition(NamedTuple):
    """M ≈ low_rank + sparse. At a missing cell `low_rank` is the estimate and `sparse` is zero."""

    low_rank: Float[Array, "rows columns"]
    sparse: Float[Array, "rows columns"]
    info: Info


class _Iterates(NamedTuple):
    target: Array
    sparse: Array
    previous: Array | None  # the L before the one that `target` gives; only momentum needs it


class _State(NamedTuple):
    iterations: Array
    unfinished: Array
    history: Array
    tau: Array
    shrinker: spectrum.Shrinker  # turns the target into L
    iterates: _Iterates


def masked(block: Array, known: Array | None) -> Array:
    """Zeroes the cells that are not known."""
    return block if known is None else jnp.where(known, block, 0)


def pursue(
    matrix: Array,
    known: Array | None,
    *,
    beta: Array | None,
    lam: Array,
    rho: Array,
    tol: Array,
    max_iter: Array,
    axes: tuple[str, ...],
) -> Decomposition:
    """Solves the problem. The rows may be spread over the mapped `axes`."""
    data, limits = (matrix, known), jnp.finfo(matrix.dtype)
    unit = lax.pmax(spectrum.unit_of(masked(*data)), axes)
    products = spectrum.summed_gram(lambda block: masked(*block) * (1 / unit), data, axes)
    finite = jnp.isfinite(products).all()
    products = jnp.where(finite, products, 0)  # LAPACK may hang on what is not finite
    energy = jnp.trace(products)

    def update(state: _State, block: tuple, old: _Iterates) -> tuple[_Iterates, Tiles]:
        """Takes a block through the S step, and gives the Gram matrix of its new target."""
        cells, known = block
        low_rank = spectrum.shrink(state.shrinker, old.target)
        dual = (old.target - low_rank) * (1 / rho)
        ahead = low_rank
        if beta is not None and old.previous is not None:
            ahead += beta * (low_rank - old.previous)
        misfit = masked(cells * (1 / unit) - ahead + dual, known)
        kept = jnp.clip(misfit, -lam * state.tau, lam * state.tau)
        new = _Iterates(ahead + kept, misfit - kept, None if beta is None else low_rank)
        return new, gram_tiles(new.target)

    def close(shrinker: spectrum.Shrinker, block: tuple, parts: tuple) -> tuple[Array, Array]:
        """Gives a block's L, and the sum of squares of M − L − S."""
        (cells, known), (target, sparse) = block, parts
        low_rank = spectrum.shrink(shrinker, target)
        return low_rank, jnp.sum(masked(cells * (1 / unit) - low_rank - sparse, known) ** 2)

    def residual(squares: Array) -> Array:
        return jnp.where(energy > 0, jnp.maximum(jnp.sqrt(squares / energy), limits.eps), 0)

    def too_large(squares: Array) -> Array:
        return residual(squares) > jnp.maximum(tol, limits.eps)

    def iterate(state: _State) -> _State:
        iterates, tiles = sweep(lambda *blocks: update(state, *blocks), data, state.iterates)
        rough = spectrum.above(state.tau, mirrored(lax.psum(tiles, axes)), state.shrinker.rank)
        sharp = spectrum.sharpened(rough, iterates.target, state.tau, axes=axes)
        shrinker = spectrum.shrinker(sharp, state.tau)

        # Until the last few iterations, the first block alone shows that the gap is too large.
        def measure(blocks: tuple, _: tuple) -> tuple[tuple, tuple]:
            return (), (close(shrinker, *blocks)[1], jnp.array(len(blocks[0][0]), matrix.dtype))

        _, (squares, rows) = sweep(measure, (data, iterates[:2]), until=lambda s: too_large(s[0]))
        squares, whole = lax.psum((squares, squares * (len(matrix) / rows).clip(min=1)), axes)
        return _State(
            iterations=state.iterations + 1,
            unfinished=too_large(squares) & (state.iterations + 1 < max_iter),
            history=state.history.at[state.iterations].set(residual(whole), mode="drop"),
            tau=jnp.maximum(state.tau / rho, 1 / _MAX_MU),
            shrinker=shrinker,
            iterates=iterates,
        )

    first, zeros = spectrum.from_gram(products), jnp.zeros_like(matrix)
    start = _State(
        iterations=jnp.int32(0),
        unfinished=energy > 0,
        history=jnp.full(_HISTORY, jnp.nan, matrix.dtype),
        tau=first.values[0] / 1.25,
        shrinker=spectrum.shrinker(first, first.values[0]),
        iterates=_Iterates(zeros, zeros, None if beta is None else zeros),
    )
    end = lax.while_loop(lambda state: state.unfinished, iterate, start)

    def finish(block: tuple, parts: tuple) -> tuple[tuple, Array]:
        low_rank, squares = close(end.shrinker, block, parts)
        return tuple(jnp.where(finite, p * unit, jnp.nan) for p in (low_rank, parts[1])), squares

    (low_rank, sparse), squares = sweep(finish, data, end.iterates[:2])
    left = jnp.where(finite, residual(lax.psum(squares, axes)), jnp.nan)
    info = Info(end.iterations, left, end.shrinker.rank, left <= tol, end.history)
    return Decomposition(low_rank, sparse, info)

"""Principal component pursuit by the inexact augmented Lagrange multiplier method (IALM).

The problem is: minimise ‖L‖* + λ‖S‖₁ subject to L + S = M. With τ = 1/μ, a textbook iteration is

    S ← shrink(M − L̄ + τY, λτ)        where L̄ = L + β(L − previous L)
    L ← SVT(M − S + τY, τ)
    Y ← Y + (M − L − S)/τ,   τ ← τ/ρ

Call the argument of SVT the *target*, A. It determines the rest: L = SVT(A), and after the update
τY = (A − L)/ρ. So neither L nor Y is stored, and an iteration is one pass over the rows, which
rewrites A and S in place and sums the Gram matrix of A for the next SVT.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fedjax_guard.blocks import sweep
from fedjax_guard.linalg import gram, real_matrix, serial_lapack
from fedjax_guard.rpca import spectrum

_RHO = 1.5
_MAX_MU = 1e10


class Info(NamedTuple):
    """How a solve went.

    Attributes:
        iterations: The number of singular value thresholdings.
        residual: ‖M − L − S‖F / ‖M‖F over the known cells, never claimed below rounding error.
        rank: The rank of L.
        converged: Whether the residual is under the tolerance.
    """

    iterations: Int[Array, ""]
    residual: Float[Array, ""]
    rank: Int[Array, ""]
    converged: Bool[Array, ""]


class Decomposition(NamedTuple):
    """M ≈ low_rank + sparse. At a missing cell `low_rank` is the estimate and `sparse` is zero."""

    low_rank: Float[Array, "rows columns"]
    sparse: Float[Array, "rows columns"]
    info: Info


def ialm(
    matrix: Float[ArrayLike, "rows columns"],
    *,
    lam: float | Array | None = None,
    tol: float | Array | None = None,
    max_iter: int | Array = 100,
    observed: Bool[ArrayLike, "rows columns"] | None = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> Decomposition:
    """Splits a matrix into low-rank and sparse parts (Lin, Chen and Ma, 2010).

    Works under `jit` and `vmap`. If a known cell is NaN or infinite, both parts come back as NaN
    and `info.converged` is false.

    Args:
        matrix: Tall, square or wide. Solved in float32, or in float64 if JAX holds it as such.
        lam: The weight λ of the sparse part. Default: 1/√(p·max(rows, columns)), where p is the
            share of cells that are known.
        tol: The residual to reach. Default: 1e-4 in float32, 1e-7 in float64.
        max_iter: The most iterations to run.
        observed: False at missing cells, which may hold anything.
        row_mask: False at padding rows, which change nothing and come back as zeros.

    Example:
        >>> clean = jnp.outer(jnp.linspace(1, 2, 40), jnp.linspace(1, 2, 30))
        >>> found = ialm(clean.at[3, 4].add(9.0))
        >>> int(found.info.rank), round(float(found.sparse[3, 4]), 1)
        (1, 9.0)
    """
    _check(lam, tol, max_iter)
    return _solve(jnp.asarray(matrix), None, lam, tol, max_iter, observed, row_mask)


def momentum_ialm(
    matrix: Float[ArrayLike, "rows columns"],
    *,
    beta: float | Array = 0.5,
    lam: float | Array | None = None,
    tol: float | Array | None = None,
    max_iter: int | Array = 100,
    observed: Bool[ArrayLike, "rows columns"] | None = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> Decomposition:
    """Runs `ialm` with inertia: the S step sees L + β(L − previous L) in place of L.

    `beta` lies in [0, 1), and 0 gives `ialm`. The other arguments are those of `ialm`.
    """
    _check(lam, tol, max_iter, beta)
    return _solve(jnp.asarray(matrix), beta, lam, tol, max_iter, observed, row_mask)


def _check(lam: object, tol: object, max_iter: object, beta: object = None) -> None:
    """Refuses plain numbers that are out of range; traced ones cannot be inspected."""
    for name, value, allowed, rule in [
        ("lam", lam, lambda x: x > 0, "above 0"),
        ("tol", tol, lambda x: x >= 0, "at least 0"),
        ("max_iter", max_iter, lambda x: x >= 1, "at least 1"),
        ("beta", beta, lambda x: 0 <= x < 1, "at least 0 and below 1"),
    ]:
        if isinstance(value, int | float) and not allowed(value):
            raise ValueError(f"{name}={value}: must be {rule}.")


@serial_lapack
@jax.jit
def _solve(
    matrix: Array,
    beta: Array | None,
    lam: Array | None,
    tol: Array | None,
    max_iter: Array,
    observed: Array | None,
    row_mask: Array | None,
) -> Decomposition:
    """Fills in the defaults, and turns the problem into a tall one with a single mask."""
    matrix = real_matrix(matrix)
    dtype, (rows, columns) = matrix.dtype, matrix.shape
    real_rows, known = jnp.array(rows, dtype), None
    if observed is not None:
        chex.assert_shape(observed, (rows, columns))
        known = observed.astype(bool)
    if row_mask is not None:
        chex.assert_shape(row_mask, (rows,))
        real_rows = row_mask.astype(bool).sum(dtype=dtype)
        real = jnp.broadcast_to(row_mask.astype(bool)[:, None], matrix.shape)
        known = real if known is None else known & real
    if lam is None:
        cells = real_rows * columns if known is None else known.sum(dtype=dtype)
        lam = jnp.sqrt(jnp.minimum(real_rows, columns) / jnp.maximum(cells, 1))

    solve = functools.partial(
        _solve_tall,
        beta=None if beta is None else beta.astype(dtype),
        lam=lam.astype(dtype),
        tol=jnp.asarray((1e-4 if dtype == jnp.float32 else 1e-7) if tol is None else tol, dtype),
        max_iter=max_iter,
    )
    if rows >= columns:
        return solve(matrix, known)
    low_rank, sparse, info = solve(matrix.T, None if known is None else known.T)
    return Decomposition(low_rank.T, sparse.T, info)


class _Iterates(NamedTuple):
    target: Array
    sparse: Array
    previous: Array | None  # the L before the one that `target` gives; only momentum needs it


class _State(NamedTuple):
    iterations: Array
    tau: Array
    shrinker: spectrum.Shrinker  # turns the target into L
    iterates: _Iterates


def _solve_tall(
    matrix: Array, known: Array | None, beta: Array | None, lam: Array, tol: Array, max_iter: Array
) -> Decomposition:
    def masked(block: Array, known: Array | None) -> Array:
        return block if known is None else jnp.where(known, block, 0)

    # Work in units of the largest cell, so that squares neither overflow nor vanish.
    data, limits = (matrix, known), jnp.finfo(matrix.dtype)
    peak = jnp.maximum(masked(*data).max(), -masked(*data).min())
    unit = jnp.clip(peak, limits.tiny, 1 / limits.tiny)
    _, products = sweep(lambda block, _: ((), gram(masked(*block) * (1 / unit))), data)
    finite = jnp.isfinite(products).all()
    products = jnp.where(finite, products, 0)  # LAPACK may hang on what is not finite
    energy = jnp.trace(products)

    def advance(state: _State) -> _State:
        def visit(block: tuple, old: _Iterates) -> tuple[_Iterates, Array]:
            cells, known = block
            low_rank = spectrum.shrink(state.shrinker, old.target)
            dual = (old.target - low_rank) * (1 / _RHO)
            ahead = low_rank
            if beta is not None and old.previous is not None:
                ahead += beta * (low_rank - old.previous)
            misfit = masked(cells * (1 / unit) - ahead + dual, known)
            kept = jnp.clip(misfit, -lam * state.tau, lam * state.tau)
            new = _Iterates(ahead + kept, misfit - kept, None if beta is None else low_rank)
            return new, gram(new.target)

        iterates, products = sweep(visit, data, state.iterates)
        found = spectrum.sharpened(spectrum.from_gram(products), iterates.target, state.tau)
        tau = jnp.maximum(state.tau / _RHO, 1 / _MAX_MU)
        return _State(state.iterations + 1, tau, spectrum.shrinker(found, state.tau), iterates)

    def close(state: _State, block: tuple, parts: tuple) -> tuple[Array, Array]:
        """Gives a block's L, and the sum of squares of M − L − S."""
        (cells, known), (target, sparse) = block, parts
        low_rank = spectrum.shrink(state.shrinker, target)
        return low_rank, jnp.sum(masked(cells * (1 / unit) - low_rank - sparse, known) ** 2)

    def residual(squares: Array) -> Array:
        return jnp.where(energy > 0, jnp.maximum(jnp.sqrt(squares / energy), limits.eps), 0)

    def too_large(squares: Array) -> Array:
        return residual(squares) > jnp.maximum(tol, limits.eps)

    def unfinished(state: _State) -> Array:
        # Until the last few iterations, the first block alone shows that the gap is too large.
        _, squares = sweep(
            lambda blocks, _: ((), close(state, *blocks)[1]),
            (data, state.iterates[:2]),
            until=too_large,
        )
        return (state.iterations < max_iter) & too_large(squares)

    def finish(block: tuple, parts: tuple) -> tuple[tuple, Array]:
        low_rank, squares = close(state, block, parts)
        return tuple(jnp.where(finite, p * unit, jnp.nan) for p in (low_rank, parts[1])), squares

    whole, zeros = spectrum.from_gram(products), jnp.zeros_like(matrix)
    state = _State(
        iterations=jnp.int32(0),
        tau=whole.values[0] / 1.25,
        shrinker=spectrum.shrinker(whole, whole.values[0]),
        iterates=_Iterates(zeros, zeros, None if beta is None else zeros),
    )
    state = lax.while_loop(unfinished, advance, state)
    (low_rank, sparse), squares = sweep(finish, data, state.iterates[:2])
    left = jnp.where(finite, residual(squares), jnp.nan)
    info = Info(state.iterations, left, state.shrinker.rank, left <= tol)
    return Decomposition(low_rank, sparse, info)

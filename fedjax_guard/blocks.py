"""Passes over tall arrays in blocks of rows, so that temporaries stay small and in cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, PyTree

_BLOCK_CELLS = 2**19


def sweep(
    visit: Callable[[Any, Any], tuple[Any, Any]],
    fixed: PyTree,
    changing: PyTree = (),
    *,
    cells: int = _BLOCK_CELLS,
    until: Callable[[Any], Bool[Array, ""]] | None = None,
) -> tuple[Any, Any]:
    """Visits each row once, rewriting `changing` in place and adding up a total.

    Nothing is padded or copied whole. The last block overlaps its neighbour instead, and the rows
    that it shares are shown to `visit` as zeros: such rows must add nothing to the total.

    Args:
        visit: Maps blocks of (fixed, changing) to (the new block of changing, a part of the total).
        fixed: Matrices that are only read. All have the same number of rows.
        changing: Matrices that are read and written.
        cells: Roughly how many cells of the first matrix make a block.
        until: Ends the pass early once it holds for the total so far.

    Returns:
        The new `changing`, and the total.

    Example:
        >>> ones = jnp.ones((5, 2))
        >>> sweep(lambda block, _: ((), block.sum()), ones, cells=4)[1].item()
        10.0
    """
    rows, columns = jax.tree.leaves((fixed, changing))[0].shape
    count = -(-rows // max(cells // columns, 1))
    if count == 1:
        return visit(fixed, changing)
    size = -(-rows // count)
    size += size % 2  # `linalg.gram` is faster on an even number of rows
    count = -(-rows // size)
    visit = jax.jit(visit, inline=True)  # so that it is traced once, and not for each shape below

    def step(index: Array, changing: PyTree) -> tuple[PyTree, PyTree]:
        start = jnp.minimum(index * size, rows - size)
        fresh = (start + jnp.arange(size, dtype=start.dtype) >= index * size)[:, None]

        def cut(matrix: Array) -> Array:
            return lax.dynamic_slice_in_dim(matrix, start, size, allow_negative_indices=False)

        def show(matrix: Array) -> Array:
            return jnp.where(fresh, cut(matrix), jnp.zeros((), matrix.dtype))

        def write(matrix: Array, block: Array) -> Array:
            block = jnp.where(fresh, block, cut(matrix))
            return lax.dynamic_update_slice_in_dim(
                matrix, block, start, 0, allow_negative_indices=False
            )

        def run() -> tuple[PyTree, PyTree]:
            return visit(*jax.tree.map(show, (fixed, changing)))

        # The branch is always taken. It makes XLA finish every read before any write; otherwise
        # the compiler guards the order by copying the whole matrix for each block.
        skip = jax.tree.map(jnp.zeros_like, jax.eval_shape(run))
        blocks, part = lax.cond(index < count, run, lambda: skip)
        return jax.tree.map(write, changing, blocks), part

    def unfinished(carry: tuple[Array, PyTree, PyTree]) -> Array:
        index, _, total = carry
        return index < count if until is None else (index < count) & ~until(total)

    def advance(carry: tuple[Array, PyTree, PyTree]) -> tuple[Array, PyTree, PyTree]:
        index, changing, total = carry
        changing, part = step(index, changing)
        return index + 1, changing, jax.tree.map(jnp.add, total, part)

    first = jnp.int32(0)
    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, first, changing)[1])
    return lax.while_loop(unfinished, advance, (first, changing, zero))[1:]

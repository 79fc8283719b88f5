"""The repairs that a client can run on its own rows before it trains."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fedjax_guard import rpca
from fedjax_guard.defenses.cells import Screen, impute_cells
from fedjax_guard.rows import Rows


class Repaired(NamedTuple):
    """A client's rows after repair, and any figures that the repair wants in the results."""

    rows: Rows
    info: dict[str, Array]


class Repair(NamedTuple):
    """A repair of one client.

    Attributes:
        apply: (key, the client's rows, what screening found) -> the repair. Runs once, compiled.
        gated: Whether only suspected clients run it.
        low_rank: Whether it replaces rows by their low-rank part. Test rows are then also scored
            projected, and `--rpca_scope=pooled` gives its maker an `axis_name`.
    """

    apply: Callable[[PRNGKeyArray, Rows, Screen], Repaired]
    gated: bool = False
    low_rank: bool = False


def cells() -> Repair:
    """Replaces the flagged cells of suspected clients, and nothing else."""

    def apply(key: PRNGKeyArray, rows: Rows, screen: Screen) -> Repaired:
        repaired = impute_cells(screen, rows.numbers, rows.mask)
        return Repaired(rows._replace(numbers=repaired.features), {})

    return Repair(apply, gated=True)


def ialm(rpca_tol: float | None = None, axis_name: str | None = None) -> Repair:
    """Replaces every client's numbers by their low-rank part."""
    return _low_rank(rpca.ialm, tol=rpca_tol, axis_name=axis_name)


def momentum_ialm(
    beta: float = 0.5, rpca_tol: float | None = None, axis_name: str | None = None
) -> Repair:
    """Replaces every client's numbers by their low-rank part, found with momentum."""
    return _low_rank(rpca.momentum_ialm, beta=beta, tol=rpca_tol, axis_name=axis_name)


def _low_rank(solve: Callable[..., rpca.Decomposition], **options: object) -> Repair:
    def apply(key: PRNGKeyArray, rows: Rows, screen: Screen) -> Repaired:
        found = solve(
            rows.numbers, observed=~jnp.isnan(rows.numbers), row_mask=rows.mask, **options
        )
        return Repaired(rows._replace(numbers=found.low_rank), found.info._asdict())

    return Repair(apply, low_rank=True)

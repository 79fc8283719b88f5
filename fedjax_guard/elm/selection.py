"""Chooses features with a binary swarm, which a small ELM guides."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fedjax_guard import swarm
from fedjax_guard.checks import require, require_count
from fedjax_guard.elm.inputs import checked_part
from fedjax_guard.elm.layer import STEEPEST, Blueprint, activate, blueprint
from fedjax_guard.elm.ranks import quantile_knots, to_ranks
from fedjax_guard.elm.ridge import read_out, solve_ridge
from fedjax_guard.elm.statistics import assemble, block_sums, weighted_targets
from fedjax_guard.linalg import as_features, real_matrix, serial_lapack

Labelled = tuple[Float[ArrayLike, "rows features"], Int[ArrayLike, " rows"]]


class Selection(NamedTuple):
    """The best mask that a search found.

    Attributes:
        mask: True at the chosen features.
        fitness: Its fitness; lower is better.
        history: The best fitness so far, after each step.
    """

    mask: Bool[Array, " features"]
    fitness: Float[Array, ""]
    history: Float[Array, " steps"]


class _Problem(NamedTuple):
    """All that no mask changes, worked out once."""

    blueprint: Blueprint
    ranks: Float[Array, "features rows"]
    targets: Float[Array, "rows classes"]
    validation_ranks: Float[Array, "features validation_rows"]
    validation_labels: Int[Array, " validation_rows"]
    groups: Int[Array, " features"]
    error_weight: Float[Array, ""]


def mask_fitness(
    key: PRNGKeyArray,
    training: Labelled,
    validation: Labelled,
    num_classes: int,
    hidden: int = 256,
    *,
    error_weight: float = 0.9,
    groups: Int[ArrayLike, " features"] | None = None,
    knots: Float[ArrayLike, "knots features"] | None = None,
) -> Partial:
    """Makes a function that scores a mask: α·validation error + (1 − α)·share of features.

    The error is that of an ELM fitted to the training rows, with the same random numbers for every
    mask. An empty mask scores 1, which no other exceeds. `jax.vmap` scores a population.

    Args:
        key: Draws the ELM's layer.
        training: Features and labels to fit on. A mask's cost grows with the rows.
        validation: Features and labels to count errors on.
        num_classes: How many classes there are.
        hidden: The ELM's width.
        error_weight: α.
        groups: For each feature, the bit of the mask that switches it, so that the indicators of
            one text column can share one. By default each has its own.
        knots: As for `random_layer`. By default the training rows' quantiles.
    """
    require_count("hidden", hidden)
    require("error_weight", error_weight, lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
    training = checked_part("training", training, num_classes)
    validation = checked_part("validation", validation, num_classes)
    width, other = np.shape(training[0])[1], np.shape(validation[0])[1]
    groups = np.arange(width) if groups is None else np.asarray(groups)
    require("groups", groups, lambda x: x >= 0, "at least 0")
    if other != width or groups.shape != (width,):
        raise ValueError(
            f"The training rows have {width} features, the validation rows {other}, and groups "
            f"has shape {groups.shape}. All must agree."
        )
    knots = as_features(quantile_knots(training[0]) if knots is None else knots)
    if knots.shape[1:] != (width,):
        raise ValueError(f"knots has shape {knots.shape}, but there are {width} features.")
    knots = real_matrix(jnp.asarray(knots))
    problem = _problem(key, training, validation, knots, groups, error_weight, num_classes, hidden)
    return Partial(_fitness, problem, jnp.zeros(groups.max() + 1, bool))


@serial_lapack
def select_features(
    key: PRNGKeyArray,
    training: Labelled,
    validation: Labelled,
    num_classes: int,
    hidden: int = 256,
    *,
    optimizer: swarm.Optimizer | None = None,
    steps: int = 80,
    error_weight: float = 0.9,
    groups: Int[ArrayLike, " features"] | None = None,
    knots: Float[ArrayLike, "knots features"] | None = None,
) -> Selection:
    """Minimises `mask_fitness` in one compiled call, by default with 30 binary salps (BSSA).

    With `groups`, the mask has a bit for each group.

    Example:
        >>> rows = np.random.default_rng(0).normal(size=(400, 6))
        >>> labels = rows[:, 4] > 0
        >>> halves = (rows[:200], labels[:200]), (rows[200:], labels[200:])
        >>> select_features(jax.random.key(0), *halves, 2, 16, steps=5).mask.nonzero()[0].tolist()
        [4]
    """
    layer_key, search_key = jax.random.split(key)
    fitness = mask_fitness(
        layer_key,
        training,
        validation,
        num_classes,
        hidden,
        error_weight=error_weight,
        groups=groups,
        knots=knots,
    )
    bits = np.shape(training[0])[1] if groups is None else np.max(groups) + 1
    optimizer = optimizer or swarm.binary_salp(30)
    found = swarm.minimize(optimizer, fitness, search_key, np.zeros(bits), 1, steps, costly=True)
    return Selection(found.position > 0.5, found.value, found.history)


@jax.jit(static_argnums=(6, 7))
def _problem(
    key: PRNGKeyArray,
    training: tuple[Array, Array],
    validation: tuple[Array, Array],
    knots: Array,
    groups: Array,
    error_weight: Array,
    num_classes: int,
    hidden: int,
) -> _Problem:
    return _Problem(
        blueprint=blueprint(key, knots, hidden),
        ranks=to_ranks(knots, training[0]),
        targets=weighted_targets(training[1], jnp.ones(num_classes, knots.dtype)),
        validation_ranks=to_ranks(knots, validation[0]),
        validation_labels=validation[1],
        groups=groups,
        error_weight=jnp.asarray(error_weight, knots.dtype),
    )


@jax.jit
def _fitness(problem: _Problem, empty: Bool[Array, " bits"], position: Array) -> Array:
    """Scores a mask. The empty one is there for its length, which must be known when tracing."""
    mask, dtype = jnp.asarray(position, jnp.float32) > 0.5, problem.ranks.dtype
    if mask.shape != empty.shape:
        raise ValueError(f"The mask has shape {mask.shape}, not {len(empty)} bits.")
    layer = problem.blueprint.wire(mask[problem.groups], STEEPEST, "hard_tanh")
    readout = solve_ridge(assemble(*block_sums(layer, problem.ranks, problem.targets)))
    scores = read_out(readout, activate(layer, problem.validation_ranks))
    error = jnp.mean(scores.argmax(axis=0) != problem.validation_labels, dtype=dtype)
    fitness = problem.error_weight * error + (1 - problem.error_weight) * mask.mean(dtype=dtype)
    return jnp.where(mask.any(), fitness, 1)

"""Scores models on rows held by the server."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int

from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.defenses.second_look import look_again, without_odd_cells
from fedjax_guard.federated.mesh import map_over, shard
from fedjax_guard.models import Model, Variables

_BLOCK_ROWS = 512


class Blocks(NamedTuple):
    """Rows cut into equal blocks and spread over devices. Padding has the label -1.

    `second` holds the rows without their odd cells, if the detector looks at those too.
    """

    features: Float[Array, "blocks rows features"]
    labels: Int[Array, "blocks rows"]
    second: Float[Array, "blocks rows features"] | None = None


def in_blocks(features: np.ndarray, labels: np.ndarray, mesh: Mesh) -> Blocks:
    """Lays rows out for `evaluate`. A row's place in its block is the same on any mesh."""
    needed = -(-len(labels) // _BLOCK_ROWS)
    size, count = -(-len(labels) // needed), -(-needed // mesh.size) * mesh.size
    spare = count * size - len(labels)
    return Blocks(
        shard(np.pad(features, ((0, spare), (0, 0))).reshape(count, size, -1), mesh),
        shard(np.pad(labels, (0, spare), constant_values=-1).reshape(count, size), mesh),
    )


@functools.partial(jax.jit, static_argnums=0)
def with_second_look(mesh: Mesh, guard: CellModel, blocks: Blocks) -> Blocks:
    """Imputes the rows' odd cells once, for every later `evaluate`."""
    return blocks._replace(second=map_over(mesh, without_odd_cells, guard, blocks.features))


class Evaluation(NamedTuple):
    """Accuracy, mean cross-entropy, and the logits of every row followed by the padding's."""

    accuracy: Float[Array, ""]
    loss: Float[Array, ""]
    logits: Float[Array, "rows classes"]


@functools.partial(jax.jit, static_argnums=(0, 1, 4))
def evaluate(
    model: Model, mesh: Mesh, variables: Variables, blocks: Blocks, benign: int | None = None
) -> Evaluation:
    """Runs one model over the rows."""

    def score(variables: Variables, block: Blocks) -> tuple[Array, Array, Array]:
        logits = model.predict(variables, block.features)
        if block.second is not None:
            logits = look_again(logits, model.predict(variables, block.second), benign)
        truth = jax.nn.one_hot(block.labels, logits.shape[1], dtype=logits.dtype)
        right = jnp.sum(logits.argmax(axis=1) == block.labels)
        return right, optax.softmax_cross_entropy(logits, truth).sum(), logits

    right, loss, logits = map_over(mesh, score, variables, blocks)
    rows = jnp.sum(blocks.labels >= 0)
    return Evaluation(right.sum() / rows, loss.sum() / rows, logits.reshape(-1, logits.shape[-1]))


@functools.partial(jax.jit, static_argnums=(0, 1))
def accuracies(
    model: Model, mesh: Mesh, stacked: Variables, blocks: Blocks
) -> Float[Array, " models"]:
    """Gives the accuracy of each of several models."""
    return lax.map(lambda variables: evaluate(model, mesh, variables, blocks).accuracy, stacked)

"""Presents a Flax module, Linen or NNX, as three pure functions."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, PRNGKeyArray, PyTree


class Variables(NamedTuple):
    """What a model learns: `params` by gradient, and `statistics` (BatchNorm's) by watching."""

    params: PyTree
    statistics: PyTree


class Model(NamedTuple):
    """A classifier of rows.

    Attributes:
        init: (key, some rows) -> variables.
        train: (variables, rows, mask of real rows, key) -> (logits, new statistics).
        predict: (variables, rows) -> logits.
    """

    init: Callable[[PRNGKeyArray, Array], Variables]
    train: Callable[[Variables, Array, Array, PRNGKeyArray], tuple[Array, PyTree]]
    predict: Callable[[Variables, Array], Array]


def is_flax(module: Any) -> bool:
    """Tells whether something is a Linen or an NNX module."""
    nnx = sys.modules.get("flax.nnx")  # slow to import, and loaded if anyone has used it
    return isinstance(module, nn.Module) or (nnx is not None and isinstance(module, nnx.Module))


def from_flax(module: Any) -> Model:
    """Wraps a module that maps a batch of rows to logits.

    If its `__call__` has a parameter named `train`, `training`, `deterministic` or
    `use_running_average`, that is set for each mode. A parameter named `mask` is given the batch's
    real rows, for BatchNorm; the others are repeats of the client's own rows. An NNX module starts
    from the weights that it was built with.
    """
    if not is_flax(module):
        raise TypeError(f"Expected a Flax module, not {type(module).__name__}.")
    return _from_linen(module) if isinstance(module, nn.Module) else _from_nnx(module)


def with_offsets(model: Model, offsets: Array) -> Model:
    """Adds a number to each class's logit in training only. A lower one makes it count for more."""

    def train(*arguments: Any) -> tuple[Array, PyTree]:
        logits, statistics = model.train(*arguments)
        return logits + offsets[None].astype(logits.dtype), statistics

    return model._replace(train=train)


def _mode(module: Any, train: bool, mask: Array | None = None) -> dict[str, Any]:
    offered = {
        "train": train,
        "training": train,
        "deterministic": not train,
        "use_running_average": not train,
        "mask": mask,
    }
    taken = inspect.signature(type(module).__call__).parameters
    return {name: value for name, value in offered.items() if name in taken}


def _from_linen(module: nn.Module) -> Model:
    def init(key: PRNGKeyArray, rows: Array) -> Variables:
        collections = dict(module.init(key, rows, **_mode(module, False)))
        params = collections.pop("params")
        return Variables(params, {name: c for name, c in collections.items() if not _is_sown(c)})

    def train(variables: Variables, rows: Array, mask: Array, key: PRNGKeyArray) -> Any:
        # Linen draws from the "params" stream when a layer names one that was not given.
        return module.apply(
            {"params": variables.params, **variables.statistics},
            rows,
            rngs={"params": key},
            mutable=list(variables.statistics),
            **_mode(module, True, mask),
        )

    def predict(variables: Variables, rows: Array) -> Any:
        collections = {"params": variables.params, **variables.statistics}
        return module.apply(collections, rows, **_mode(module, False))

    return Model(init, train, predict)


def _is_sown(collection: PyTree) -> bool:
    """Tells a log that `sow` lengthens with every call from state that keeps its shape."""
    leaves = jax.tree.leaves(collection, is_leaf=lambda node: type(node) is tuple)
    return all(type(leaf) is tuple for leaf in leaves)


def _from_nnx(module: Any) -> Model:
    from flax import nnx  # slow to import, and most runs do without it

    graph, *states = nnx.split(module, nnx.Param, nnx.BatchStat, ...)
    params, statistics, rest = states

    def train(variables: Variables, rows: Array, mask: Array, key: PRNGKeyArray) -> Any:
        leaves, layout = jax.tree.flatten(rest)
        reseeded = [
            jax.random.fold_in(key, number) if _is_key(leaf) else leaf
            for number, leaf in enumerate(leaves)
        ]
        built = nnx.merge(graph, *variables, jax.tree.unflatten(layout, reseeded), copy=True)
        built.train()
        return built(rows, **_mode(module, True, mask)), nnx.state(built, nnx.BatchStat)

    def predict(variables: Variables, rows: Array) -> Array:
        built = nnx.merge(graph, *variables, rest, copy=True)
        built.eval()
        return built(rows, **_mode(module, False))

    # NNX's random streams hold an empty constant, which crashes JAX 0.11's `shard_map` unless a
    # `jit` keeps it inside.
    return Model(lambda key, rows: Variables(params, statistics), jax.jit(train), predict)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)

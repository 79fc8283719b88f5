"""Refuses a run that cannot fit in memory, before it starts."""

import functools
import math
from typing import Any

import jax
import numpy as np

from fedjax_guard import models
from fedjax_guard.data import capacity
from fedjax_guard.elm.statistics import packed_size
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.settling.census import Census
from fedjax_guard.workflow.settling.learners import fits_at_once

_FLOAT_BYTES = 4
_WITHOUT_DISTANCES = ("mean", "median", "trimmed_mean", "geometric_median", "centered_clipping")


def check_memory(config: Config, census: Census, rows: int) -> None:
    """Adds up what a settled config's run must hold at once. It may need more, but not less."""
    features, sizes = census.features, census.sizes
    classes, clients = len(census.counts), len(sizes)
    needs = {
        f"{rows:,} rows of {features:,} features. Lower --max_rows, or --drop text columns": (
            1.5 * rows * features
        ),
        f"the test rows' scores in {classes:,} classes. Lower --max_rows or --test_share": (
            4 * (rows - int(sizes.sum())) * classes
        ),
        f"the summaries of {clients:,} clients. Lower --clients": (
            3 * min(int(sizes.sum()), 512 * clients) * census.numbers
        ),
    }
    if config.model == "elm":
        needs["the ELM's sums. Lower --hidden"] = 8 * packed_size(max(config.hidden or ()), classes)
    elif not fits_at_once(config, classes) and jax.default_backend() == "cpu":
        needs |= _of_a_round(config, features, classes, sizes)
    total, free = _FLOAT_BYTES * sum(needs.values()), capacity.free_bytes()
    if total > free:
        raise InputError(
            f"The run needs {capacity.gibibytes(total)} of memory or more, and "
            f"{capacity.gibibytes(free)} is free. Most is for {max(needs, key=needs.__getitem__)}."
        )


def _of_a_round(config: Config, features: int, classes: int, sizes: np.ndarray) -> dict[str, int]:
    weights = _count_weights(parts.build("model", config, num_classes=classes), features)
    pooled = config.algorithm == "pooled"
    senders = 1 if pooled else math.ceil((config.participation or 1) * len(sizes))
    batch = min(config.batch_size or 1, int(sizes.sum() if pooled else sizes.max()))
    fewer = "Lower --participation or --clients"
    compared = config.aggregator in parts.PARTS["aggregator"].keys() - set(_WITHOUT_DISTANCES)
    return {
        f"a model of {weights:,} weights in training. Lower --hidden": 8 * weights,
        f"{senders:,} updates of {weights:,} weights. {fewer}, or --hidden": senders * weights,
        f"the distances between {senders:,} updates. {fewer}": 2 * senders**2 * compared,
        f"what {len(sizes):,} clients have not yet sent under --compress. Lower --clients": (
            3 * len(sizes) * weights * (config.compress != "none")
        ),
        f"a batch of {batch:,} rows. Lower --batch_size": 2 * batch * sum(config.hidden or ()),
    }


@functools.lru_cache(maxsize=16)
def _count_weights(module: Any, features: int) -> int:
    rows = jax.ShapeDtypeStruct((2, features), np.float32)
    shapes = jax.eval_shape(models.from_flax(module).init, jax.random.key(0), rows)
    return sum(leaf.size for leaf in jax.tree.leaves(shapes))

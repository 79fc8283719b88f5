"""Times the swarm optimisers beside mealpy's, and compares what they find."""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from experiments.benchmarks import functions
from experiments.benchmarks.probes import timed
from experiments.benchmarks.processes import gib, ours, peer
from fedjax_guard import swarm
from fedjax_guard.report.tables import NOTHING, Table

# Each of ours, and mealpy's version of it. It has no hybrid, so that meets the faster parent.
_METHODS = {name: name for name in ("pso", "gwo", "salp", "aoa", "random_search")} | {
    "pso_gwo": "pso"
}
# Dimensions, population and steps.
_SMALL, _USUAL, _LARGE = (5, 10, 100), (30, 50, 500), (200, 200, 100)
_SEEDS = 20


def optimizers(data: str, scratch: Path, peers: bool) -> Table:
    """Times one search by each method: on a cheap function at three sizes, and on a dear one."""
    rows = []
    jobs = [("sphere", _SMALL), ("sphere", _USUAL), ("rastrigin", _USUAL), ("sphere", _LARGE)]
    for function, size in jobs:
        figures = ours(scratch, "search_times", function, *size, module="swarms")
        for method, us in figures.items():
            versus = [NOTHING] * 2
            if peers:
                seconds = _mealpy(_METHODS[method], function, size, 2)["seconds"]
                versus = [f"{1000 * seconds:,.0f}", f"{seconds / us['seconds']:.0f}×"]
            times = f"{us['cold']:.2f}", f"{1000 * us['seconds']:.2f}", gib(us)
            rows.append([method, function, " × ".join(map(str, size)), *times, *versus])
    header = ["method", "function", "dimensions × population × steps", "cold s", "warm ms"]
    return Table(
        "optimizers",
        "One search of a shifted function",
        [*header, "peak GiB so far", "mealpy ms", "ours faster"],
        rows,
        "mealpy has no hybrid, so pso_gwo meets its PSO; its random search is ours, in its frame.",
    )


def optimizer_quality(data: str, scratch: Path, peers: bool) -> Table:
    """Compares the results of 20 seeds. This needs no idle machine, and takes about ten minutes."""
    rows = []
    for function in functions.BOUNDS:
        found = ours(scratch, "search_values", function, *_USUAL, module="swarms")
        for method, values in found.items():
            versus = [NOTHING] * 2
            if peers and method not in ("pso_gwo", "random_search"):
                theirs = _mealpy(method, function, _USUAL, _SEEDS)["values"]
                chance = stats.mannwhitneyu(values, theirs, alternative="greater").pvalue
                versus = [f"{np.median(theirs):.3g}", f"{chance:.2f}"]
            rows.append([function, method, f"{np.median(values):.3g}", *versus])
    return Table(
        "optimizer_quality",
        f"Median of {_SEEDS} seeds: 30 dimensions, 50 members, 500 steps",
        ["function", "method", "ours", "mealpy", "p"],
        rows,
        "The minimum is 0. A small p (one-sided Mann-Whitney test) would show ours to be worse.",
    )


@functools.cache
def _mealpy(method: str, function: str, size: tuple[int, ...], seeds: int) -> dict[str, Any]:
    return peer("mealpy", "minimize", functions.__file__, method, function, *size, seeds)


def search_times(function: str, dimensions: int, population: int, steps: int) -> dict[str, Any]:
    """Times each method as a script would call it."""
    searches = _searches(function, dimensions, population, steps)
    key = jax.random.key(0)
    return {method: timed(functools.partial(search, key)) for method, search in searches.items()}


def search_values(function: str, dimensions: int, population: int, steps: int) -> dict[str, Any]:
    """Gives each method's result from each seed."""
    searches = _searches(function, dimensions, population, steps)
    keys = jax.random.split(jax.random.key(0), _SEEDS)
    return {method: search(keys).value.tolist() for method, search in searches.items()}


def _searches(function: str, dimensions: int, population: int, steps: int) -> dict[str, Any]:
    objective, bound = functions.shifted(jnp, function, dimensions)
    box: dict[str, Any] = {"lower": -bound, "upper": bound, "steps": steps}
    return {
        name: functools.partial(swarm.minimize, getattr(swarm, name)(population), objective, **box)
        for name in _METHODS
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

"""Lets a swarm optimiser propose candidates from the values on offer."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fedjax_guard import swarm
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.sweeping.axes import Axes
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.trials import Flags


def optimizer_for(options: TuneOptions) -> swarm.Optimizer:
    """Makes the optimiser that the options name."""
    try:
        return getattr(swarm, options.search)(options.population)
    except ValueError as error:
        raise InputError(f"--population, for --search={options.search}: {error}") from error


def propose(
    options: TuneOptions,
    space: Axes,
    seed: int,
    score: Callable[[list[Flags], int], Sequence[float]],
) -> Iterator[int]:
    """Yields each step, from 1, once it has called `score(candidates, step)` and learnt from it.

    Each flag's values cut one side of the unit box into equal cells. A swarm that closes in would
    spend its few candidates on the same cells, so a member that lands in a used one walks on.
    """
    optimizer, random = optimizer_for(options), randomness.generator(seed, "walks")
    sizes = np.array([len(values) for values in space.values()])
    used: set[tuple] = set()
    key = randomness.key(seed, "tuning")
    state = optimizer.init(key, np.zeros(len(sizes)), np.ones(len(sizes)), options.steps)
    for step in range(1, options.steps + 1):
        positions = np.asarray(optimizer.ask(state))
        landed = np.minimum((positions * sizes).astype(int), sizes - 1)
        cells = np.array([_walk(cell, sizes, used, random) for cell in landed])
        candidates = [flags_at(space, cell) for cell in cells]
        walked = (positions + (cells - landed) / sizes).astype(positions.dtype)
        state = optimizer.tell(state._replace(candidates=walked), np.array(score(candidates, step)))
        yield step


def flags_at(space: Axes, cell: Sequence[int]) -> Flags:
    """Gives the candidate that has these places in each flag's values."""
    return {flag: values[at] for (flag, values), at in zip(space.items(), cell, strict=True)}


def _walk(
    start: np.ndarray, sizes: np.ndarray, used: set[tuple], random: np.random.Generator
) -> np.ndarray:
    """Takes random steps to a cell that is not used, if any is left, and marks it."""
    cell, cells = start.copy(), math.prod(sizes.tolist())
    while tuple(cell) in used and len(used) < cells:
        axis = random.integers(len(cell))
        cell[axis] = min(max(cell[axis] + random.choice((-1, 1)), 0), sizes[axis] - 1)
    used.add(tuple(cell))
    return cell

"""Crosses lists of values into a sweep's cells, and names and orders their runs."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.blame import blaming
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.settling.attack import MINORITY
from fedjax_guard.workflow.settling.learners import among_models
from fedjax_guard.workflow.settling.settle import settle
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.sweeping.axes import Axes, read_axes, read_baseline, spell
from fedjax_guard.workflow.sweeping.sameness import identity, idle_options

_DEFENSE_FLAGS = (
    "defenses",
    "repair",
    "scaler_guard",
    "aggregator",
    "pre_aggregators",
    "backdoor_guard",
    "tolerated",
)


class Cell(NamedTuple):
    """One combination of the swept flags.

    Attributes:
        values: The value of each.
        idle: The options that have no effect here, such as `attackers` without an attack.
        name: The name of its runs, less the seed. Cells that are the same run share it.
        runs: Its result for each seed, once there are results.
    """

    values: dict[str, Any]
    idle: frozenset[str]
    name: str
    runs: Sequence[Result] = ()


class Grid(NamedTuple):
    """What a sweep is to run and to compare.

    Attributes:
        axes: The flags that vary, apart from the seed.
        seeds: The seeds of every cell.
        cells: Every combination of the axes.
        configs: The distinct runs by name, in an order in which neighbours share prepared rows.
        baseline: A cell is compared with the one that has these values, and is otherwise like it.
    """

    axes: Axes
    seeds: tuple[int, ...]
    cells: list[Cell]
    configs: dict[str, Config]
    baseline: dict[str, Any]

    @property
    def defenses(self) -> list[str]:
        """Names the axes that make up a defence."""
        return [flag for flag in self.axes if flag in _DEFENSE_FLAGS]

    @property
    def conditions(self) -> list[str]:
        """Names the other axes: what a defence is tried under."""
        return [flag for flag in self.axes if flag not in _DEFENSE_FLAGS]

    def with_results(self, runs: Sequence[Result]) -> "Grid":
        """Gives each cell its runs."""
        found = {run.name: run for run in runs}
        cells = [
            cell._replace(runs=[found[self.run_name(cell, seed)] for seed in self.seeds])
            for cell in self.cells
        ]
        return self._replace(cells=cells)

    def run_name(self, cell: Cell, seed: int) -> str:
        """Names one of a cell's runs, such as `attack=none repair=cells#0`."""
        return f"{cell.name}#{seed}" if len(self.seeds) > 1 else cell.name


def cross(
    config: Config,
    lists: Mapping[str, Any],
    seeds: int | None = None,
    baseline: str | Mapping[str, Any] | None = None,
) -> Grid:
    """Crosses each flag's values, which override the config's.

    Example:
        >>> grid = cross(Config(), {"attack": "none,sparse_noise", "attackers": [0.1, 0.2]})
        >>> list(grid.configs)
        ['attack=none', 'attack=sparse_noise attackers=0.1', 'attack=sparse_noise attackers=0.2']
    """
    given = read_axes(config, lists, seeds)
    if len(given.get("noise_seed", ())) > 1:
        raise InputError("--noise_seed is a secret, and cannot be swept. One serves all the runs.")
    config = config.replace(**{flag: values[0] for flag, values in given.items()})
    if len(set(given.get("attack", ())) - {"none"}) > 1:  # each has a default share of its own
        config = fill(config, attackers=MINORITY)
    axes = {flag: values for flag, values in given.items() if len(values) > 1 and flag != "seed"}
    grid = Grid(axes, given["seed"], _cells(config, axes), {}, {})

    cells, configs = {tuple(cell.values.values()): cell for cell in grid.cells}, {}
    for values in _combinations(given):
        name = grid.run_name(cells[tuple(values[flag] for flag in axes)], values["seed"])
        if name not in configs:
            configs[name] = among_models(config.replace(**values), axes.get("model", ()))
    first = {flag: axes[flag][0] for flag in grid.defenses or axes}
    chosen = read_baseline(baseline, axes) if baseline else first
    return grid._replace(configs=configs, baseline=chosen)


def escape(name: str) -> str:
    """Makes text fit for a run's name, in which `#` starts the seed."""
    return name.replace("%", "%25").replace("#", "%23")


def _cells(config: Config, axes: Axes) -> list[Cell]:
    cells, combinations = [], _combinations(axes)
    names: dict[Hashable, str] = {}
    for values in combinations:
        with blaming(spell(values), len(combinations)):
            settled = settle(among_models(config.replace(**values), axes.get("model", ())))
        unset = {flag for flag in values if getattr(settled, flag) is None}
        idle = idle_options(settled) | {flag for flag in unset if values[flag] is not None}
        name = spell({flag: value for flag, value in values.items() if flag not in idle})
        name = names.setdefault(identity(settled), escape(name) or "sweep")
        cells.append(Cell(values, idle, name))
    return cells


def _combinations(axes: Axes) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

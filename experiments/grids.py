"""What the studies' grids have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import option, whole


def seeds_option(default: int) -> Any:
    """Declares `--seeds`."""
    return option(default, whole(1, 1000), "How many seeds, from --seed on.")


def require_values(grid: object, *names: str) -> None:
    """Refuses an empty list for any of these flags."""
    for name in names:
        if not getattr(grid, name):
            raise InputError(f"--{name}: give at least one value.")


def refuse_per_run(given: Mapping[str, Any], flags: Iterable[str], instead: str) -> None:
    """Refuses the flags that a study varies itself."""
    for flag in flags:
        if flag in given:
            raise InputError(f"--{flag}: the study sets that for each run. Use {instead}.")


def run_name(name: str, seed: int, seeds: int) -> str:
    """Names one of a run's repeats."""
    return f"{name}#{seed}" if seeds > 1 else name


def repeated(runs: Mapping[str, Config], seeds: int) -> dict[str, Config]:
    """Lists runs seed by seed, so that neighbours share their work."""
    return {
        run_name(name, config.seed + step, seeds): config.replace(seed=config.seed + step)
        for step in range(seeds)
        for name, config in runs.items()
    }

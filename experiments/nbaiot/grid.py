"""The study's runs, and their names."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from experiments.grids import require_values, run_name, seeds_option
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import (
    NOT_ALL,
    SHARE,
    SOME,
    many,
    one_of,
    option,
    read_fields,
)

_UNDEFENDED = {
    "defenses": "none",
    "repair": "none",
    "scaler_guard": False,
    "aggregator": "mean",
    "pre_aggregators": (),
    "backdoor_guard": "none",
}
_TIMED_REPEATS = 20
LOW_RANK = ("ialm", "momentum_ialm")
METHODS = ("attacked", *LOW_RANK, "default")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """The study."""

    tables: tuple[str, ...] = option(
        ("levels",),
        many(one_of("levels", "harm", "rounds", "beta", "timing", "devices", "holdout")),
        "What to run: the methods at each level; the low-rank repairs on clean data; accuracy by "
        "round; the sweep of β; repair time; each device left out; each attack class held out.",
    )
    seeds: int = seeds_option(1)
    levels: tuple[float, ...] = option(
        (0.5, 1.0), many(SOME), "The shares of clients to attack. --attackers gives a single one."
    )
    round_levels: tuple[float, ...] = option(
        (0.0, 0.05, 0.1, 0.15), many(SHARE), "The shares attacked in the table by round."
    )
    betas: tuple[float, ...] = option((0.1, 0.3, 0.5, 0.7, 0.9), many(NOT_ALL), "The sweep of β.")

    def __post_init__(self) -> None:
        read_fields(self)
        require_values(self, "tables", "levels", "round_levels", "betas")


def beta_run(base: Config, beta: float, level: float) -> str:
    """Names a run of the sweep. At the config's own β it is the run of the main table."""
    return f"momentum_ialm@{level:g}" if beta == base.beta else f"beta={beta:g}@{level:g}"


def configs(
    base: Config, grid: Grid, devices: Sequence[str] = (), attacks: Sequence[str] = ()
) -> dict[str, Config]:
    """Lists the runs. Only the first seed's are timed."""
    defaults = {
        "attack": base.attack or "sparse_noise",
        "aggregator": base.aggregator or "mean",
        "rpca_scope": "client",
    }
    runs = {}
    for seed in range(base.seed, base.seed + grid.seeds):
        for name, changes in _runs(base, grid, devices, attacks, first=seed == base.seed):
            runs[run_name(name, seed, grid.seeds)] = base.replace(**defaults | changes, seed=seed)
    return runs


def _runs(
    base: Config, grid: Grid, devices: Sequence[str], attacks: Sequence[str], first: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    wanted, clean = set(grid.tables), {"attack": "none", "attackers": 0}
    timed = {"time_repair": _TIMED_REPEATS} if first and "timing" in wanted else {}
    low_rank = {name: {"repair": name, "rpca_scope": base.rpca_scope} for name in LOW_RANK}
    if wanted & {"levels", "harm"}:
        yield "clean", clean
    if "harm" in wanted:
        yield from ((f"{name}@0", clean | low_rank[name]) for name in LOW_RANK)
    for level in grid.levels:
        attacked = {"attackers": level}
        if "levels" in wanted:
            yield f"attacked@{level:g}", attacked | _UNDEFENDED
        if wanted & {"levels", "beta"} or timed:
            yield from (
                (f"{name}@{level:g}", attacked | low_rank[name] | timed) for name in LOW_RANK
            )
        if "levels" in wanted:
            yield f"default@{level:g}", attacked
        for beta in grid.betas if "beta" in wanted else ():
            if beta != base.beta:
                yield (
                    beta_run(base, beta, level),
                    attacked | low_rank["momentum_ialm"] | {"beta": beta},
                )
    for level in grid.round_levels if "rounds" in wanted else ():
        yield f"rounds@{level:g}", {"attackers": level, "score_clients": True} | _UNDEFENDED
    for number, device in enumerate(devices, 1):
        yield f"device {number}", clean | {"split": "group", "test_groups": (device,)}
    for number, attack in enumerate(attacks, 1):
        yield f"holdout {number}", clean | {"holdout": attack}

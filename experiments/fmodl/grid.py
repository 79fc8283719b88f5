"""The study's runs, and their names."""

import dataclasses
from typing import Any

from experiments.grids import refuse_per_run, repeated, seeds_option
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import POSITIVE, SOME, many, one_of, option, read_fields, whole

STEPS = {
    "fedavg": "FedAvg",
    "tuning": "+ each client's own rate",
    "score": "+ selection by score",
    "noise": "+ each client's noise",
    "compression": "+ compression",
    "fmodl": "the paper's whole method",
    "accounted": "record privacy, score and compression",
    "guarded": "our defences, tuning, score and compression",
}
LEVELS = ("record", "client")
COMPRESSORS = ("topk", "quantize", "topk_quantize")
_PER_RUN = ("defenses", "privacy", "noise_at", "compress", "select_clients", "tune_rates")
# Each of these flags reaches only the runs that have the part which reads it.
_PARTS: dict[str, dict[str, Any]] = {
    "tuning": {"tune_rates": "pso_gwo"},
    "score": {"select_clients": "score", "participation": None, "score_weights": None},
    "noise": {"noise_multiplier": 0.001, "privacy_clip": 10.0, "noise_seed": None},
    "compression": {"compress": "topk_quantize", "keep": None, "bits": None},
    "budget": {"epsilon": 8.0, "delta": None, "noise_seed": None},
    "defences": {"defenses": "on"},
}
# The paper's noise trains as FedAvg does. A budget picks the settings that work with it.
_AS_FEDAVG: dict[str, Any] = {
    "rounds": 20,
    "hidden": "128,64,32",
    "optimizer": "adam",
    "local_epochs": 3,
}
_MADE_OF = {
    "fedavg": (),
    "fmodl": ("tuning", "score", "noise", "compression"),
    "accounted": ("budget", "score", "compression"),
    "guarded": ("defences", "tuning", "score", "compression"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """The study."""

    steps: tuple[str, ...] = option(tuple(STEPS), many(one_of(*STEPS)), "The methods to compare.")
    epsilons: tuple[float, ...] = option((1.0, 3.0, 8.0), many(POSITIVE), "The privacy curve's.")
    levels: tuple[str, ...] = option(("record",), many(one_of(*LEVELS)), "Its units of privacy.")
    crowd: int = option(1000, whole(2, 10**6), "How many clients client-level privacy has.")
    keeps: tuple[float, ...] = option(
        (0.01, 0.1), many(SOME), "The shares that top-k sends on the bytes curve."
    )
    widths: tuple[int, ...] = option((4,), many(whole(2, 16)), "The bits of quantize on it.")
    seeds: int = seeds_option(1)

    def __post_init__(self) -> None:
        read_fields(self)


def configs(given: dict[str, Any], grid: Grid) -> dict[str, Config]:
    """Lists the runs."""
    refuse_per_run(given, _PER_RUN, "--steps")
    of_parts = {flag for part in _PARTS.values() for flag in part}
    common: dict[str, Any] = {"defenses": "none"} | {
        f: v for f, v in given.items() if f not in of_parts
    }
    if not {"partition", "partition_file", "client_column"} & given.keys():
        common["partition"] = "dirichlet"

    def made_of(*parts: str, **changes: Any) -> Config:
        own = {flag: given.get(flag, v) for part in parts for flag, v in _PARTS[part].items()}
        plain: dict[str, Any] = {} if "defences" in parts else {"algorithm": "fedavg"}
        training = {} if "budget" in parts else _AS_FEDAVG | plain
        return Config(**training | common | own | changes)

    runs = {step: made_of(*_MADE_OF.get(step, (step,))) for step in grid.steps}
    for level in grid.levels:
        crowd = {"clients": grid.crowd} if level == "client" else {}
        for epsilon in grid.epsilons:
            runs[f"{level}@{epsilon:g}"] = made_of(
                "budget", privacy=level, epsilon=epsilon, **crowd
            )
    for method in ("topk", "topk_quantize"):
        for keep in grid.keeps:
            runs[f"{method}@{keep:g}"] = made_of("compression", compress=method, keep=keep)
    for bits in grid.widths:
        runs[f"quantize@{bits}"] = made_of("compression", compress="quantize", bits=bits)
    if not runs:
        raise InputError("The study has no runs: give --steps, --epsilons, --keeps or --widths.")
    return repeated(runs, grid.seeds)

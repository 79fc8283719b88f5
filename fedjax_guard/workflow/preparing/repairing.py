"""Clients repair their rows, each on its own or all in one pooled solve."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fedjax_guard import rpca
from fedjax_guard.defenses import Repair, Repaired, Screen
from fedjax_guard.errors import InputError
from fedjax_guard.federated.mesh import AXIS
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort, at_clients
from fedjax_guard.workflow.preparing.memo import Memo


class Repairs(NamedTuple):
    """What the repair did.

    Attributes:
        changed: For each client that ran it, how many values changed. Empty if it was pooled.
        info: For each client, the figures that it reported.
        seconds: The time of each repeat that `--time_repair` asked for.
        subspace: If the rows became their low-rank part, the subspace of all of them together.
    """

    changed: dict[int, int]
    info: dict[int, dict[str, Any]]
    seconds: list[float]
    subspace: rpca.Subspace | None


def build_repair(config: Config, classes: Sequence[str]) -> Repair | None:
    """Makes the repair that a settled config names."""
    return parts.build(
        "repair",
        config,
        axis_name=AXIS if config.rpca_scope == "pooled" else None,
        num_classes=len(classes),
        benign_index=classes.index(config.benign) if config.benign else None,
    )


def time_repeats(config: Config, start: Callable[[], Iterator]) -> list[float]:
    """Runs a repair to its end once unmeasured, and then as often as `--time_repair` asks."""

    def timed() -> float:
        started = time.perf_counter()
        for _ in start():
            pass
        return time.perf_counter() - started

    return [timed() for _ in range(config.time_repair + 1)][1:] if config.time_repair else []


def repair(
    config: Config,
    cohort: Cohort,
    classes: Sequence[str],
    screens: Sequence[Screen],
    honest: Sequence[int],
    memo: Memo | None,
) -> Repairs:
    """Repairs the features of the honest clients in place."""
    pooled, method = config.rpca_scope == "pooled", build_repair(config, classes)
    if method is None or (apply := method.apply) is None or not screens:
        return Repairs({}, {}, [], None)

    key = randomness.key(config.seed, "repair")
    if pooled:
        solvers, memo = _shards(cohort), None
        due = list(range(len(solvers.names)))
        screens = [screens[0]] * len(due)
    else:
        solvers, due = (
            cohort,
            [c for c in honest if not method.gated or screens[c].evidence.suspected],
        )

    def solve(memo: Memo | None) -> Iterator[tuple[int, Repaired]]:
        return at_clients(apply, solvers, due, key, extras=lambda c: (screens[c],), memo=memo)

    seconds = time_repeats(config, lambda: solve(None))
    changed, info = {}, {}
    for client, repaired in solve(memo):
        changed[client], info[client] = solvers.overwrite(client, repaired.rows), repaired.info
    if pooled:
        changed, info = {}, dict.fromkeys(honest, info[0])

    subspace = None
    if method.low_rank:
        numbers = cohort.features[:, : cohort.number_columns]
        subspace = rpca.fit_subspace(numbers, row_mask=~np.isnan(numbers).any(axis=1))
    return Repairs(changed, info, seconds, subspace)


def _shards(cohort: Cohort) -> Cohort:
    """Cuts the same rows into one even share for each device."""
    devices, rows = len(jax.devices()), len(cohort.labels)
    if rows < 2 * devices:
        raise InputError(f"--rpca_scope=pooled: {rows} rows are too few for {devices} devices.")
    sizes = np.diff(np.arange(devices + 1) * rows // devices).astype(np.int32)
    return dataclasses.replace(cohort, names=tuple(map(str, range(devices))), sizes=sizes)

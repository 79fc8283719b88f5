"""Clients repair their rows, each on its own or all in one pooled solve."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fedjax_guard import rpca
from fedjax_guard.defenses import Repair, Repaired, Screen
from fedjax_guard.federated.mesh import AXIS
from fedjax_guard.rows import Rows
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing import pooling
from fedjax_guard.workflow.preparing.cohort import Cohort, at_clients, overwrite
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
        return max(hosts.gather(time.perf_counter() - started))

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
    method = build_repair(config, classes)
    if method is None or (apply := method.apply) is None or not screens:
        return Repairs({}, {}, [], None)

    key = randomness.key(config.seed, "repair")
    due = [c for c in honest if not method.gated or screens[c].evidence.suspected]

    def together() -> Iterator[tuple[Rows, Repaired]]:
        return pooling.at_devices(apply, cohort, key, screens[0])

    def apart(memo: Memo | None = None) -> Iterator[tuple[int, Repaired]]:
        return at_clients(apply, cohort, due, key, extras=lambda c: (screens[c],), memo=memo)

    changed: dict[int, int] = {}
    info: dict[int, dict[str, Any]] = {}
    if config.rpca_scope == "pooled":
        seconds = time_repeats(config, together)
        for views, repaired in together():
            overwrite(views, repaired.rows)
            info = info or dict.fromkeys(honest, repaired.info)
    else:
        seconds = time_repeats(config, apart)
        for client, repaired in apart(memo):
            changed[client] = overwrite(cohort.rows(client), repaired.rows)
            info[client] = repaired.info
        changed, info = hosts.by_client(changed), hosts.by_client(info)
    subspace = pooling.fit_subspace(cohort) if method.low_rank else None
    return Repairs(changed, info, seconds, subspace)

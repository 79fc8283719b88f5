"""Makes the attacks that a settled config names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.tree_util import Partial

from fedjax_guard.attacks import Attack
from fedjax_guard.data.table import Table
from fedjax_guard.workflow import parts, traced
from fedjax_guard.workflow.config import Config

POISON_RATE = 0.05


def attacks(config: Config, table: Table) -> tuple[Partial, ...]:
    """Gives the maker of each attack, in the order of their roles."""
    if config.attack == "none":
        return ()
    makers = []
    for name in parts.names("attack", config):
        rate = own_rate(name) if config.poison_rate is None else config.poison_rate
        facts = aims(config, table) | {"poison_rate": rate}
        parts.require_type(parts.build("attack", config, name, **facts), Attack, "attack", name)
        makers.append(traced.unbuilt("attack", config, name, **facts))
    return tuple(makers)


def triggered(
    config: Config,
    table: Table,
    makers: Sequence[Partial],
    features: np.ndarray,
    labels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Puts the first trigger on the rows of the source classes, and labels them as the target."""
    trigger = next(filter(None, (make().trigger for make in makers)), None)
    if trigger is None:
        return None
    aim = aims(config, table)
    hidden = features[np.isin(labels, aim["sources"])]
    if not len(hidden):
        return None
    hidden[:, : len(table.names)] = trigger(hidden[:, : len(table.names)])
    return hidden, np.full(len(hidden), aim["target"], labels.dtype)


def aims(config: Config, table: Table) -> dict[str, Any]:
    """Gives the indices of the classes and columns that the settled options name, or None."""
    classes, target = table.labels.names, config.target_class
    return {
        "num_classes": len(classes),
        "sources": tuple(map(classes.index, config.source_classes)) or None,
        "target": None if target is None else classes.index(target),
        "columns": tuple(map(table.names.index, config.trigger_columns)) or None,
    }


def own_rate(name: str) -> float | None:
    """Gives the share that an attack poisons unless it is told, or None if it has no such share."""
    rate = parts.parameters("attack", name).get("poison_rate")
    if rate is None:
        return None
    return rate.default if name in parts.PARTS["attack"] else POISON_RATE

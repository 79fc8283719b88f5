"""Checks every config of a study against its data, before anything trains."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import optax

from fedjax_guard.attacks import Attack
from fedjax_guard.defenses import Aggregator, Repair
from fedjax_guard.errors import InputError
from fedjax_guard.models.adapter import is_flax
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import ClientOptions, Config, DataOptions
from fedjax_guard.workflow.dealing import deal
from fedjax_guard.workflow.loading import Loaded, load
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settle import fill, settle, settle_with

_NO_BEARING_ON_RESULTS = ("data", "out", "chunk")


class Plan(NamedTuple):
    """A run that is ready to start: its name, its settled config and its table."""

    name: str
    config: Config
    loaded: Loaded


def plan(configs: Mapping[str, Config], data: Any, progress: Progress) -> list[Plan]:
    """Reads each table once, and settles and checks each config against it."""
    if not configs:
        raise InputError("A study needs at least one config.")
    plans, tables, dealt = [], {}, set()
    for name, config in [(name, settle(config)) for name, config in configs.items()]:
        key = config.values(DataOptions)
        if key not in tables:
            tables[key] = load(config, data, progress)
            _describe(tables[key], progress)
        loaded = tables[key]
        config = settle_with(fill(config, **loaded.settled), loaded.table)
        if (key := config.values(DataOptions, ClientOptions)) not in dealt:
            deal(config, loaded.table)
            dealt.add(key)
        _check_parts(config, len(loaded.table.labels.names))
        plans.append(Plan(name, config, loaded))

    adapted = [
        f"--{option}={as_text(value)}"
        for option, value in vars(plans[0].config).items()
        if value is not None
        and all(getattr(given, option) is None for given in configs.values())
        and all(getattr(each.config, option) == value for each in plans)
    ]
    if adapted:
        progress.note(f"Unset options became {' '.join(adapted)}")
    if any(each.config.split == "time" and not each.config.time_column for each in plans):
        progress.note("With no --time_column, --split=time takes the rows to be in time order.")
    return plans


def fingerprint(plans: list[Plan]) -> str:
    """Hashes what decides the results: options, data, and the source of a user's own parts."""
    digest = hashlib.sha256()
    for name, config, loaded in plans:
        options = sorted(o for o in vars(config).items() if o[0] not in _NO_BEARING_ON_RESULTS)
        digest.update(
            repr((name, options, loaded.source["sha256"], parts.user_code(config))).encode()
        )
    return digest.hexdigest()


def _check_parts(config: Config, classes: int) -> None:
    """Builds each part once, so that a user's own fails here and not halfway through a study."""
    for kind, expected in (("attack", Attack), ("repair", Repair), ("aggregator", Aggregator)):
        if parts.find(kind, getattr(config, kind)):
            part = parts.build(kind, config, axis_name=None)
            _require(
                isinstance(part, expected),
                config,
                kind,
                f"return a {expected.__module__}.{expected.__name__}",
            )
    model = parts.build("model", config, num_classes=classes)
    _require(is_flax(model), config, "model", "be a Flax module's class, or return a module")
    for kind in ("optimizer", "server_optimizer"):
        try:
            optimizer = parts.find(kind, getattr(config, kind))(1.0)
        except TypeError:
            optimizer = None
        _require(
            isinstance(optimizer, optax.GradientTransformation),
            config,
            kind,
            "map a learning rate to an Optax optimiser",
        )


def _require(holds: bool, config: Config, kind: str, duty: str) -> None:
    if not holds:
        raise InputError(f"--{kind}={getattr(config, kind)}: must {duty}.")


def _describe(loaded: Loaded, progress: Progress) -> None:
    table = loaded.table
    for note in table.notes:
        progress.note(note)
    progress.note(
        f"Using {len(table):,} rows of {table.source}: {len(table.names):,} number columns, "
        f"{len(table.text):,} text columns, {len(table.labels.names):,} classes."
    )

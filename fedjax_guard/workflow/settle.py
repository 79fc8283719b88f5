"""Settles how options combine: an unset one adapts, and two that conflict are refused."""

from typing import Any

from fedjax_guard.data.table import Table, find_name
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config

_BENIGN_NAMES = ("benign", "normal", "benigntraffic")


def fill(config: Config, **values: Any) -> Config:
    """Gives values to those of the options that are unset."""
    return config.replace(**{n: v for n, v in values.items() if getattr(config, n) is None})


def settle(config: Config) -> Config:
    """Settles what does not depend on the data."""
    if config.attack is None and config.attackers:
        raise InputError(f"--attackers={config.attackers}: name an attack too, with --attack.")
    if config.defenses == "none" and config.repair not in (None, "none"):
        raise InputError(f"--repair={config.repair} is a defence, but --defenses=none. Drop one.")
    if config.defenses == "none" and config.scaler_guard:
        raise InputError("--scaler_guard is a defence, but --defenses=none. Drop one.")
    if config.test_groups and config.split not in (None, "group"):
        raise InputError(f"--test_groups needs --split=group, not --split={config.split}.")
    if config.rpca_scope == "pooled" and config.threat == "malicious":
        raise InputError("--rpca_scope=pooled needs every client's help, but --threat=malicious.")
    attacked, heavy = config.attack not in (None, "none"), config.model == "inception_transformer"
    config = fill(
        config,
        attack="none",
        attackers=0.5 if attacked else 0.0,
        repair="auto" if config.defenses == "on" else "none",
        local_epochs=1 if heavy else 3,
        batch_size=32 if heavy else 64,
        scaler_guard=config.defenses == "on",
        split="group" if config.test_groups else "time" if config.time_column else "random",
        partition="iid" if config.client_column is None else "column",
    )
    for kind in parts.OPEN_TO_USERS:
        parts.find(kind, getattr(config, kind))
    if config.rpca_scope == "pooled" and "axis_name" not in parts.options_for(
        "repair", config, axis_name=None
    ):
        raise InputError(f"--rpca_scope=pooled: --repair={config.repair} has no pooled form.")
    return config if config.partition == "column" else fill(config, clients=10)


def settle_with(config: Config, table: Table) -> Config:
    """Settles the rest, once the table is read."""
    classes = table.labels.names
    if len(classes) < 2:
        raise InputError(f"{table.source} has only one class left, {classes[0]!r}.")
    if not table.names and config.attack != "none":
        raise InputError(f"--attack={config.attack}: {table.source} has no number columns.")
    benign = _benign(config.benign, classes)
    holdout = config.holdout and find_name("holdout", config.holdout, classes)
    if holdout is not None and holdout == benign:
        raise InputError(f"--holdout={holdout}: that is the benign class. Hold out an attack.")
    return config.replace(benign=benign, holdout=holdout)


def _benign(named: str | None, classes: tuple[str, ...]) -> str | None:
    if named is not None:
        return find_name("benign", named, classes)
    if classes == ("0", "1"):
        return "0"
    return next((name for name in classes if name.casefold() in _BENIGN_NAMES), None)

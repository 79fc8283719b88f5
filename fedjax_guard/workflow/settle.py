"""Settles how options combine: an unset one adapts, and two that conflict are refused."""

from typing import Any

from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError, suggest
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
    attacked = config.attack not in (None, "none")
    config = fill(
        config,
        attack="none",
        attackers=0.5 if attacked else 0.0,
        repair="auto" if config.defenses == "on" else "none",
        partition="iid" if config.client_column is None else "column",
    )
    for kind in parts.OPEN_TO_USERS:
        parts.find(kind, getattr(config, kind))
    return config if config.partition == "column" else fill(config, clients=10)


def settle_with(config: Config, table: Table) -> Config:
    """Settles the rest, once the table is read."""
    classes = table.labels.names
    if len(classes) < 2:
        raise InputError(f"{table.source} has only one class left, {classes[0]!r}.")
    if not table.names and config.attack != "none":
        raise InputError(f"--attack={config.attack}: {table.source} has no number columns.")
    return config.replace(benign=_benign(config.benign, classes))


def find_class(flag: str, name: str, classes: tuple[str, ...]) -> str:
    """Finds a class whatever its letter case."""
    for candidate in classes:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise InputError(f"--{flag}={name}: no such class. {suggest(name, classes)}")


def _benign(named: str | None, classes: tuple[str, ...]) -> str | None:
    if named is not None:
        return find_class("benign", named, classes)
    if classes == ("0", "1"):
        return "0"
    return next((name for name in classes if name.casefold() in _BENIGN_NAMES), None)

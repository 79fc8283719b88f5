"""The names that flags give to parts, and how a named part is built.

Parts are listed by address and imported when used, so a user's `module:name` is as good as ours,
and `--help` need not wait for JAX.
"""

import contextlib
import functools
import importlib
import inspect
import operator
from typing import Any

from fedjax_guard.errors import InputError

_OPTIMIZERS: dict[str, str | None] = {
    name: f"optax:{name}" for name in ("adam", "adamw", "sgd", "rmsprop", "adagrad", "yogi")
}

PARTS: dict[str, dict[str, str | None]] = {
    "dataset": {"none": None, "nbaiot": "fedjax_guard.data.recipes:nbaiot"},
    "partition": {
        "iid": "fedjax_guard.data.partitions:iid",
        "column": "fedjax_guard.data.partitions:by_column",
    },
    "split": {
        "random": "fedjax_guard.data.splits:stratified",
        "time": "fedjax_guard.data.splits:by_time",
        "group": "fedjax_guard.data.splits:by_group",
    },
    "scaler": {
        name: f"fedjax_guard.data.scaling:{name}" for name in ("quantile", "zscore", "minmax")
    },
    "attack": {"none": None, "sparse_noise": "fedjax_guard.attacks:sparse_noise"},
    "repair": {
        "auto": "fedjax_guard.defenses.repairs:cells",
        "none": None,
        "cells": "fedjax_guard.defenses.repairs:cells",
        "ialm": "fedjax_guard.defenses.repairs:ialm",
        "momentum_ialm": "fedjax_guard.defenses.repairs:momentum_ialm",
    },
    "aggregator": {"mean": "fedjax_guard.defenses:weighted_mean"},
    "model": {
        "mlp": "fedjax_guard.models:MLP",
        "inception_transformer": "fedjax_guard.models:InceptionTransformer",
    },
    "optimizer": _OPTIMIZERS,
    "server_optimizer": _OPTIMIZERS,
}

OPEN_TO_USERS = ("attack", "repair", "aggregator", "model", "optimizer", "server_optimizer")


def find(kind: str, name: str) -> Any:
    """Imports the function or class behind a part's name. The name `none` gives None."""
    address = PARTS[kind].get(name, name)
    if address is None:
        return None
    module, _, attribute = address.partition(":")
    try:
        found = operator.attrgetter(attribute)(importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise InputError(f"--{kind}={name}: {error}.") from error
    if not callable(found):
        raise InputError(f"--{kind}={name}: expected a function or a class that makes the part.")
    return found


def user_code(config: Any) -> list[str]:
    """Gives the source of the modules behind a config's `module:name` parts, where there is any."""
    sources = []
    for kind in OPEN_TO_USERS:
        if (name := getattr(config, kind)) not in PARTS[kind]:
            maker = find(kind, name)
            for holder in (inspect.getmodule(maker), maker):  # a notebook has only the latter
                with contextlib.suppress(OSError, TypeError):
                    sources.append(inspect.getsource(holder))  # type: ignore[arg-type]
    return sources


def options_for(kind: str, config: Any, **facts: Any) -> dict[str, Any]:
    """Picks the config's options, and the `facts`, that a part's parameters are named after."""
    maker = find(kind, getattr(config, kind))
    wanted = inspect.signature(maker).parameters if maker else {}
    return {name: value for name, value in (vars(config) | facts).items() if name in wanted}


def build(kind: str, config: Any, **facts: Any) -> Any:
    """Makes the part that the config names. Equal options give the same object, compiled once."""
    options = options_for(kind, config, **facts)
    name = getattr(config, kind)
    maker = find(kind, name)
    if maker is None:
        return None
    try:
        inspect.signature(maker).bind(**options)
    except TypeError as error:
        raise InputError(
            f"--{kind}={name}: {error}. Name it after a flag, or give it a default."
        ) from error
    return _make(maker, tuple(options.items()))


def call(kind: str, config: Any, *arguments: Any, **facts: Any) -> Any:
    """Runs a part that is a plain function, on `arguments` and the options that it names."""
    return find(kind, getattr(config, kind))(*arguments, **options_for(kind, config, **facts))


@functools.lru_cache(maxsize=64)
def _make(maker: Any, options: tuple[tuple[str, Any], ...]) -> Any:
    return maker(**dict(options))

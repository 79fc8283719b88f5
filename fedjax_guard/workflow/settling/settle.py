"""Settles how options combine: an unset one adapts, and two that conflict are refused."""

from typing import Any

from fedjax_guard.data.table import Table, find_name
from fedjax_guard.defenses.labels.jury import FEWEST_CLIENTS
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import ROUNDS, SYNTHETIC, Config, fill
from fedjax_guard.workflow.private.settling import check_guarantee, with_privacy
from fedjax_guard.workflow.settling.attack import settle_attack
from fedjax_guard.workflow.settling.learners import settle_model, step_defaults
from fedjax_guard.workflow.settling.participation import settle_participation
from fedjax_guard.workflow.settling.server import (
    SCAFFOLDS,
    WITH_MOMENTUM,
    settle_backdoor_guard,
    settle_server,
)
from fedjax_guard.workflow.settling.splitting import settle_split

_BENIGN_NAMES = ("benign", "normal", "benigntraffic")
_ROWS_A_CLIENT = 5
_PRESETS: dict[str, dict[str, Any]] = {
    "fedprox": {"proximal": 0.001},
    "scaffold": {"optimizer": "sgd", "learning_rate": 0.1},
    "scaffold_momentum": {
        "optimizer": "sgd",
        "learning_rate": 0.1,
        "batch_size": 32,
        "server_optimizer": "fedavgm",
        "server_momentum": 0.75,
    },
    **{name: {"server_optimizer": name} for name in WITH_MOMENTUM},
}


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
    config = with_privacy(_with_rows_for_all(config))
    config = fill(
        _with_preset(settle_model(_with_files(fill(config, rounds=ROUNDS)))),
        attack="none",
        **({} if config.privacy == "record" else step_defaults(config.model)),
        repair="auto" if config.defenses == "on" else "none",
        scaler_guard=config.defenses == "on",
        split="group" if config.test_groups else "time" if config.time_column else "random",
        partition="column" if config.client_column else "dirichlet" if config.alpha else "iid",
    )
    if "alpha" in parts.parameters("partition", str(config.partition)):
        config = fill(config, alpha=0.5)
    config = _with_cross_check(settle_participation(settle_split(settle_server(config))))
    check_guarantee(config)
    for kind in parts.OPEN_TO_USERS:
        for name in parts.names(kind, config):
            parts.find(kind, name)
    can_pool = "axis_name" in parts.parameters("repair", str(config.repair))
    if config.rpca_scope == "pooled" and not can_pool:
        raise InputError(f"--rpca_scope=pooled: --repair={config.repair} has no pooled form.")
    return config if config.partition in ("column", "file") else fill(config, clients=10)


def settle_with(config: Config, table: Table) -> Config:
    """Settles the rest, once the table is read."""
    classes = table.labels.names
    if len(classes) < 2:
        raise InputError(f"{table.source} has only one class left, {classes[0]!r}.")
    benign = find_benign(config.benign, classes)
    holdout = config.holdout and find_name("holdout", config.holdout, classes)
    if holdout is not None and holdout == benign:
        raise InputError(f"--holdout={holdout}: that is the benign class. Hold out an attack.")
    config = settle_backdoor_guard(config.replace(benign=benign, holdout=holdout))
    return settle_attack(config, table)


def _with_files(config: Config) -> Config:
    if config.test_data:
        if config.test_groups or config.split not in (None, "random"):
            raise InputError("--test_data holds the test rows, so no --split applies. Drop one.")
        config = config.replace(split="random")
    if config.partition_file:
        config = fill(config, partition="file")
    if (config.partition == "file") != bool(config.partition_file):
        raise InputError("--partition_file needs --partition=file, and the other way round.")
    return config


def _with_rows_for_all(config: Config) -> Config:
    """Grows the synthetic traffic if its usual size has less than a row for each client."""
    usual = config.data == SYNTHETIC and config.synthetic_rows == Config.synthetic_rows
    clients, training_rows = config.clients or 0, config.synthetic_rows * (1 - config.test_share)
    if usual and clients > training_rows:
        return config.replace(synthetic_rows=max(config.synthetic_rows, _ROWS_A_CLIENT * clients))
    return config


def _with_preset(config: Config) -> Config:
    preset = _PRESETS.get(str(config.algorithm), {})
    for option in {"optimizer", "server_optimizer"} & preset.keys():
        if (named := getattr(config, option)) not in (None, preset[option]):
            raise InputError(
                f"--algorithm={config.algorithm} needs --{option}={preset[option]}, not {named}."
            )
    if config.algorithm in SCAFFOLDS and config.proximal:
        raise InputError(
            f"--proximal does not combine with --algorithm={config.algorithm}. Drop one."
        )
    return fill(config, **preset)


def _with_cross_check(config: Config) -> Config:
    if config.cross_check == "elm" and config.defenses == "none":
        raise InputError("--cross_check=elm is a defence, but --defenses=none. Drop one.")
    if config.cross_check == "elm" and config.algorithm == "local":
        raise InputError("--cross_check=elm needs the other clients, but --algorithm=local.")
    few = config.clients is not None and config.clients < FEWEST_CLIENTS
    if config.cross_check == "elm" and few:
        raise InputError(
            f"--cross_check=elm needs {FEWEST_CLIENTS} clients, but --clients={config.clients}."
        )
    wanted = config.repair in ("auto", "labels") and config.algorithm != "local" and not few
    return fill(config, cross_check="elm" if wanted else "none")


def find_benign(named: str | None, classes: tuple[str, ...]) -> str | None:
    """Finds the harmless class: the one named, or else by the usual names."""
    if named is not None:
        return find_name("benign", named, classes)
    if classes == ("0", "1"):
        return "0"
    return next((name for name in classes if name.casefold() in _BENIGN_NAMES), None)

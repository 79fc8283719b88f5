"""Settles the server's options: its rule, its guard against backdoors, and its optimiser."""

from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.options import as_text

BASELINES = ("pooled", "local")
SCAFFOLDS = ("scaffold", "scaffold_momentum")
WITH_MOMENTUM = ("fedavgm", "fedadam", "fedyogi")
_OFF = {
    "aggregator": "mean",
    "pre_aggregators": (),
    "backdoor_guard": "none",
    "participation": 1,
    "drop_rate": 0,
    "server_optimizer": "sgd",
}


def settle_server(config: Config) -> Config:
    """Settles what does not depend on the data."""
    guards = in_use(config, "pre_aggregators", "backdoor_guard")
    if config.aggregator in parts.PARTS["aggregator"]:  # a user's own need not be a defence
        guards += in_use(config, "aggregator")
    if guards and config.defenses == "none":
        raise InputError(f"{guards[0]} is a defence, but --defenses=none. Drop one.")
    unmet = in_use(config, *(_OFF.keys() - {"backdoor_guard"}))
    if unmet and config.algorithm in BASELINES:
        raise InputError(f"--algorithm={config.algorithm} has no rounds of updates for {unmet[0]}.")
    defended = config.defenses == "on" and config.algorithm not in BASELINES
    return _with_optimizer(fill(config, aggregator="guarded" if defended else "mean"))


def settle_backdoor_guard(config: Config) -> Config:
    """Settles the second look, once the benign class is known."""
    if config.backdoor_guard == "cells" and config.benign is None:
        raise InputError("--backdoor_guard=cells: name the harmless class with --benign.")
    wanted = config.aggregator == "guarded" and config.benign is not None
    return fill(config, backdoor_guard="cells" if wanted else "none")


def in_use(config: Config, *options: str) -> list[str]:
    """Writes as flags those of the server's options that are set and not turned off."""
    values = {option: getattr(config, option) for option in sorted(options)}
    return [
        f"--{o}={as_text(value)}" for o, value in values.items() if value not in (None, _OFF[o])
    ]


def _with_optimizer(config: Config) -> Config:
    if config.algorithm == "fedavg" and config.server_optimizer in WITH_MOMENTUM:
        name = config.server_optimizer
        raise InputError(f"--server_optimizer={name} makes it --algorithm={name}, not fedavg.")
    # The guarded rule shortens the step, the more so under attack. Momentum makes up for that.
    by_default = config.aggregator == "guarded" and config.algorithm is None
    if by_default or (config.server_momentum and config.algorithm not in ("fedavg", *BASELINES)):
        config = fill(config, server_optimizer="fedavgm")
    if config.server_optimizer in WITH_MOMENTUM:
        rate = 1.0 if config.server_optimizer == "fedavgm" else 0.02
        name = config.server_optimizer
        return fill(config, algorithm=name, server_learning_rate=rate, server_momentum=0.7)
    if config.server_momentum:
        raise InputError("--server_momentum needs --algorithm=fedavgm, fedadam or fedyogi.")
    return fill(config, algorithm="fedavg", server_optimizer="sgd", server_learning_rate=1.0)

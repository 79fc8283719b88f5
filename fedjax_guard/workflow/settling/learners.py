"""Settles the options of the ELM, of the searches, and of a scikit-learn classifier."""

from collections.abc import Iterable
from typing import Any

from fedjax_guard.data.table import Table
from fedjax_guard.elm.statistics import packed_size
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import adversary, parts
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.settling.server import in_use

_WIDEST = 16_384
_MOST_FORGED = 2**27  # numbers in all clients' uploads, which an attacker sees at once
ELM_SETTINGS = ("ridge", "weight_scale", "activation")
_OF_GRADIENT_STEPS = (
    *("proximal", "optimizer", "learning_rate", "local_epochs", "batch_size"),
    *("schedule", "dropout", "server_learning_rate"),
)


def settle_model(config: Config) -> Config:
    """Settles what does not depend on the data."""
    for kind, size in (
        ("select_features", "selection_population"),
        ("tune_elm", "tuning_population"),
    ):
        try:
            if make := parts.find(kind, getattr(config, kind)):
                make(getattr(config, size))
        except ValueError as error:
            raise InputError(f"--{size}, for --{kind}={getattr(config, kind)}: {error}") from error
    if unread := _unread(config):
        flag = f"--{unread[0]}={as_text(getattr(config, unread[0]))}"
        raise InputError(f"{flag} does not apply to --model={config.model}. Drop one.")
    if config.model != "elm":
        if config.tune_elm != "none":
            raise InputError(f"--tune_elm={config.tune_elm} needs --model=elm.")
        return fill(config, hidden=(128, 64, 32))

    config = fill(config, hidden=(2048,), algorithm="fedavg")
    if not config.hidden or len(config.hidden) > 1 or config.hidden[0] > _WIDEST:
        raise InputError(
            f"--hidden={as_text(config.hidden)}: an ELM has one layer, at most {_WIDEST:,} wide."
        )
    for option in ELM_SETTINGS:
        if config.tune_elm != "none" and getattr(config, option) is not None:
            raise InputError(f"--tune_elm={config.tune_elm} chooses --{option}. Drop one.")
    unmet = in_use(config, "pre_aggregators", "participation", "drop_rate", "server_optimizer")
    if config.algorithm not in ("fedavg", "pooled"):
        unmet.append(f"--algorithm={config.algorithm}")
    if config.aggregator not in (None, *parts.PARTS["aggregator"]):
        unmet.append(f"--aggregator={config.aggregator}")
    if config.score_clients:
        unmet.append("--score_clients")
    if unmet:
        raise InputError(
            f"--model=elm sums all clients' statistics once: {unmet[0]} does not apply."
        )
    return config.replace(rounds=1)


def among_models(config: Config, models: Iterable[str]) -> Config:
    """Resets the options that are meant for another of the models that a study compares."""
    unread = set(_unread(config))
    meant = unread - unread.intersection(*(_unread(config.replace(model=m)) for m in models))
    return config.replace(**{option: getattr(Config, option) for option in meant})


def step_defaults(model: str) -> dict[str, Any]:
    """Gives what the unset options of a client's gradient steps become."""
    heavy = model in ("inception_transformer", "inception_time")
    return {
        "optimizer": "adam",
        "learning_rate": 5e-3,
        "local_epochs": 1 if heavy else 3,
        "batch_size": 32 if heavy else 64,
    }


def _unread(config: Config) -> list[str]:
    """Names the options that are set, and that neither the model nor a user's part would read.

    What an unset option becomes is not counted, since a report's command spells that out.
    """
    usual = step_defaults("elm") | {"proximal": 0, "server_learning_rate": 1}
    taken = {
        option
        for kind in ("model", "attack", "repair", "aggregator")
        for name in parts.names(kind, config)
        for option in parts.parameters(kind, name)
    }
    return [
        option
        for option in (_OF_GRADIENT_STEPS if config.model == "elm" else ELM_SETTINGS)
        if option not in taken
        and getattr(config, option) not in (None, usual.get(option, getattr(Config, option)))
    ]


def is_estimator(model: Any) -> bool:
    """Tells a classifier in scikit-learn's manner."""
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return scores and hasattr(model, "fit") and hasattr(model, "get_params")


def fits_at_once(config: Config, num_classes: int) -> bool:
    """Tells whether the model is trained without rounds."""
    return config.model == "elm" or is_estimator(
        parts.build("model", config, num_classes=num_classes)
    )


def settle_at_once(config: Config, table: Table, clients: int) -> Config:
    """Checks a model that is trained without rounds against the data."""
    num_classes = len(table.labels.names)
    if not fits_at_once(config, num_classes):
        return config
    if config.attack_start > 1:
        raise InputError(
            f"--attack_start={config.attack_start}: --model={config.model} has one round."
        )
    if config.model != "elm":
        if config.algorithm != "pooled" or config.backdoor_guard != "none":
            raise InputError(
                f"--model={config.model} is a scikit-learn classifier, so it needs "
                "--algorithm=pooled, and no --backdoor_guard."
            )
        return config.replace(rounds=1)
    forging = any(make().poison_updates for make in adversary.attacks(config, table))
    if forging and clients * packed_size(max(config.hidden or ()), num_classes) > _MOST_FORGED:
        raise InputError(
            f"--attack={config.attack} holds all {clients:,} clients' statistics at once, which is "
            "too much at this width. Lower --hidden or --clients."
        )
    return config

"""Tells when two configs make the same run, so that a sweep trains it once."""

import dataclasses
from collections.abc import Hashable

from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import AttackOptions, Config

_OF_THE_ATTACK = frozenset(field.name for field in dataclasses.fields(AttackOptions))
_OF_THE_ELM = {"hidden", "ridge", "weight_scale", "activation", "tolerated"}
# Options that only parts read. One that is missing here costs a second training, and no more.
_OF_PARTS = frozenset(
    {"alpha", "shards_per_client", "poison_rate", "noise_scale", "beta", "rpca_tol"}
    | {"hidden", "frequencies", "embedding", "filters", "heads", "head_size"}
    | {"neighbors", "agreement"}
    | _OF_THE_ELM
    | {"attack_scale", "flip_to", "trigger_value", "tolerated", "bucket_size", "clip_norm"}
)


def idle_options(config: Config) -> frozenset[str]:
    """Names the options that have no effect on a settled config's run."""
    if _is_attacked(config):
        return _OF_PARTS - _asked_for(config)
    reason = "attack" if config.attack == "none" else "attackers"
    return (_OF_PARTS | _OF_THE_ATTACK) - _asked_for(config.replace(attack="none")) - {reason}


def identity(config: Config) -> Hashable:
    """Gives a key that is equal for settled configs that make the same run."""
    if not _is_attacked(config):
        config = config.replace(attack="none")
    idle = idle_options(config)
    return tuple(option for option in vars(config).items() if option[0] not in idle)


def _is_attacked(config: Config) -> bool:
    """Also counts an aimed attack by nobody, since its trigger is tried on the clean model."""
    if config.attack == "none":
        return False
    aimed = config.source_classes or {"sources", "target"} & _asked_for(config)
    return config.attackers != 0 or bool(aimed)


def _asked_for(config: Config) -> set[str]:
    named = [(kind, name) for kind in parts.PARTS for name in parts.names(kind, config)]
    asked = {option for kind, name in named for option in parts.parameters(kind, name)}
    return asked | (_OF_THE_ELM if config.model == "elm" else set())

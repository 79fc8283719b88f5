"""Settles how many attackers the server's rule allows for, once the clients are counted."""

import math

from fedjax_guard.defenses import Aggregator, robust
from fedjax_guard.errors import InputError
from fedjax_guard.federated.selection import cohort_size
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config, fill

TOLERATED = 0.25
_MOST_CROWDING = 2
_ROOT_ROWS = 100


def whole_clients(share: float, clients: float) -> int:
    """Rounds a share of the clients down, though not for the error in a float such as 0.35."""
    return math.floor(round(share * clients, 6))


def settle_rule(config: Config, clients: int) -> Config:
    """Settles `tolerated` and the root rows, and refuses a rule that has too few clients."""
    # The ELM bounds its clients' statistics itself, whichever robust rule is named.
    named = config.replace(aggregator="guarded") if _bounds_itself(config) else config
    rule = _build(fill(named, tolerated=TOLERATED).replace(clients=clients))
    config = config.replace(root_rows=(config.root_rows or _ROOT_ROWS) if rule.rooted else None)

    cohort = cohort_size(config.participation or 1, clients)
    # By chance, or by lying for the score, a round can hold more than its share of the attackers.
    usual = TOLERATED * min(clients / cohort, _MOST_CROWDING)
    most = rule.withstands(cohort) if rule.withstands else (cohort - 1) // 2
    flags = " ".join(f"--{kind}={name}" for kind, name in _steps(named))
    tolerant = any("tolerated" in parts.parameters(*step) for step in _steps(named))
    wanted = whole_clients(usual if config.tolerated is None else config.tolerated, cohort)
    idle = most == 0 or (tolerant and config.tolerated is None and wanted == 0)
    if idle and rule.withstands and named.aggregator != "guarded":
        raise InputError(
            f"{flags} allows for no attacker among {cohort} clients a round. "
            "Use more clients, or the default rule."
        )
    if tolerant and config.tolerated is not None and wanted > most:
        raise InputError(
            f"--tolerated={config.tolerated}: {flags} withstands at most {most} of {cohort} "
            f"clients a round, a share of {most / cohort:.3g}."
        )
    return (
        fill(config, tolerated=usual if wanted <= most else most / cohort) if tolerant else config
    )


def caveat(config: Config, clients: int) -> str | None:
    """Says so if a settled rule allows for no attacker in a usual round."""
    reporting = cohort_size(config.participation or 1, clients) * (1 - config.drop_rate)
    if (
        config.tolerated is None
        or config.model == "elm"
        or whole_clients(config.tolerated, reporting)
    ):
        return None
    return (
        f"With {reporting:.3g} updates a round, --aggregator={config.aggregator} allows for no "
        "attacker: it stops only updates that are not finite."
    )


def _bounds_itself(config: Config) -> bool:
    return config.model == "elm" and config.aggregator != "mean"


def _steps(config: Config) -> list[tuple[str, str]]:
    kinds = "pre_aggregators", "aggregator"
    return [(kind, name) for kind in kinds for name in parts.names(kind, config)]


def _build(config: Config) -> Aggregator:
    *steps, rule = (parts.build(kind, config, name) for kind, name in _steps(config))
    for name, step in zip(config.pre_aggregators, steps, strict=True):
        parts.require(callable(step), "pre_aggregators", name, "return a function of the updates")
    parts.require_type(rule, Aggregator, "aggregator", config.aggregator)
    return robust.chain(*steps, rule)

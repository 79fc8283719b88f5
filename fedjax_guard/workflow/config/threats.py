"""What is done to clients, and what they do about it."""

import dataclasses

from fedjax_guard.workflow.options import (
    BETWEEN,
    NOT_ALL,
    NOT_NEGATIVE,
    NUMBER,
    POSITIVE,
    SHARE,
    SOME,
    SWITCH,
    TEXT,
    many,
    mixture,
    one_of,
    option,
    part,
    whole,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackOptions:
    """Attack."""

    attack: str | None = option(
        None, mixture(part("attack")), "What is done to clients, in turn if several. Unset: none."
    )
    attackers: float | None = option(
        None, SHARE, "The share of clients attacked. Unset: 0.2 if they forge updates, else 0.5."
    )
    poison_rate: float | None = option(
        None,
        SHARE,
        "The share of their cells or rows that is poisoned. Unset: 0.05 for sparse_noise, 0.25 for "
        "label_flip, 1 for targeted_flip, 0.5 for a backdoor.",
    )
    attack_scale: float | None = option(
        None, NOT_NEGATIVE, "The strength of an attack on updates. Unset: its own, or searched for."
    )
    attack_start: int = option(1, whole(1, 10**6), "The first round that is attacked.")
    attack_stop: int | None = option(None, whole(1, 10**6), "The last. Unset: the last of all.")
    noise_scale: float = option(5.0, POSITIVE, "The standard deviation of sparse noise.")
    noise_units: str = option(
        "scaled", one_of("scaled", "raw"), "Whether data is poisoned after scaling, or before."
    )
    flip_to: str = option("random", one_of("random", "next"), "The class that label_flip gives.")
    source_classes: tuple[str, ...] = option(
        (), many(TEXT), "What targeted_flip and the backdoors hide. Unset: all but the target."
    )
    target_class: str | None = option(None, TEXT, "What those pass for. Unset: the benign class.")
    trigger_columns: tuple[str, ...] = option(
        (), many(TEXT), "The columns that a backdoor's trigger sets. Unset: four, by the seed."
    )
    trigger_value: float = option(3.0, NUMBER, "What it sets them to, in scaled units.")
    threat: str | None = option(
        None,
        one_of("tampered", "malicious"),
        "A malicious client runs no defence. Unset: malicious if it forges updates, else tampered.",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class DefenseOptions:
    """Defences."""

    defenses: str = option(
        "on", one_of("on", "none"), "none turns every guard off, for a baseline."
    )
    repair: str | None = option(
        None,
        part("repair"),
        "What clients do to their rows. Unset: auto, or none with no defences.",
    )
    scaler_guard: bool | None = option(
        None, SWITCH, "Hold each client's summary within the others'. Unset: as --defenses."
    )
    cross_check: str | None = option(
        None,
        one_of("elm", "none"),
        "Check each client's labels against the others'. Unset: elm with --repair=auto or labels.",
    )
    neighbors: int = option(10, whole(1, 1000), "The neighbours that vote in kssd.")
    agreement: float = option(0.6, SOME, "The share of them that must agree on another label.")
    beta: float = option(0.5, NOT_ALL, "The momentum of momentum_ialm.")
    rpca_tol: float = option(1e-4, BETWEEN, "The residual at which ialm and momentum_ialm stop.")
    rpca_scope: str = option(
        "client", one_of("client", "pooled"), "Whether those two solve each client's rows, or all."
    )
    time_repair: int = option(0, whole(0, 1000), "Also time this many warm repeats of the repair.")

"""Settles the attack's options."""

import math

from fedjax_guard.data.table import Table, find_column, find_name
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.adversary import POISON_RATE, attacks, own_rate
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.settling.server import BASELINES
from fedjax_guard.workflow.settling.tolerance import whole_clients

MINORITY = 0.2
_TRIGGER_COLUMNS = 4


def settle_attack(config: Config, table: Table) -> Config:
    """Settles who is attacked, how, and what a targeted attack aims at."""
    if config.attack == "none":
        return fill(config, attackers=0.0, poison_rate=POISON_RATE, threat="tampered")
    if config.attack_start > min(config.rounds, config.attack_stop or config.rounds):
        raise InputError(
            f"--attack_start={config.attack_start}: comes after --attack_stop or the last round."
        )
    names = parts.names("attack", config)
    wanted = {
        parameter.name
        for name in names
        for parameter in parts.parameters("attack", name).values()
        if parameter.default is parameter.empty
    }
    if ("sparse_noise" in names or "columns" in wanted) and not table.names:
        raise InputError(f"--attack={config.attack}: {table.source} has no number columns.")
    if wanted & {"sources", "target"} or config.source_classes or config.target_class:
        config = _settle_classes(config, table.labels.names)
    if "columns" in wanted or config.trigger_columns:
        config = _settle_trigger(config, table)
    made = [make() for make in attacks(config, table)]
    if any(attack.trigger for attack in made):
        config = _settle_classes(config, table.labels.names)

    forging = [name for name, attack in zip(names, made, strict=True) if attack.poison_updates]
    if forging and config.threat == "tampered":
        raise InputError(f"--threat=tampered: only a malicious client runs --attack={forging[0]}.")
    if forging and config.algorithm in BASELINES:
        raise InputError(
            f"--algorithm={config.algorithm} has no updates for --attack={forging[0]}."
        )
    if config.rpca_scope == "pooled" and (forging or config.threat == "malicious"):
        raise InputError("--rpca_scope=pooled needs every client's help, but --threat=malicious.")
    # In a mixture, an option stays unset where each attack has a default of its own.
    rates = {own_rate(name) for name in names} - {None} or {POISON_RATE}
    lying = forging or (config.threat == "malicious" and {"label_flip", "targeted_flip"} & {*names})
    return fill(
        config,
        attackers=MINORITY if lying else 0.5,
        poison_rate=rates.pop() if len(rates) == 1 else None,
        threat="tampered" if not forging else "malicious" if len(forging) == len(names) else None,
    )


def settle_attackers(config: Config, table: Table, clients: int) -> Config:
    """Rounds a share of forgers down, but not to none: an update cannot be forged in part."""
    makers = attacks(config, table)
    if not config.attackers or not makers:
        return config
    count = math.ceil(round(config.attackers * clients, 6))
    if any(make().poison_updates for make in makers):
        count = max(1, whole_clients(config.attackers, clients))
        config = config.replace(attackers=count / clients)
    if count < len(makers):
        raise InputError(
            f"--attack={config.attack}: {len(makers)} attacks need as many clients, but "
            f"--attackers gives {count} of {clients:,}."
        )
    return config


def _settle_classes(config: Config, classes: tuple[str, ...]) -> Config:
    if not (named := config.target_class or config.benign):
        raise InputError(f"--attack={config.attack}: name a class with --target_class or --benign.")
    target = find_name("target_class", named, classes)
    sources = [find_name("source_classes", name, classes) for name in config.source_classes]
    if target in sources:
        raise InputError(f"--source_classes: {target} is the target class too.")
    others = [name for name in classes if name != target]
    return config.replace(target_class=target, source_classes=sources or others)


def _settle_trigger(config: Config, table: Table) -> Config:
    source = f"the number columns of {table.source}"
    named = [find_column("trigger_columns", c, table.names, source) for c in config.trigger_columns]
    count = min(_TRIGGER_COLUMNS, -(-len(table.names) // 3))
    drawn = randomness.generator(config.seed, "trigger").permutation(len(table.names))[:count]
    return config.replace(trigger_columns=named or [table.names[i] for i in sorted(drawn)])

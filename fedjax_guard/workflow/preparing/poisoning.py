"""Plays the adversary before the rounds. Nothing here is shown to a defence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray

from fedjax_guard.rows import Rows
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort, at_clients, overwrite


class Victim(NamedTuple):
    """An attacked client.

    Attributes:
        role: The index of its attack.
        rows: How many of its rows that reaches.
        forges: Whether it changes its updates.
        malicious: Whether it skips the clients' defences.
    """

    role: int
    rows: int
    forges: bool
    malicious: bool


def choose_victims(
    config: Config, attacks: Sequence[Partial], sizes: np.ndarray
) -> dict[int, Victim]:
    """Fills the attacked share client by client, and hands out the attacks in turn.

    The order follows the seed alone, so a larger share attacks the same clients and more.
    """
    if not attacks:
        return {}
    forges = [attack().poison_updates is not None for attack in attacks]
    order = randomness.generator(config.seed, "victims").permutation(len(sizes))
    amount = round((config.attackers or 0) * len(sizes), 6)
    victims = {}
    for place, client in enumerate(order[: math.ceil(amount)].tolist()):
        role, rows = place % len(attacks), math.ceil(min(amount - place, 1) * sizes[client] - 1e-6)
        victims[client] = Victim(
            role, rows, forges[role], forges[role] or config.threat == "malicious"
        )
    return victims


def poison(
    config: Config,
    attacks: Sequence[Partial],
    cohort: Cohort,
    victims: dict[int, Victim],
    raw: bool,
) -> list[int]:
    """Attacks the victims' rows in place, and gives the clients at which something changed.

    It is called before scaling (`raw`) and after. A trigger is always in scaled units.
    """
    key = randomness.key(config.seed, "attack")

    def carry_out(role: int, attack: Partial) -> list[int]:
        counts = {client: each.rows for client, each in victims.items() if each.role == role}
        extras = jax.tree.map(np.asarray, (attack,))
        struck = at_clients(_strike, cohort, counts, key, extras=lambda _: extras, counts=counts)
        changed = {c: overwrite(cohort.rows(c, counts[c]), rows) for c, rows in struck}
        return [client for client, count in hosts.by_client(changed).items() if count]

    return [
        client
        for role, attack in enumerate(attacks)
        if attack().poison_rows and raw == (config.noise_units == "raw" and not attack().trigger)
        for client in carry_out(role, attack)
    ]


def _strike(key: PRNGKeyArray, rows: Rows, attack: Partial) -> Rows:
    return attack().poison_rows(key, rows)

"""Plays the adversary. Nothing here is shown to a defence."""

import math

import numpy as np

from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.cohort import Cohort, at_clients
from fedjax_guard.workflow.config import Config


def choose_victims(config: Config, sizes: np.ndarray) -> dict[int, int]:
    """Fills the attacked share client by client, and says how many rows of each it reaches.

    The order follows the seed alone, so a larger share attacks the same clients and more.
    """
    if config.attack == "none":
        return {}
    order = randomness.generator(config.seed, "victims").permutation(len(sizes))
    amount = round((config.attackers or 0) * len(sizes), 6)
    return {
        int(client): math.ceil(min(amount - place, 1) * sizes[client] - 1e-6)
        for place, client in enumerate(order[: math.ceil(amount)])
    }


def poison(config: Config, cohort: Cohort, victims: dict[int, int]) -> list[int]:
    """Attacks the victims' rows in place, and gives the clients at which something changed."""
    if not victims:
        return []
    attack, key = parts.build("attack", config), randomness.key(config.seed, "attack")
    attacked = at_clients(attack.poison_rows, cohort, victims, key, counts=victims)
    return [client for client, rows in attacked if cohort.overwrite(client, rows, victims[client])]

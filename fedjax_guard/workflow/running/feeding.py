"""What the engine is given in each round: the rows, who attacks, and the step size."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from fedjax_guard.federated import Clients, host_clients, mesh
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting.holdings import Holdings
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.preparation import Prepared


class Feed(NamedTuple):
    """One round's inputs, on the devices."""

    clients: Clients
    roles: Array
    step_size: float


def feeder(config: Config, prepared: Prepared) -> Callable[[int], Feed]:
    """Moves the rows to the devices, and gives the function from a round (from 0) to its inputs."""
    devices = mesh.all_devices()
    rows = _clients(config, prepared.cohort, prepared)
    calm = _clients(config, prepared.unattacked, prepared) if prepared.unattacked else rows
    victims = prepared.victims if config.algorithm != "pooled" else {}
    roles = np.array([victims[c].role if c in victims else -1 for c in range(len(rows.sizes))])
    attacked = rows, mesh.replicate(roles.astype(np.int32), devices)
    quiet = calm, mesh.replicate(np.full(len(roles), -1, np.int32), devices)

    def feed(number: int) -> Feed:
        under_attack = config.attack_start <= number + 1 <= (config.attack_stop or config.rounds)
        return Feed(*(attacked if under_attack else quiet), step_size(config, number))

    return feed


def step_size(config: Config, number: int) -> float:
    """Gives the clients' learning rate in a round (from 0)."""
    cosine = (1 + math.cos(math.pi * number / config.rounds)) / 2
    return (config.learning_rate or 0) * (cosine if config.schedule == "cosine" else 1)


def _clients(config: Config, cohort: Cohort, prepared: Prepared) -> Clients:
    features, labels, sizes, root = cohort.features, cohort.labels, cohort.sizes, prepared.root
    if config.algorithm == "pooled":
        sizes = sizes.sum(keepdims=True, dtype=np.int32)
        features, labels = map(Holdings(sizes).own, cohort.whole())
    if config.tune_rates != "none":  # a client holds back its last rows
        places = randomness.generator(config.seed, "held back").random(sizes.sum())
        clients, own = np.repeat(np.arange(len(sizes)), sizes), Holdings(sizes).own
        order = np.lexsort((own(places), own(clients)))
        features, labels = features[order], labels[order]
    if root is not None:
        # FLTrust's server takes as many steps as a client does, so its few rows are repeated.
        repeated = np.arange(max(len(root[1]), int(sizes.mean()))) % len(root[1])
        if len(sizes) % jax.process_count() == jax.process_index():
            features = np.concatenate([features, root[0][repeated]])
            labels = np.concatenate([labels, root[1][repeated]])
        sizes = np.append(sizes, np.int32(len(repeated)))
    if prepared.survey:
        labels = prepared.survey.outputs[labels]
    return host_clients(features, labels, sizes)

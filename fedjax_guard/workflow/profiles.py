"""The clients' devices: read from a profile, or simulated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config

# A simulated figure is log-uniform within a factor of three of these, which also fill in a profile.
_TYPICAL = {"energy": 2000, "latency": 0.1, "bandwidth": 125_000, "speed": 5000, "power": 2.5}
_SPREAD = 3.0


class Profile(NamedTuple):
    """One figure for each client.

    Attributes:
        energy: The joules in its battery at the start.
        latency: The seconds that a round trip to the server takes.
        bandwidth: The bytes that it sends or receives in a second.
        speed: The rows that it trains on in a second.
        power: The watts that it draws while it takes part.
    """

    energy: np.ndarray
    latency: np.ndarray
    bandwidth: np.ndarray
    speed: np.ndarray
    power: np.ndarray


def profile_of(config: Config, clients: Sequence[str]) -> Profile:
    """Gives the devices of the named clients."""
    typical = np.array([_TYPICAL[column] for column in Profile._fields])
    draws = randomness.generator(config.seed, "devices").uniform(-1, 1, (len(clients), 5))
    return Profile(*(typical * _SPREAD**draws).T)

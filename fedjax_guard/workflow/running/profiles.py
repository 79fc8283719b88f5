"""The clients' devices: read from a profile, or simulated."""

import difflib
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.sources import Source, open_source
from fedjax_guard.data.streaming import read_batches
from fedjax_guard.errors import InputError, listed
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config

_NEEDED = ("energy", "latency")
_MOST = 1e30
_ALIKE = 0.85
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
    if config.device_profile is None:
        draws = randomness.generator(config.seed, "devices").uniform(-1, 1, (len(clients), 5))
        return Profile(*(typical * _SPREAD**draws).T)
    try:
        found = _read(open_source(config.device_profile, header=True), clients)
    except InputError as error:
        raise InputError(f"--device_profile: {error}") from error
    return Profile(*np.tile(typical, (len(clients), 1)).T)._replace(**found)


def profile_hash(path: str) -> str:
    """Names a profile by its contents."""
    contents = (file.read_bytes() for file in open_source(path, header=True).files)
    return hashlib.sha256(b"".join(contents)).hexdigest()


def _resembles(name: str, column: str) -> bool:
    """Tells whether a name is the column's with a unit or a slip: 'power_w', but not 'owner'."""
    return column in name or difflib.SequenceMatcher(None, name, column).ratio() > _ALIKE


def _read(source: Source, clients: Sequence[str]) -> dict[str, np.ndarray]:
    """Gives each of the profile's columns in the clients' order. Other rows are passed over."""
    given = [name.casefold() for name in source.names]
    columns = [name for name in Profile._fields if name in _NEEDED or name in given]
    for absent in (name for name in Profile._fields if name not in given):
        if alike := [name for name in source.names if _resembles(name.casefold(), absent)]:
            raise InputError(
                f"{source.name} has a column {alike[0]!r}. Name it {absent!r}, or remove it."
            )

    values, counts = np.zeros((len(clients), len(columns))), np.zeros(len(clients), int)
    for table, _ in read_batches(source, columns, ["client"]):
        owners = table.text["client"].among(clients)
        values[owners[owners >= 0]] = table.numbers[owners >= 0]
        np.add.at(counts, owners[owners >= 0], 1)

    def refuse(wrong: np.ndarray, fault: str) -> None:
        if names := [clients[client] for client in np.flatnonzero(wrong).tolist()]:
            raise InputError(f"{source.name} {fault} for client {listed(names)}.")

    refuse(counts == 0, "has no row")
    refuse(counts > 1, "has several rows")
    for column, figures in zip(columns, values.T, strict=True):
        sound, least = (figures >= 0, "from") if column in _NEEDED else (figures > 0, "above")
        refuse(~sound | (figures > _MOST), f"needs a number {least} 0 as the {column}")
    return dict(zip(columns, values.T, strict=True))

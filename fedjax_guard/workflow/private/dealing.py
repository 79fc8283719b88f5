"""The split and the partition under an ε: where a row goes depends on that row alone."""

import numpy as np

from fedjax_guard.data import hashing
from fedjax_guard.data.categories import key
from fedjax_guard.data.partitions import Partition, dirichlet_shares
from fedjax_guard.data.table import Table, members
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config


def by_owner(config: Config) -> bool:
    """Tells whether equal rows of two devices are two rows, so that neither displaces the other."""
    return config.guaranteed and (config.partition == "column" or config.split == "group")


def draw_test_rows(config: Config, table: Table) -> np.ndarray:
    """Marks each row with the chance `test_share`."""
    rows, salt = np.arange(len(table)), f"split {config.seed}"
    return hashing.lots(table, rows, salt, by_owner(config)) < config.test_share


def draw_partition(config: Config, table: Table, rows: np.ndarray) -> Partition:
    """Sends each row to a client at random, by shares that depend only on the name of its class."""
    lots = hashing.lots(table, rows, f"partition {config.seed}", by_owner(config))
    rows, lots, clients = rows[np.argsort(lots)], np.sort(lots), config.clients or 1
    owners = (lots * clients).astype(int)
    if config.partition != "iid":
        labels = table.labels.codes[rows]
        for places in members(labels, np.arange(len(rows))):
            name = table.labels.names[labels[places[0]]] if config.partition == "dirichlet" else ""
            random = randomness.generator(config.seed, f"partition {key(name)}")
            shares = dirichlet_shares(random, clients, config.alpha or 1)
            owners[places] = np.searchsorted(np.cumsum(shares[:-1]), lots[places], side="right")
    if empty := clients - len(np.unique(owners)):
        skew = "" if config.partition == "iid" else ", or a larger --alpha"
        raise InputError(
            f"--clients={clients}: under an ε each row goes its own way, and {empty:,} clients "
            f"got none of the {len(rows):,}. Use fewer clients{skew}."
        )
    held = members(owners, np.arange(len(rows)))
    return {str(number): rows[places] for number, places in enumerate(held)}

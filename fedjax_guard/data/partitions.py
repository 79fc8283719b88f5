"""Deals the training rows out to clients."""

from collections.abc import Iterable

import numpy as np

from fedjax_guard.data.table import Table, members
from fedjax_guard.errors import InputError

Partition = dict[str, np.ndarray]
"""Each client's name, and the indices of its rows."""

_SAFE_ALPHAS = 1e-100, 1e100  # beyond these the shares are the same, but the sampler overflows


def iid(table: Table, rows: np.ndarray, random: np.random.Generator, clients: int) -> Partition:
    """Gives each client an equal share of the rows, at random."""
    _require_a_row_each(table, rows, clients)
    return _numbered(np.array_split(random.permutation(rows), clients))


def dirichlet(
    table: Table, rows: np.ndarray, random: np.random.Generator, clients: int, alpha: float
) -> Partition:
    """Skews the labels: deals each class by its own Dirichlet(alpha) shares.

    A small `alpha` leaves each class with few clients, and a large one comes close to `iid`. A
    client that draws no row takes one from another.
    """
    _require_a_row_each(table, rows, clients)
    classes = members(table.labels.codes, random.permutation(rows))
    return _by_dirichlet_shares(classes, random, clients, alpha)


def quantity(
    table: Table, rows: np.ndarray, random: np.random.Generator, clients: int, alpha: float
) -> Partition:
    """Skews the sizes: deals random rows by Dirichlet(alpha) shares, and at least one to each."""
    _require_a_row_each(table, rows, clients)
    return _by_dirichlet_shares([random.permutation(rows)], random, clients, alpha)


def shards(
    table: Table,
    rows: np.ndarray,
    random: np.random.Generator,
    clients: int,
    shards_per_client: int,
) -> Partition:
    """Sorts the rows by class, cuts them into equal shards and deals those (McMahan et al., 2017).

    A shard may span the end of one class and the start of the next.
    """
    _require_a_row_each(table, rows, clients)
    count = clients * shards_per_client
    if count > len(rows):
        raise InputError(
            f"--shards_per_client={shards_per_client}: {clients:,} clients need {count:,} shards, "
            f"but {table.source} has {len(rows):,} training rows. Use fewer shards or clients."
        )
    by_class = np.concatenate(members(table.labels.codes, random.permutation(rows)))
    shard = np.arange(len(rows)) * count // len(rows)
    owners = random.permutation(count)[shard] % clients
    return _hand_out(by_class, owners, random)


def by_column(table: Table, rows: np.ndarray, random: np.random.Generator) -> Partition:
    """Makes one client of each value in the table's group column."""
    if table.groups is None:
        raise InputError("--partition=column: name the column with --client_column.")
    names, codes = table.groups
    if unnamed := np.count_nonzero(codes[rows] < 0):
        raise InputError(f"--client_column: empty in {unnamed:,} training rows of {table.source}.")
    return {names[codes[share[0]]]: share for share in members(codes, random.permutation(rows))}


def as_listed(table: Table, rows: np.ndarray, random: np.random.Generator) -> Partition:
    """Takes the clients, and the order of their rows, from a table that a partition file sorted."""
    assert table.groups is not None
    names, codes = table.groups
    return {names[codes[share[0]]]: share for share in members(codes, rows)}


def _by_dirichlet_shares(
    piles: list[np.ndarray], random: np.random.Generator, clients: int, alpha: float
) -> Partition:
    """Deals each pile of shuffled rows by shares of its own, and leaves no client empty."""
    owners = np.concatenate([_draw_owners(len(pile), random, clients, alpha) for pile in piles])
    empty = np.flatnonzero(np.bincount(owners, minlength=clients) == 0)
    _, firsts = np.unique(owners, return_index=True)
    spare = np.delete(np.arange(len(owners)), firsts)  # so that no giver becomes empty
    owners[random.choice(spare, len(empty), replace=False)] = empty
    return _hand_out(np.concatenate(piles), owners, random)


def dirichlet_shares(random: np.random.Generator, clients: int, alpha: float) -> np.ndarray:
    """Draws each client's share of a pile of rows."""
    return random.dirichlet(np.full(clients, np.clip(alpha, *_SAFE_ALPHAS)))


def _draw_owners(count: int, random: np.random.Generator, clients: int, alpha: float) -> np.ndarray:
    shares = dirichlet_shares(random, clients, alpha)
    # The offset rounds shares up or down at random, so that rare classes favour no client.
    places = (np.arange(count) + random.random()) / count
    return np.searchsorted(np.cumsum(shares[:-1]), places, side="right")


def _hand_out(rows: np.ndarray, owners: np.ndarray, random: np.random.Generator) -> Partition:
    return _numbered(rows[held] for held in members(owners, random.permutation(len(rows))))


def _numbered(shares: Iterable[np.ndarray]) -> Partition:
    return {str(number): share for number, share in enumerate(shares)}


def _require_a_row_each(table: Table, rows: np.ndarray, clients: int) -> None:
    if clients > len(rows):
        raise InputError(
            f"--clients={clients}: more clients than the {len(rows):,} training rows of "
            f"{table.source}. Use fewer clients."
        )

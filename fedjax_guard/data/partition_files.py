"""A partition as a CSV file: a row's number in the data, `train` or `test`, and its client."""

import csv
import dataclasses
from pathlib import Path

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.categories import Categories, categories
from fedjax_guard.data.partitions import Partition
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.streaming import locate
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError, inert
from fedjax_guard.files import atomically

_HEADER = "row", "part", "client"


def save_partition(path: Path, table: Table, partition: Partition, test_rows: np.ndarray) -> None:
    """Writes each client's rows in its own order, and then the test rows of the same source."""
    places = table.places()
    try:
        if (
            path.exists()
            and path.stat().st_size
            and open_source(path, header=True).names != _HEADER
        ):
            raise InputError("that file holds something else. Name a new one.")
        with atomically(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            lines = csv.writer(file, lineterminator="\n")
            lines.writerow(_HEADER)
            for client, rows in zip(map(inert, partition), partition.values(), strict=True):
                lines.writerows((place, "train", client) for place in places[rows].tolist())
            lines.writerows((place, "test", "") for place in places[test_rows] if place >= 0)
    except (OSError, InputError) as error:
        raise InputError(f"--save_partition={path}: {error}") from error


def apply_partition(path: str, table: Table, source_rows: int) -> Table:
    """Keeps the rows that a file lists, in its order, with its clients and its test rows."""
    try:
        places, test, clients = _read(path, source_rows)
    except InputError as error:
        raise InputError(f"--partition_file={path}: {error}") from error
    _, listed, rows = np.intersect1d(places, table.places(), True, return_indices=True)
    rows, listed = rows[np.argsort(listed)], np.sort(listed)
    note = f"Took {len(rows):,} rows, and their clients, from {path}."
    if len(rows) < len(table):
        note += f" Left out {len(table) - len(rows):,} rows that it does not list."
    if len(rows) < len(places):
        note += f" Another {len(places) - len(rows):,} of its rows are duplicates or left out."
    return dataclasses.replace(
        table.take(rows, note),
        groups=clients.take(listed),
        test=test[listed] if test[listed].any() else None,
    )


def _read(path: str, source_rows: int) -> tuple[np.ndarray, np.ndarray, Categories]:
    source = open_source(path, header=True)
    has_parts = "part" in map(str.casefold, source.names)
    own = locate(source, _HEADER if has_parts else _HEADER[::2])
    batches = list(source.batches(list(own.values())))
    if not batches:
        raise InputError("it lists no row.")
    places = np.concatenate([cells.numbers(batch[own["row"]]) for batch in batches])
    clients, *parts = (
        categories(np.concatenate([cells.text(batch[own[name]]) for batch in batches]))
        for name in ["client", *["part"] * has_parts]
    )
    part = parts[0].among(["train", "test"]) if parts else np.zeros(len(places))
    for wrong, fault in (
        (
            places != places.round().clip(0, source_rows - 1),
            f"needs a row from 0 to {source_rows - 1:,}",
        ),
        (part < 0, "needs train or test as its part"),
        ((part == 0) & (clients.codes < 0), "needs a client"),
    ):
        if wrong.any():
            raise InputError(f"entry {wrong.argmax() + 1:,} {fault}. Is it for other data?")
    distinct, counts = np.unique(places, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"row {distinct[counts.argmax()]:.0f} is listed twice.")
    return places.astype(int), part == 1, clients

"""Takes out of a run's table the columns that restate the label in its training rows."""

import dataclasses

import numpy as np

from fedjax_guard.data import restatements
from fedjax_guard.data.duplicates import repeats
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.dealing import split
from fedjax_guard.workflow.preparing.loading import RESTATEMENTS, Loaded, describe, note_on_leaks
from fedjax_guard.workflow.settling.adapting import may_read_rows
from fedjax_guard.workflow.settling.settle import find_benign


def vet(config: Config, loaded: Loaded) -> Loaded:
    """Gives `loaded` itself if no column goes. The test rows stay test rows."""
    table = loaded.table
    if config.leaks == "keep" or not may_read_rows(config):
        return loaded
    train, test = split(config, table)
    benign = find_benign(config.benign, table.labels.names)
    found = restatements.by_cells(table, np.flatnonzero(train), benign)
    found = [name for name in found if name not in table.vouched]
    if not found:
        return loaded
    note = note_on_leaks(dict.fromkeys(found, RESTATEMENTS))
    if len(found) == len(table.names) + len(table.text):
        raise InputError(f"{table.source} has no column left to learn from. {note}")
    table, duplicates = table.without(found, note), loaded.source["duplicates_dropped"]

    # Rows that differed only there are now equal, and must not lie on both sides of the split.
    if config.duplicates == "drop" and (again := repeats(table) & (table.places() >= 0)).any():
        duplicates += int(again.sum())
        note = f"Without them, dropped {again.sum():,} more duplicate rows."
        table = dataclasses.replace(table, test=test).take(~again, note)
    return loaded._replace(table=table, source=loaded.source | describe(table, duplicates))

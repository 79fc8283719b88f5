"""Takes from the table all that this host needs of it, so that the table can be freed."""

import time
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.duplicates import with_common_rows
from fedjax_guard.data.encoding import Encoding, fit_encoding
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting.holdings import Holdings
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.dealing import Deal, deal
from fedjax_guard.workflow.preparing.inputs import unscaled
from fedjax_guard.workflow.private import secrecy
from fedjax_guard.workflow.private.survey import Survey, survey
from fedjax_guard.workflow.settling.adapting import may_read_rows

Labelled = tuple[np.ndarray, np.ndarray]


class Portion(NamedTuple):
    """A host's rows, not yet scaled.

    Attributes:
        header: The names of the table's number columns and classes, without its rows.
        cohort: Its own clients' rows.
        dealt_sizes: Each client's row count, without the copies of much-repeated rows.
        test: The test rows' features and labels.
        test_rows: Their places in the table.
        root: The server's own rows, if its rule needs any.
        encoding: What the indicators stand for.
        survey: Under privacy, the secret, and what may be known of the rows.
        seconds: The time that this took.
    """

    header: Table
    cohort: Cohort
    dealt_sizes: list[int]
    test: Labelled
    test_rows: np.ndarray
    root: Labelled | None
    encoding: Encoding
    survey: Survey | None
    seconds: float


def take_portion(
    config: Config, table: Table, dealt: Deal | None = None, secret: bytes | None = None
) -> Portion:
    """Deals the rows, unless they are `dealt` already, and copies out this host's."""
    started = time.perf_counter()
    test_rows, partition, root_rows = dealt or deal(config, table)
    dealt_sizes = [len(rows) for rows in partition.values()]
    partition = with_common_rows(table, partition) if may_read_rows(config) else partition
    train_rows = np.concatenate(list(partition.values()))
    sizes = np.array([len(rows) for rows in partition.values()], np.int32)
    known = None
    if config.privacy not in (None, "none"):
        known = survey(config, table, train_rows, sizes, secret or secrecy.draw(config, table))
    encoding = known.encoding if known else fit_encoding(table, train_rows)
    if not table.names and not encoding.categories:
        raise InputError(f"{table.source} has no column to learn from: its text never repeats.")

    def copied(rows: np.ndarray) -> Labelled:
        return unscaled(table, encoding, rows), table.labels.codes[rows]

    own = copied(Holdings(sizes).own(train_rows))
    return Portion(
        header=_header(table),
        cohort=Cohort(tuple(partition), sizes, *own, len(table.names)),
        dealt_sizes=dealt_sizes,
        test=copied(test_rows),
        test_rows=test_rows,
        root=copied(root_rows) if len(root_rows) else None,
        encoding=encoding,
        survey=known,
        seconds=time.perf_counter() - started,
    )


def _header(table: Table) -> Table:
    labels = table.labels._replace(codes=table.labels.codes[:0].copy())
    return Table(table.source, table.names, table.numbers[:0].copy(), {}, labels)

"""What a private run may know of its rows before it trains: all of it public, or paid for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.categories import Categories, plain
from fedjax_guard.data.encoding import MAX_CATEGORIES, Encoding, fit_encoding
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.privacy import summaries
from fedjax_guard.workflow.config import SYNTHETIC, Config
from fedjax_guard.workflow.preparing.loading import with_rows_of
from fedjax_guard.workflow.private import budget, secrecy


class Survey(NamedTuple):
    """The findings. Under an ε, nothing else about the rows may reach the detector.

    Attributes:
        secret: What the run's sampling and noise derive from.
        classes: The classes that the model learns.
        outputs: For each of the table's classes, its place among those, or the place after them.
        encoding: The categories that it reads.
        stand_in: Public or made-up rows to fit the scaler on. None if the clients' own may be.
        clients: About how many clients there are.
        client_rows: About how many rows a client has.
        paid: The summaries that came out of the budget.
    """

    secret: bytes
    classes: tuple[str, ...]
    outputs: np.ndarray
    encoding: Encoding
    stand_in: np.ndarray | None
    clients: float
    client_rows: float
    paid: tuple[str, ...]

    def __repr__(self) -> str:
        return "Survey(...)"  # so that no log shows the secret


def to_pay(config: Config, table: Table) -> tuple[str, ...]:
    """Names the summaries that the user has not declared public."""
    if not config.guaranteed or config.public_data:
        return ()
    wanted = {budget.CLASSES: not config.classes, budget.CATEGORIES: table.text}
    return tuple(name for name, needed in (wanted | {budget.SCALER: table.names}).items() if needed)


def survey(
    config: Config, table: Table, rows: np.ndarray, sizes: np.ndarray, secret: bytes
) -> Survey:
    """Surveys the training rows, which come client after client in these `sizes`."""
    paid = to_pay(config, table)
    owners = np.repeat(np.arange(len(sizes)), sizes) if config.privacy == "client" else None
    public = read_public(config, table)
    classes = config.classes or (public or table).labels.names
    encoding, stand_in = Encoding({}), public.numbers if public else None
    if public or not config.guaranteed:
        encoding = fit_encoding(public or table, np.arange(len(public)) if public else rows)

    def common(name: str, *columns: Categories) -> list[tuple[str, ...]]:
        found = summaries.common_names(
            secrecy.generator(secret, name),
            [column.codes[rows] for column in columns],
            owners,
            budget.summary(config, name).noise_multiplier,
            budget.NAMES_SHARE * (config.delta or 0),
        )
        most = MAX_CATEGORIES if name == budget.CATEGORIES else None
        return [
            tuple(column.names[code] for code in codes[:most])
            for column, codes in zip(columns, found, strict=True)
        ]

    if budget.CLASSES in paid:
        classes = _enough(config, table, *common(budget.CLASSES, table.labels))
    if budget.CATEGORIES in paid:
        found = zip(table.text, common(budget.CATEGORIES, *table.text.values()), strict=True)
        encoding = Encoding({name: values for name, values in found if values})
    if budget.SCALER in paid:
        random = secrecy.generator(secret, budget.SCALER)
        noise = budget.summary(config, budget.SCALER)
        stand_in = summaries.quantiles(random, table.numbers[rows], owners, noise.noise_multiplier)
    if config.guaranteed:  # one row can decide how the table spells a name, and how it sorts them
        classes = config.classes or plain(classes)
        encoding = Encoding({name: plain(each) for name, each in encoding.categories.items()})
    return Survey(
        secret,
        classes,
        outputs_for(classes, table.labels.names),
        encoding,
        stand_in,
        *_counts(config, sizes, secret),
        paid,
    )


def read_public(config: Config, table: Table) -> Table | None:
    """Reads the rows that the user declares public, with the table's columns."""
    if config.public_data is None:
        return None
    joined = with_rows_of("public_data", config, table)
    assert joined.test is not None
    return joined.take(joined.test, "These rows are public.")


def outputs_for(learnt: Sequence[str], classes: tuple[str, ...]) -> np.ndarray:
    """Gives each class's place among those that are learnt, or the place after their last."""
    places = Categories(classes, np.arange(len(classes))).among(learnt)
    return np.where(places < 0, len(learnt), places).astype(np.int32)


def _counts(config: Config, sizes: np.ndarray, secret: bytes) -> tuple[float, float]:
    """Counts the clients and the rows that each has. The units of privacy get Laplace noise."""
    clients, rows = len(sizes), float(sizes.sum())
    if not (epsilon := budget.for_the_count(config)):
        return clients, rows / clients
    noise = secrecy.generator(secret, "count").laplace(0, 1 / epsilon)
    if config.privacy == "client":
        return max(clients + noise, 1 / epsilon), rows / clients
    return clients, max(rows + noise, 1 / epsilon, clients) / clients


def _enough(config: Config, table: Table, classes: tuple[str, ...]) -> tuple[str, ...]:
    if len(classes) > 1:
        return classes
    if table.source == SYNTHETIC:  # its classes are no secret
        return table.labels.names
    units = "rows" if config.privacy == "record" else "clients"
    raise InputError(
        f"--epsilon={config.epsilon:g}: too few {units} share a class for two classes to be named "
        f"privately. Declare their names public with --classes=a,b or use more {units}."
    )

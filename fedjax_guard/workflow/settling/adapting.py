"""Adapts unset options to the training rows: few columns, few rows, or rare classes."""

from typing import NamedTuple

import numpy as np

from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.data.partitions import Partition
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.settling.learners import fits_at_once

_FEW_FEATURES, _MANY_ROWS = 32, 5000
_FREQUENCIES = 8
_FEW_ROWS, _FEW_EPOCHS, _ROWS_A_COLUMN = 1000, 2, 3
_BALANCE = 0.1
_MOST_LIFT = 20
_RARE_SHARE, _RARE_ROWS = 0.01, 30


def may_read_rows(config: Config) -> bool:
    """Tells whether the rows may decide columns and options, which privacy does not account for."""
    return config.privacy in (None, "none")


class Census(NamedTuple):
    """What planning needs to know of a deal.

    Attributes:
        clients: Their names.
        sizes: Their training rows.
        counts: The training rows of each class.
        numbers: How many number columns the model reads.
        features: How many numbers and indicators.
    """

    clients: list[str]
    sizes: np.ndarray
    counts: np.ndarray
    numbers: int
    features: int


def take_census(table: Table, partition: Partition) -> Census:
    """Counts the training rows."""
    rows, numbers = np.concatenate(list(partition.values())), len(table.names)
    return Census(
        clients=list(partition),
        sizes=np.array([len(own) for own in partition.values()]),
        counts=np.bincount(table.labels.codes[rows], minlength=len(table.labels.names)),
        numbers=numbers,
        features=numbers + sum(map(len, fit_encoding(table, rows).categories.values())),
    )


def settle_on_rows(given: Config, config: Config, census: Census) -> Config:
    """Adapts those options of a settled `config` that the user's own, `given`, left unset."""
    rows, stepwise = census.sizes.sum(), not fits_at_once(config, len(census.counts))
    if config.balance and not stepwise:
        raise InputError(f"--balance does not apply to --model={config.model}. Drop one.")
    if config.balance and config.guaranteed:
        raise InputError("ε cannot cover --balance: it counts each class's rows. Drop one.")
    if not stepwise or not may_read_rows(config):
        return config
    if config.model == "mlp" and census.features <= _FEW_FEATURES and rows >= _MANY_ROWS:
        config = fill(config, frequencies=_FREQUENCIES)  # on fewer rows, they overfit
    if config.model == "mlp" and given.hidden is None and rows < _FEW_ROWS:
        config = _for_few_rows(given, config, census)
    # N-BaIoT's two rare classes are one and the same row, which no weight could tell apart.
    if config.dataset != "nbaiot" and class_offsets(census.counts, _BALANCE).any():
        config = fill(config, balance=_BALANCE)
    return config


def _for_few_rows(given: Config, config: Config, census: Census) -> Config:
    """Trains the default network less, since it has more weights than such a table has cells."""
    config = config.replace(local_epochs=given.local_epochs or _FEW_EPOCHS)
    server = given.algorithm, given.server_optimizer, given.server_momentum
    if all(option is None for option in server):
        config = config.replace(algorithm="fedavg", server_optimizer="sgd", server_momentum=None)
    # From so few rows a column, the second look's cell model finds odd cells in honest rows.
    if given.backdoor_guard is None and np.median(census.sizes) < _ROWS_A_COLUMN * census.numbers:
        config = config.replace(backdoor_guard="none")
    return config


def note_on_second_look(given: Config, config: Config) -> str | None:
    """Says why the default rule lacks its guard against backdoors, unless the user chose so."""
    expected = given.backdoor_guard is None and config.aggregator == "guarded"
    if not expected or config.backdoor_guard != "none" or not may_read_rows(config):
        return None
    if config.benign is None:
        cause = "no class is known to be harmless. Name one with --benign"
    else:
        cause = (
            f"clients have under {_ROWS_A_COLUMN} rows a column. --backdoor_guard=cells forces it"
        )
    return f"The second look, which guards against backdoors, is off: {cause}."


def class_offsets(counts: np.ndarray, balance: float) -> np.ndarray:
    """Gives what to add to the logits in training only, so that rare classes count for more.

    This is logit adjustment (Menon et al., 2021), towards `balance` times the largest class.

    Example:
        >>> np.exp(-class_offsets(np.array([9000, 1000, 300, 3, 0]), 0.1)).round().tolist()
        [1.0, 1.0, 3.0, 20.0, 1.0]
    """
    lift = np.where(counts, balance * counts.max() / counts.clip(min=1), 1)
    return -np.log(lift.clip(1, _MOST_LIFT), dtype=np.float32)


def note_on_rare(classes: tuple[str, ...], counts: np.ndarray) -> str | None:
    """Names the classes whose figures rest on few rows."""
    few = (counts < _RARE_SHARE * counts.sum()) | (counts < _RARE_ROWS)
    rare = [f"{classes[i]} ({counts[i]:,})" for i in np.argsort(counts) if few[i] and counts[i]]
    return f"Rare classes, with their training rows: {', '.join(rare)}." if rare else None

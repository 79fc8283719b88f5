"""Adapts unset options to the training rows: few columns, few rows, or rare classes."""

import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.settling.census import Census
from fedjax_guard.workflow.settling.learners import fits_at_once

_FEW_FEATURES, _MANY_ROWS = 32, 5000
_FREQUENCIES = 8
_FEW_ROWS, _FEW_EPOCHS = 1000, 2
ROWS_A_COLUMN = 3
_BALANCE = 0.1
_MOST_LIFT = 20


def may_read_rows(config: Config) -> bool:
    """Tells whether the rows may decide columns and options, which privacy does not account for."""
    return config.privacy in (None, "none")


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
    if given.backdoor_guard is None and np.median(census.sizes) < ROWS_A_COLUMN * census.numbers:
        config = config.replace(backdoor_guard="none")
    return config


def class_offsets(counts: np.ndarray, balance: float) -> np.ndarray:
    """Gives what to add to the logits in training only, so that rare classes count for more.

    This is logit adjustment (Menon et al., 2021), towards `balance` times the largest class.

    Example:
        >>> np.exp(-class_offsets(np.array([9000, 1000, 300, 3, 0]), 0.1)).round().tolist()
        [1.0, 1.0, 3.0, 20.0, 1.0]
    """
    lift = np.where(counts, balance * counts.max() / counts.clip(min=1), 1)
    return -np.log(lift.clip(1, _MOST_LIFT), dtype=np.float32)

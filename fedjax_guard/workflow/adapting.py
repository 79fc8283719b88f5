"""Adapts unset options to the training rows: few columns, few rows, or rare classes."""

import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config, fill

_FEW_FEATURES, _MANY_ROWS = 32, 5000
_FREQUENCIES = 8
_BALANCE = 0.1
_MOST_LIFT = 20
_RARE_SHARE, _RARE_ROWS = 0.01, 30


def may_read_rows(config: Config) -> bool:
    """Tells whether the rows may decide columns and options, which privacy does not account for."""
    return getattr(config, "privacy", None) in (None, "none")


def settle_on_rows(
    given: Config, config: Config, features: int, counts: np.ndarray, stepwise: bool
) -> Config:
    """Settles the options that were not `given`.

    Args:
        given: The config as the user wrote it.
        config: The same, settled.
        features: How many numbers and indicators the model reads.
        counts: The training rows of each class.
        stepwise: Whether the model trains by gradient steps.
    """
    if config.balance and not stepwise:
        raise InputError(f"--balance does not apply to --model={config.model}. Drop one.")
    if config.balance and not may_read_rows(config):
        raise InputError("--balance counts each class's rows, which --privacy forbids. Drop one.")
    if not stepwise or not may_read_rows(config):
        return config
    narrow = features <= _FEW_FEATURES and counts.sum() >= _MANY_ROWS  # on fewer, waves overfit
    if narrow and config.model == "mlp" and given.hidden is None:
        config = fill(config, frequencies=_FREQUENCIES)
    # N-BaIoT's two rare classes are one and the same row, which no weight could tell apart.
    if config.dataset != "nbaiot" and class_offsets(counts, _BALANCE).any():
        config = fill(config, balance=_BALANCE)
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


def note_on_rare(classes: tuple[str, ...], counts: np.ndarray) -> str | None:
    """Names the classes whose figures rest on few rows."""
    few = (counts < _RARE_SHARE * counts.sum()) | (counts < _RARE_ROWS)
    rare = [f"{classes[i]} ({counts[i]:,})" for i in np.argsort(counts) if few[i] and counts[i]]
    return f"Rare classes, with their training rows: {', '.join(rare)}." if rare else None

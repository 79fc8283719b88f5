"""Scores a model on the test rows as the deployed detector would: behind its backdoor guard."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from fedjax_guard.defenses import second_look
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.federated import evaluation, mesh
from fedjax_guard.linalg import serial_lapack
from fedjax_guard.models import Model, Variables
from fedjax_guard.workflow import programs, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort

_MOST_CLIENTS = 100
_MOST_ROWS = 1024
_FEWEST_FOR_A_ROUND = 10_000
_fit_shared = serial_lapack(programs.jit(second_look.fit_shared, hasty=True))
_with_second_look = programs.jit(evaluation.with_second_look, static_argnums=0)
_evaluate = programs.jit(evaluation.evaluate, static_argnums=(0, 1, 4))


def shared_cell_model(config: Config, cohort: Cohort) -> CellModel | None:
    """Fits the guard's model, if it is on. Attackers report too, on the rows that they poisoned."""
    if config.backdoor_guard == "none" or not cohort.number_columns:
        return None
    return _fit_shared(*cell_samples(config, cohort))


def cell_samples(config: Config, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """Gives the number cells that some clients report on, and which of those rows are real."""
    asked = randomness.generator(config.seed, "cell model").permutation(len(cohort.sizes))
    starts, sizes = (
        values[asked[:_MOST_CLIENTS], None] for values in (cohort.holdings.starts, cohort.sizes)
    )
    places = np.arange(min(_MOST_ROWS, 1 << int(sizes.max() - 1).bit_length()))
    spaced = places * np.maximum(sizes, len(places)) // len(places) % sizes
    numbers = cohort.features[:, : cohort.number_columns]
    return cohort.holdings.borrow(numbers, starts + spaced), places < sizes


def guarded_class(config: Config, classes: Sequence[str]) -> int | None:
    """Gives the class whose rows get a second look, or None for all."""
    return classes.index(str(config.benign)) if config.backdoor_guard == "cells" else None


def for_rounds(
    config: Config, rows: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Thins many test rows evenly to the share that takes part, so a round's cost follows that."""
    features, labels = rows
    count = max(_FEWEST_FOR_A_ROUND, round((config.participation or 1) * len(labels)))
    if count >= len(labels):
        return rows
    spaced = np.arange(count) * len(labels) // count
    return features[spaced], labels[spaced]


def scorer(
    model: Model, rows: tuple[np.ndarray, np.ndarray], guard: CellModel | None, benign: int | None
) -> Callable[[Variables], evaluation.Evaluation]:
    """Lays out features and labels once, and gives the function that scores variables on them."""
    devices, blocks = mesh.all_devices(), laid_out(rows, guard)
    return lambda variables: _evaluate(model, devices, variables, blocks, benign)


def laid_out(rows: tuple[np.ndarray, np.ndarray], guard: CellModel | None) -> evaluation.Blocks:
    """Puts features and labels on the devices, with what the guard makes of them."""
    devices = mesh.all_devices()
    blocks = evaluation.in_blocks(*rows, devices)
    if guard is None:
        return blocks
    return _with_second_look(devices, jax.device_get(guard), blocks)

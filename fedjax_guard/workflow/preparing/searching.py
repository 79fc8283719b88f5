"""The searches before training: for features, and for the ELM's settings.

Both run on a sample of the clients' prepared training rows, part to fit and part to validate.
"""

import dataclasses
import time
from typing import Any

import numpy as np

from fedjax_guard import elm
from fedjax_guard.errors import InputError
from fedjax_guard.linalg import aligned_zeros
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.knots import knots
from fedjax_guard.workflow.preparing.portions import Labelled
from fedjax_guard.workflow.preparing.preparation import Prepared

_VALIDATION_ROWS = 4096
SELECTION_ROWS, _TUNING_ROWS = 4096, 12_288
_FEWEST_ROWS = 10


def narrow(config: Config, prepared: Prepared, num_classes: int) -> Prepared:
    """Selects columns, if the config asks for that, and takes the others out of every matrix."""
    if config.select_features == "none":
        return prepared
    started, cohort = time.perf_counter(), prepared.cohort
    training, validation = _sample(config, cohort, SELECTION_ROWS)
    found = elm.select_features(
        randomness.key(config.seed, "selection"),
        training,
        validation,
        num_classes,
        optimizer=parts.find("select_features", config.select_features)(
            config.selection_population
        ),
        steps=config.selection_steps,
        error_weight=config.error_weight,
        groups=prepared.inputs.owners,
        knots=knots(config, cohort),
    )
    chosen = np.asarray(found.mask) | ~np.any(found.mask)
    kept = chosen[prepared.inputs.owners]

    def cut(features: np.ndarray) -> np.ndarray:
        return np.compress(kept, features, axis=1, out=aligned_zeros((len(features), kept.sum())))

    def cut_cohort(cohort: Cohort) -> Cohort:
        numbers = int(kept[: cohort.number_columns].sum())
        return dataclasses.replace(cohort, features=cut(cohort.features), number_columns=numbers)

    root, triggered, projected = prepared.root, prepared.triggered, prepared.projected_features
    return prepared._replace(
        cohort=cut_cohort(cohort),
        unattacked=prepared.unattacked and cut_cohort(prepared.unattacked),
        root=root and (cut(root[0]), root[1]),
        test_features=cut(prepared.test_features),
        projected_features=None if projected is None else cut(projected),
        triggered=triggered and (cut(triggered[0]), triggered[1]),
        inputs=prepared.inputs.only(chosen),
        selection={
            "offered": len(chosen),
            "fitness": found.fitness,
            "history": found.history,
            "validation_rows": len(validation[1]),
            "seconds": time.perf_counter() - started,
        },
    )


def elm_settings(
    config: Config, cohort: Cohort, num_classes: int
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Gives the settings for `elm.fit`, and the record of the search if there was one."""
    (hidden,) = config.hidden or ()
    if config.tune_elm == "none":
        given = {"ridge": config.ridge, "scale": config.weight_scale}
        return {"hidden": hidden, **given, "activation": config.activation or "tanh"}, None
    started, (training, validation) = time.perf_counter(), _sample(config, cohort, _TUNING_ROWS)
    found = elm.tune(
        randomness.key(config.seed, "model"),
        training,
        validation,
        num_classes,
        optimizer=parts.find("tune_elm", config.tune_elm)(config.tuning_population),
        steps=config.tuning_steps,
        widths=sorted({-(-hidden // share) for share in (4, 2, 1)}),
        knots=knots(config, cohort),
    )
    facts = {"validation_rows": len(validation[1]), "seconds": time.perf_counter() - started}
    return dict(found.settings), found._asdict() | facts


def _sample(config: Config, cohort: Cohort, most: int) -> tuple[Labelled, Labelled]:
    if (count := int(cohort.sizes.sum())) < _FEWEST_ROWS:
        raise InputError(f"{count} training rows are too few to set validation rows aside.")
    borrow = cohort.holdings.borrow
    training, validation = (
        (borrow(cohort.features, rows), borrow(cohort.labels, rows))
        for rows in _draw(count, config.seed, most)
    )
    return training, validation


def set_aside(
    features: np.ndarray, labels: np.ndarray, seed: int, most: int
) -> tuple[Labelled, Labelled]:
    """Draws up to `most` rows to fit on, and others to validate on."""
    training, validation = _draw(len(labels), seed, most)
    return (features[training], labels[training]), (features[validation], labels[validation])


def _draw(count: int, seed: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    held, random = min(_VALIDATION_ROWS, count // 3), randomness.generator(seed, "validation")
    validation, training = np.split(random.permutation(count)[: held + most], [held])
    return training, validation

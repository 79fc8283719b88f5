"""Gathers a detector from a finished run."""

from collections.abc import Sequence

import jax

from fedjax_guard.data.categories import key
from fedjax_guard.defenses import marks, second_look
from fedjax_guard.models import Variables
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.detector.classifier import Classifier
from fedjax_guard.workflow.detector.record import Detector, Reading
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running import scoring
from fedjax_guard.workflow.running.trained import Trained
from fedjax_guard.workflow.settling.settle import find_benign


def assemble(
    config: Config, prepared: Prepared, classes: Sequence[str], trained: Trained
) -> Detector | None:
    """Gives None for the baselines that have no one set of weights: scikit-learn's, and `local`."""
    if trained.variables is None or config.algorithm == "local":
        return None
    cells, limits = trained.cells, None
    guard = "none" if cells is None else str(config.backdoor_guard)
    benign = config.benign
    if prepared.survey:  # a class that is withheld must leave no trace, not even as the benign one
        classes = prepared.survey.classes
        named = [name for name in classes if key(name) == key(benign or "")]
        benign = find_benign(next(iter(named), None), classes)
    if config.defenses == "on" and prepared.inputs.numbers and not prepared.survey:
        samples = scoring.cell_samples(config, prepared.cohort)
        cells = jax.device_get(second_look.fit_shared(*samples) if cells is None else cells)
        limits = marks.fit_limits(cells, *samples)
    return Detector(
        classes=tuple(classes),
        benign=benign,
        reading=Reading.of(config),
        inputs=prepared.inputs,
        classifier=_classifier(config, len(classes), jax.device_get(trained.variables)),
        backdoor_guard=guard,
        cells=jax.device_get(cells),
        limits=limits,
    )


def _classifier(config: Config, num_classes: int, variables: Variables) -> Classifier:
    options = parts.options_for("model", config, num_classes=num_classes)
    if config.model == "elm":  # a search may have chosen these
        layer, _ = variables.params
        hidden, activation = len(layer.biases), layer.activation
        options = {"num_classes": num_classes, "hidden": hidden, "activation": activation}
    return Classifier(config.model, options, variables)

"""Scores a run's models on its test rows: after each round, and at the end."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from jaxtyping import Array

from fedjax_guard.federated import evaluation, mesh
from fedjax_guard.models import Variables
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running import scoring
from fedjax_guard.workflow.running.outset import Outset


class Marks(NamedTuple):
    """How a round's models did. The devices may still be working it out.

    Attributes:
        scored: The global model on the test rows.
        fooled: Under a backdoor, the share of triggered rows that it hides.
        local: Under `--score_clients`, the accuracy of each slot's own model.
    """

    scored: evaluation.Evaluation
    fooled: Array | None
    local: Array | None = None


class Examiner:
    """Keeps on the devices the rows that each round is scored on.

    Attributes:
        cells: The second look's cell model, if that guard is on.
        scorer: (features, labels) -> the function that scores variables on them.
        thinned: Whether the rounds are scored on only some of the test rows.
    """

    def __init__(
        self, config: Config, prepared: Prepared, classes: Sequence[str], outset: Outset
    ) -> None:
        self.cells = scoring.shared_cell_model(config, prepared.cohort)
        benign = scoring.guarded_class(config, classes)
        self.scorer = functools.partial(
            scoring.scorer, outset.scored, guard=self.cells, benign=benign
        )
        self._whole = prepared.test_features, prepared.test_labels
        self._model, self._triggered = outset.model, prepared.triggered

        test = scoring.for_rounds(config, self._whole)
        triggered = self._triggered and scoring.for_rounds(config, self._triggered)
        self.thinned = test is not self._whole
        self._score, self._score_trigger = self.scorer(test), triggered and self.scorer(triggered)
        self._unguarded = scoring.laid_out(test, guard=None) if config.score_clients else None

    def after_round(self, variables: Variables, models: Variables | None = None) -> Marks:
        """Scores the global model, and the clients' stacked `models` if the round kept them."""
        devices = mesh.all_devices()
        local = models and evaluation.accuracies(self._model, devices, models, self._unguarded)
        fooled = self._score_trigger and self._score_trigger(variables).accuracy
        return Marks(self._score(variables), fooled, local)

    def on_all_rows(self, variables: Variables) -> Marks:
        """Scores the global model on every test row."""
        fooled = self._triggered and self.scorer(self._triggered)(variables).accuracy
        return Marks(self.scorer(self._whole)(variables), fooled)

"""The paper's measures of a run, from its confusion matrix."""

import numpy as np

from fedjax_guard.workflow.storing.results import Result


def on_test_rows(run: Result) -> tuple[float, float, float, float]:
    """Gives accuracy in per cent, correlation, MAE and RMSE between true and predicted labels.

    Past two classes, any wrong label is an error of 1, and the correlation is Gorodkin's.
    """
    confusion = np.array(run.metrics["confusion"], float)
    confusion /= confusion.sum()
    true, predicted, right = confusion.sum(axis=1), confusion.sum(axis=0), np.trace(confusion)
    spread = np.sqrt(max((1 - true @ true) * (1 - predicted @ predicted), 1e-12))
    error = max(1 - right, 0)
    return 100 * right, (right - true @ predicted) / spread, error, np.sqrt(error)


def labels_right(run: Result) -> float:
    """Gives the per cent of training labels that are right after the repair."""
    return 100 * (1 - sum(c["wrong_labels"] for c in run.clients) / run.data["train_rows"])

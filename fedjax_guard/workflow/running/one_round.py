"""Trains the models that need no rounds: the ELM, and a scikit-learn classifier on pooled rows."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import special

from fedjax_guard import elm, federated, models
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.elm.statistics import packed_size
from fedjax_guard.errors import InputError
from fedjax_guard.federated.evaluation import Evaluation
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.detector.classifier import ELM
from fedjax_guard.workflow.preparing import searching
from fedjax_guard.workflow.preparing.knots import knots
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running import scoring
from fedjax_guard.workflow.running.trained import Trained, other_logits, round_figures
from fedjax_guard.workflow.running.uploads import Uploads, as_sent
from fedjax_guard.workflow.settling.tolerance import TOLERATED, whole_clients

_SUSPICIOUS_RESTRAINT = 0.1
_NEVER = -1e4  # the logit of a class that training did not see


class _Fitted(NamedTuple):
    """A model as a function that scores rows, and what the server saw on the way."""

    evaluate: Callable[[tuple[np.ndarray, np.ndarray]], Evaluation]
    rejected: np.ndarray
    loss: float = math.nan
    sent_bytes: int = 0
    charges: Sequence[str | None] = ()
    tuning: dict[str, Any] | None = None
    variables: models.Variables | None = None
    cells: CellModel | None = None


def train_once(
    config: Config,
    prepared: Prepared,
    classes: Sequence[str],
    on_round: Callable[[int, float], None],
) -> Trained:
    """Does what `training.train` does, in a single round."""
    started, clients = time.perf_counter(), len(prepared.cohort.names)
    fitted = (_fit_elm if config.model == "elm" else _fit_estimator)(config, prepared, classes)
    scored = fitted.evaluate((prepared.test_features, prepared.test_labels))
    senders, rejected = np.arange(len(fitted.rejected)), fitted.rejected
    report = federated.Report(fitted.loss, senders, ~rejected, rejected, None)  # type: ignore[arg-type]
    fooled = prepared.triggered and fitted.evaluate(prepared.triggered).accuracy
    on_round(1, float(scored.accuracy))
    projected, on_training = other_logits(config, prepared, fitted.evaluate)
    return Trained(
        logits=np.asarray(scored.logits)[: len(prepared.test_labels)],
        projected_logits=projected,
        train_logits=on_training,
        rounds=[round_figures(report, scored, fooled)],
        rejections=np.resize(rejected, clients).astype(int),
        charges=fitted.charges or [None] * clients,
        sent_bytes=fitted.sent_bytes,
        seconds=time.perf_counter() - started,
        tuning=fitted.tuning,
        variables=fitted.variables,
        cells=fitted.cells,
    )


def _fit_elm(config: Config, prepared: Prepared, classes: Sequence[str]) -> _Fitted:
    cohort, pooled = prepared.cohort, config.algorithm == "pooled"
    settings, tuning = searching.elm_settings(config, cohort, len(classes))
    ridge, key = settings.pop("ridge"), randomness.key(config.seed, "model")
    layer = elm.random_layer(key, knots(config, cohort), **settings)
    uploads = as_sent(config, prepared, Uploads(layer, cohort, len(classes), pooled))

    if config.aggregator == "mean":
        total, rejected = _finite_sum(uploads)
        model, charges = elm.solve(layer, total, ridge=ridge), []
    else:
        liars = 0 if pooled else _liars(config, len(cohort.sizes))
        bounded = elm.solve_bounded(layer, uploads, liars, ridge=ridge)
        model, rejected = bounded.model, bounded.rejected
        charges = list(map(_charge, rejected, bounded.restraint))

    variables = models.Variables(jax.device_get((layer, model.readout)), ())
    guard = scoring.shared_cell_model(config, cohort)
    benign = scoring.guarded_class(config, classes)
    upload_bytes = packed_size(settings["hidden"], len(classes)) * layer.weights.itemsize
    return _Fitted(
        evaluate=lambda rows: scoring.scorer(ELM, rows, guard, benign)(variables),
        rejected=rejected,
        loss=float(model.readout.loss),
        sent_bytes=0 if pooled else len(rejected) * upload_bytes,
        charges=charges,
        tuning=tuning,
        variables=variables,
        cells=guard,
    )


def _finite_sum(uploads: Iterable[elm.Statistics]) -> tuple[elm.Statistics, np.ndarray]:
    """Adds up the statistics. As in any round, an upload that is not finite is ignored."""
    total, rejected = None, []
    for each in uploads:
        rejected.append(not all(np.isfinite(part).all() for part in each))
        counted = jax.tree.map(np.zeros_like, each) if rejected[-1] else each
        total = counted if total is None else elm.merge(total, counted)
    assert total is not None
    return total, np.array(rejected)


def _liars(config: Config, clients: int) -> int:
    """Counts the clients that may lie: the tolerated share, at least one, and under half."""
    share = TOLERATED if config.tolerated is None else config.tolerated
    return min(max(whole_clients(share, clients), int(share > 0)), (clients - 1) // 2)


def _charge(rejected: bool, restraint: float) -> str | None:
    if rejected:
        return "no rows could have produced its statistics"
    if restraint < _SUSPICIOUS_RESTRAINT:
        return "its statistics pulled the fit far harder than its peers'"
    return None


def _fit_estimator(config: Config, prepared: Prepared, classes: Sequence[str]) -> _Fitted:
    from sklearn.base import clone  # slow to import, and most runs do without it

    estimator = clone(parts.build("model", config, num_classes=len(classes)))
    with _blaming_model(config):
        estimator.fit(*prepared.cohort.whole())

    @_blaming_model(config)
    def evaluate(rows: tuple[np.ndarray, np.ndarray]) -> Evaluation:
        features, labels = rows
        logits = np.full((len(labels), len(classes)), _NEVER, np.float32)
        if hasattr(estimator, "predict_proba"):
            logits[:, estimator.classes_] = np.log(estimator.predict_proba(features).clip(1e-12))
        else:
            margins = estimator.decision_function(features)
            logits[:, estimator.classes_] = (
                margins if margins.ndim > 1 else np.outer(margins, [0, 1])
            )
        losses = -special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
        return Evaluation(np.mean(logits.argmax(axis=1) == labels), losses.mean(), logits)  # type: ignore[arg-type]

    return _Fitted(evaluate, rejected=np.zeros(1, bool))


@contextlib.contextmanager
def _blaming_model(config: Config) -> Iterator[None]:
    """Reports scikit-learn's refusal of some rows, such as too few, as bad input."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"--model={config.model}: {error}") from error

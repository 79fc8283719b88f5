"""Runs the rounds that a config asks for, and scores the model after each."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from fedjax_guard import federated, models
from fedjax_guard.federated import evaluation, mesh
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparation import Prepared


class Trained(NamedTuple):
    """The outcome of training.

    Attributes:
        logits: The last model's, for each test row.
        projected_logits: The same for the projected test rows, if there are any.
        rounds: The figures of each round.
        rejections: How many of each client's updates were not finite.
        sent_bytes: The size of all the updates that clients sent.
        seconds: The time that the rounds took, compilation and scoring included.
    """

    logits: np.ndarray
    projected_logits: np.ndarray | None
    rounds: list[dict[str, Any]]
    rejections: np.ndarray
    sent_bytes: int
    seconds: float


def train(
    config: Config, prepared: Prepared, classes: int, on_round: Callable[[int, float], None]
) -> Trained:
    """Trains, and calls `on_round` with the number of rounds done and the test accuracy."""
    started, cohort, devices = time.perf_counter(), prepared.cohort, mesh.all_devices()
    model, initialise = _model(parts.build("model", config, num_classes=classes))
    federation = _federation(
        model,
        parts.build("aggregator", config),
        *(parts.find(kind, getattr(config, kind)) for kind in ("optimizer", "server_optimizer")),
        config.server_learning_rate,
        int(cohort.sizes.max().clip(max=config.batch_size)),
        config.local_epochs,
        config.participation,
        config.chunk,
        config.score_clients,
    )
    stacked = federated.Clients(cohort.features, cohort.labels, cohort.starts, cohort.sizes)  # type: ignore[arg-type]
    clients = mesh.replicate(stacked, devices)
    test = evaluation.in_blocks(prepared.test_features, prepared.test_labels, devices)
    state = federation.init(initialise(randomness.key(config.seed, "model"), cohort.features[:2]))
    key = mesh.replicate(randomness.key(config.seed, "rounds"), devices)

    def launch(number: int) -> tuple[federated.Report, evaluation.Evaluation, Any]:
        nonlocal state
        state, report = federation.step(state, clients, key, _learning_rate(config, number))
        scored, local = evaluation.evaluate(model, devices, state.variables, test), None
        if report.models is not None:
            local = evaluation.accuracies(model, devices, report.models, test)
        return report._replace(models=None), scored, local

    rounds, rejections, running = [], np.zeros(len(cohort.names), int), launch(0)
    for done in range(1, config.rounds + 1):
        report, scored, local = running
        if done < config.rounds:
            running = launch(done)  # the devices go on while this round is read
        report, local = jax.device_get((report, local))
        rounds.append(_figures(report, scored, local))
        rejections[report.clients[report.rejected]] += 1
        on_round(done, rounds[-1]["global_accuracy"])

    sent = int(sum(each["accepted_updates"] + each["rejected_updates"] for each in rounds))
    logits = np.asarray(scored.logits)[: len(prepared.test_labels)]
    projected = None
    if prepared.projected_features is not None:
        test = evaluation.in_blocks(prepared.projected_features, prepared.test_labels, devices)
        scored = evaluation.evaluate(model, devices, state.variables, test)
        projected = np.asarray(scored.logits)[: len(logits)]
    model_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(state.variables))
    return Trained(
        logits, projected, rounds, rejections, sent * model_bytes, time.perf_counter() - started
    )


def _figures(report: federated.Report, scored: evaluation.Evaluation, local: Any) -> dict[str, Any]:
    accuracies = [] if local is None else local[report.accepted]
    return {
        "global_accuracy": float(scored.accuracy),
        "best_client_accuracy": max(accuracies, default=None),
        "worst_client_accuracy": min(accuracies, default=None),
        "train_loss": float(report.loss),
        "test_loss": float(scored.loss),
        "accepted_updates": report.accepted.sum(),
        "rejected_updates": report.rejected.sum(),
    }


def _learning_rate(config: Config, number: int) -> float:
    if config.schedule == "constant":
        return config.learning_rate
    return config.learning_rate * (1 + math.cos(math.pi * number / config.rounds)) / 2


# Runs that differ only in numbers such as the seed or the learning rate get the same objects from
# these two caches, and so share their compiled code.
@functools.lru_cache(maxsize=16)
def _model(module: Any) -> tuple[models.Model, Callable[..., models.Variables]]:
    model = models.from_flax(module)
    return model, jax.jit(model.init)


@functools.lru_cache(maxsize=16)
def _federation(
    model: models.Model,
    aggregator: Any,
    optimizer: Any,
    server_optimizer: Any,
    server_learning_rate: float,
    batch_size: int,
    epochs: int,
    participation: float,
    chunk: int | None,
    keep_models: bool,
) -> federated.Federation:
    return federated.fedavg(
        federated.local_sgd(model, optimizer(1.0), batch_size, epochs),
        aggregator=aggregator,
        server_optimizer=server_optimizer(server_learning_rate),
        selector=federated.uniform(participation) if participation < 1 else None,
        chunk=chunk,
        keep_models=keep_models,
    )

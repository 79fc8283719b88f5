"""The record of a run, as `results.json` holds it."""

import dataclasses
import importlib.metadata
import itertools
import os
import platform
from typing import Any

import jax
import numpy as np

from fedjax_guard import __version__
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.plain import plain
from fedjax_guard.workflow.preparing import cross_check
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.preparing.screening import SUSPECTED, with_charge
from fedjax_guard.workflow.private.budget import account, budget
from fedjax_guard.workflow.running import metering
from fedjax_guard.workflow.running.trained import Trained
from fedjax_guard.workflow.storing.measuring import measure


@dataclasses.dataclass(frozen=True)
class Result:
    """One run's entry in `results.json`. `docs/results-format.md` describes the fields."""

    name: str
    config: dict[str, Any]
    guards: list[str]
    data: dict[str, Any]
    metrics: dict[str, Any]
    projected_metrics: dict[str, Any] | None
    clients: list[dict[str, Any]]
    privacy: dict[str, Any] | None
    communication: dict[str, Any]
    rounds: list[dict[str, Any]]
    histograms: list[dict[str, Any]]
    seconds: dict[str, Any]
    environment: dict[str, Any]
    scores_file: str
    train_metrics: dict[str, Any] | None = None
    selection: dict[str, Any] | None = None
    tuning: dict[str, Any] | None = None
    detector_file: str | None = None
    extended_after: list[int] | None = None


def record(
    name: str,
    config: Config,
    source: dict[str, Any],
    prepared: Prepared,
    trained: Trained,
    scores_file: str,
) -> Result:
    """Puts a finished run into plain values. `source` describes the table that it read."""
    cohort, repairs, relabellings = prepared.cohort, prepared.repairs, prepared.relabellings
    measured, projected, on_training = (
        None if logits is None else measure(labels, logits, source["classes"], config)
        for labels, logits in (
            (prepared.test_labels, trained.logits),
            (prepared.test_labels, trained.projected_logits),
            (cohort.holdings.join(cohort.labels), trained.train_logits),
        )
    )
    privacy, spent = None, list[float | None]([None]) * len(trained.rounds)
    if known := prepared.survey:
        privacy, spent = account(config, budget(config, known.paid, known.client_rows), len(spent))
        privacy["classes"] = known.classes
    config = as_recorded(config, len(cohort.sizes))
    fields = {
        "name": name,
        "config": vars(config),
        "guards": _guards(config),
        "data": {
            **source,
            "train_rows": sum(prepared.dealt_sizes),
            "test_rows": len(prepared.test_labels),
            "features": prepared.columns,
        },
        "metrics": measured
        and measured | {"backdoor_success": trained.rounds[-1]["backdoor_success"]},
        "projected_metrics": projected and projected | {"backdoor_success": None},
        "clients": _clients(config, prepared, trained),
        "privacy": privacy,
        "communication": {
            "uplink_bytes": trained.sent_bytes,
            "uncompressed_bytes": trained.sent_bytes,
            **metering.totals(trained.rounds),
            "tiers": trained.tiers,
        },
        "rounds": [
            figures
            | {
                "repair_loss": relabellings.lowest_loss(cohort.sizes, done),
                "epsilon": spent[done - 1],
            }
            for done, figures in enumerate(trained.rounds, 1)
        ],
        "histograms": prepared.histograms,
        "seconds": {
            **prepared.seconds,
            "train": trained.seconds,
            "repair_repeats": [
                *map(sum, itertools.zip_longest(repairs.seconds, relabellings.seconds, fillvalue=0))
            ],
        },
        "environment": environment(),
        "scores_file": scores_file,
        "train_metrics": on_training,
        "selection": prepared.selection,
        "tuning": trained.tuning,
        "extended_after": trained.extended_after,
    }
    return Result(**plain(fields))


def as_recorded(config: Config, clients: int) -> Config:
    """Gives a config as its result holds it: as it turned out, and without its secret."""
    checked = config.cross_check if cross_check.runs(config, clients) else "none"
    return config.replace(clients=clients, cross_check=checked, noise_seed=None)


def environment() -> dict[str, Any]:
    """Describes the software and the devices."""
    libraries = ("jax", "jaxlib", "flax", "optax", "numpy", "pyarrow")
    return {
        "python": platform.python_version(),
        "fedjax_guard": __version__,
        **{name: importlib.metadata.version(name) for name in libraries},
        "devices": [device.device_kind for device in jax.devices()],
        "cores": os.cpu_count(),
    }


def _clients(config: Config, prepared: Prepared, trained: Trained) -> list[dict[str, Any]]:
    cohort, repairs, relabellings = prepared.cohort, prepared.repairs, prepared.relabellings
    attacks = parts.names("attack", config)
    return [
        {
            "name": cohort.names[client],
            "rows": prepared.dealt_sizes[client],
            "poisoned": client in prepared.poisoned,
            "attack": attacks[prepared.victims[client].role]
            if client in prepared.poisoned
            else None,
            "suspected": finding.verdict == SUSPECTED,
            **finding._asdict(),
            "changed_cells": repairs.changed.get(client, None if client in repairs.info else 0),
            "repair": _repair_info(repairs.info.get(client)),
            "changed_labels": relabellings.changed[client],
            "wrong_labels": prepared.wrong_labels[client],
            "label_repair": relabellings.info.get(client) or None,
            "rejected_updates": trained.rejections[client],
        }
        for client, finding in enumerate(map(with_charge, prepared.findings, trained.charges))
    ]


def _guards(config: Config) -> list[str]:
    if config.defenses == "none":
        return []
    pooled = " (pooled)" if config.rpca_scope == "pooled" else ""
    repair = [] if config.repair == "none" else [f"{config.repair}{pooled}"]
    named = "bounded" if config.model == "elm" else str(config.aggregator)
    rule = [] if config.aggregator == "mean" else [named]
    second = ["second_look"] if config.backdoor_guard != "none" else []
    scaler = ["scaler"] if config.scaler_guard else []
    jury = ["cross_check"] if config.cross_check == "elm" else []
    screen = ["screen"] if config.privacy == "none" or repair else []
    return [*scaler, *screen, *repair, *jury, *config.pre_aggregators, *rule, *second]


def _repair_info(info: dict[str, Any] | None) -> dict[str, Any] | None:
    if info and "history" in info:
        return info | {"history": info["history"][np.isfinite(info["history"])]}
    return info or None

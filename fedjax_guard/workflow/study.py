"""Runs named configs that share a folder, their data, their repairs and their compiled code."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import SECTIONS, Config, TrainingOptions
from fedjax_guard.workflow.fingerprints import identify
from fedjax_guard.workflow.learners import fits_at_once
from fedjax_guard.workflow.memo import Memo
from fedjax_guard.workflow.one_round import train_once
from fedjax_guard.workflow.planning import Plan, plan
from fedjax_guard.workflow.preparation import Prepared, prepare
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.results import Result, record
from fedjax_guard.workflow.searching import narrow
from fedjax_guard.workflow.store import Store, open_store
from fedjax_guard.workflow.training import train

_BEFORE_TRAINING = SECTIONS[: SECTIONS.index(TrainingOptions)]


class Study(NamedTuple):
    """The folder that holds `results.json`, and the runs in the order asked for."""

    folder: Path
    runs: list[Result]


@contextlib.contextmanager
def conduct(configs: Mapping[str, Config], data: Any, progress: Progress) -> Iterator[Study]:
    """Runs what the folder lacks, storing each run as it ends, and then lends out the folder."""
    plans = plan(configs, data, progress)
    identity, names = identify(plans), list(configs)
    folder = Path(plans[0].config.out or Path("runs") / identity.fingerprint[:12]).expanduser()
    with open_store(folder, identity) as store:
        plans = [each for each in plans if not _is_finished(each, store)]
        if len(plans) < len(names):
            progress.note(f"{folder} already holds {len(names) - len(plans)} of {len(names)} runs.")
        for name, config, source, prepared in _prepared(plans, names, progress):
            show = functools.partial(_show_round, progress, _title(name, names), config.rounds)
            checkpoints = store.checkpoints(names.index(name), config.checkpoint_seconds)
            if done := checkpoints.rounds_done:
                progress.note(f"{name} carries on from round {done:,} of {config.rounds:,}.")
            if fits_at_once(config, len(source["classes"])):
                trained = train_once(config, prepared, source["classes"], show)
            else:
                trained = train(config, prepared, source["classes"], show, checkpoints)
            scores = {
                "classes": np.array(source["classes"]),
                "rows": prepared.test_rows,
                "labels": prepared.test_labels,
                "probabilities": special.softmax(trained.logits, axis=1),
            }
            settled, scores_file = config.replace(out=folder), f"scores/{names.index(name)}.npz"
            store.add(record(name, settled, source, prepared, trained, scores_file), scores)
            del prepared  # so that two runs' rows are never held at once
        yield Study(folder, [store.runs[name] for name in names])


def _is_finished(plan: Plan, store: Store) -> bool:
    stored = store.runs.get(plan.name)
    return stored is not None and stored.config["rounds"] == plan.config.rounds


def _prepared(
    plans: list[Plan], names: list[str], progress: Progress
) -> Iterator[tuple[str, Config, dict[str, Any], Prepared]]:
    """Prepares each run's rows, unless the run before had the same. Consumes `plans`."""
    key, prepared, memo = None, None, Memo() if len(plans) > 1 else None
    while plans:
        name, config, (table, source, _) = plans.pop(0)
        progress.work(_title(name, names), 0, config.rounds, "preparing")
        named = [  # a user's part may take any flag
            parts.options_for(kind, config, part)
            for kind in ("attack", "repair")
            for part in parts.names(kind, config)
        ]
        needs = (
            config.values(*_BEFORE_TRAINING),
            named,
            config.attack_is_intermittent,
            config.benign,
        )
        if prepared is None or needs != key:
            prepared = None
            key, prepared = (
                needs,
                narrow(config, prepare(config, table, memo), len(source["classes"])),
            )
        del table  # the last run has no more use for it
        yield name, config, source, prepared


def _title(name: str, names: list[str]) -> str:
    return f"[{names.index(name) + 1}/{len(names)}] {name}" if len(names) > 1 else name


def _show_round(progress: Progress, title: str, rounds: int, done: int, accuracy: float) -> None:
    progress.work(title, done, rounds, f"accuracy {accuracy:.2%}")

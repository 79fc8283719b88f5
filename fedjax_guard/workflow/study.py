"""Runs named configs that share a folder, their data, their repairs and their compiled code."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.workflow import parts
from fedjax_guard.workflow.compiled import make_room
from fedjax_guard.workflow.config import SECTIONS, Config, TrainingOptions
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.memo import Memo
from fedjax_guard.workflow.preparing.portions import take_portion
from fedjax_guard.workflow.preparing.preparation import Prepared, prepare_portion
from fedjax_guard.workflow.preparing.searching import narrow
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running.one_round import train_once
from fedjax_guard.workflow.running.trained import Trained
from fedjax_guard.workflow.running.training import train
from fedjax_guard.workflow.settling.learners import fits_at_once
from fedjax_guard.workflow.settling.planning import Plan, plan
from fedjax_guard.workflow.storing.checkpoints import Checkpoints
from fedjax_guard.workflow.storing.differences import differences
from fedjax_guard.workflow.storing.fingerprints import Identity, identify
from fedjax_guard.workflow.storing.partitions import save_partitions
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.storing.saving import discard_secret, save_run
from fedjax_guard.workflow.storing.secret import keep_secret, recall_secret
from fedjax_guard.workflow.storing.store import Compare, Store, open_store

_BEFORE_TRAINING = SECTIONS[: SECTIONS.index(TrainingOptions)]


class Study(NamedTuple):
    """The folder that holds `results.json`, and the runs in the order asked for."""

    folder: Path
    runs: list[Result]


@contextlib.contextmanager
def conduct(configs: Mapping[str, Config], data: Any, progress: Progress) -> Iterator[Study]:
    """Runs what the folder lacks, storing each run as it ends, and then lends out the folder."""
    with hosts.together():
        plans = plan(configs, data, progress)
    hosts.require_same({"flags or data": (identity := identify(plans)).fingerprint[:12]})
    with hold_folder(plans[0].config, identity, functools.partial(differences, plans)) as store:
        save_partitions(plans, progress)
        yield carry_out(store, plans, progress)


def hold_folder(
    config: Config, identity: Identity, compare: Compare | None = None
) -> contextlib.AbstractContextManager[Store]:
    """Opens the folder that a config names, or else the one that the fingerprint does."""
    folder = Path(config.out or Path("runs") / identity.fingerprint[:12])
    return open_store(folder.expanduser(), identity, compare)


def carry_out(store: Store, plans: list[Plan], progress: Progress) -> Study:
    """Runs the plans that the store lacks. Consumes `plans`, so that their tables can be freed."""
    names = [each.name for each in plans]
    _discard_spent_secrets(store, plans)
    plans[:] = [each for each in plans if not _is_finished(each, store)]
    if held := len(names) - len(plans):
        progress.note(f"{store.folder} already holds {held} of {len(names)} runs.")
    for name, config, source, prepared in _prepared(store, plans, names, progress):
        number = names.index(name)
        checkpoints = store.checkpoints(number, config.checkpoint_seconds)
        if done := checkpoints.rounds_done:
            progress.note(f"{name} carries on from round {done:,} of {config.rounds:,}.")
        show = functools.partial(_show_round, progress, _title(name, names), config.rounds)
        trained = fit(config, prepared, source["classes"], show, checkpoints)
        save_run(store, number, name, config, source, prepared, trained)
        del prepared  # so that two runs' rows are never held at once
    return Study(store.folder, [store.runs[name] for name in names])


def fit(
    config: Config,
    prepared: Prepared,
    classes: Sequence[str],
    on_round: Callable[[int, float], None] = lambda done, accuracy: None,
    checkpoints: Checkpoints | None = None,
) -> Trained:
    """Trains any model, in rounds or at once."""
    make_room()
    if fits_at_once(config, len(classes)):
        return train_once(config, prepared, classes, on_round)
    return train(config, prepared, classes, on_round, checkpoints)


def needs(config: Config) -> tuple:
    """Gives a key that is equal for the runs that can train on the same prepared rows."""
    named = [  # a user's part may take any flag
        parts.options_for(kind, config, part)
        for kind in ("attack", "repair")
        for part in parts.names(kind, config)
    ]
    return config.values(*_BEFORE_TRAINING), named, config.attack_is_intermittent, config.benign


def _is_finished(plan: Plan, store: Store) -> bool:
    stored = store.runs.get(plan.name)
    return stored is not None and stored.config["rounds"] == plan.config.rounds


def _discard_spent_secrets(store: Store, plans: list[Plan]) -> None:
    """A private run may have been stopped between storing its result and deleting its secret."""
    for number, each in enumerate(plans):
        if _is_finished(each, store):
            discard_secret(store, number, each.config)


def _prepared(
    store: Store, plans: list[Plan], names: list[str], progress: Progress
) -> Iterator[tuple[str, Config, dict[str, Any], Prepared]]:
    """Prepares each run's rows, unless the run before had the same. Consumes `plans`."""
    key, prepared, memo = None, None, Memo() if len(plans) > 1 else None
    while plans:
        name, config, (table, source, _) = plans.pop(0)
        progress.work(_title(name, names), 0, config.rounds, "preparing")
        private = config.privacy != "none"  # two runs must never share a secret
        checkpoints = store.checkpoints(names.index(name), config.checkpoint_seconds)
        portion = None
        if private or needs(config) != key:
            secret = recall_secret(checkpoints, config.noise_seed) if private else None
            key, prepared = needs(config), None
            portion = take_portion(config, table, secret=secret)
        del table  # the last run has no more use for it
        if portion:
            prepared, portion = prepare_portion(config, portion, memo), None
            prepared = narrow(config, prepared, len(source["classes"]))
        assert prepared is not None
        if prepared.survey:
            keep_secret(checkpoints, prepared.survey.secret, config.noise_seed)
        yield name, config, source, prepared


def _title(name: str, names: list[str]) -> str:
    return f"[{names.index(name) + 1}/{len(names)}] {name}" if len(names) > 1 else name


def _show_round(progress: Progress, title: str, rounds: int, done: int, accuracy: float) -> None:
    progress.work(title, done, rounds, f"accuracy {accuracy:.2%}")

"""Runs one config, or several that share a folder, their data and their compiled code."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fedjax_guard.errors import InputError, suggest
from fedjax_guard.workflow import config as sections
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.loading import Loaded, load
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.preparation import Prepared, deal, prepare
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.results import Result, record
from fedjax_guard.workflow.settle import fill, settle, settle_with
from fedjax_guard.workflow.store import open_store
from fedjax_guard.workflow.training import train

_BEFORE_TRAINING = sections.SECTIONS[: sections.SECTIONS.index(sections.TrainingOptions)]
_NO_BEARING_ON_RESULTS = ("data", "out", "chunk")


class Study(NamedTuple):
    """The folder that holds `results.json`, and the runs in the order asked for."""

    folder: Path
    runs: list[Result]


def run(config: Config | Mapping[str, Any] | None = None, data: Any = None) -> Result:
    """Does all that `fedjax-guard train` does, in this process and without printing.

    Args:
        config: A `Config`, or a dict of its options.
        data: A path, a DataFrame, a dict of columns, or a pair (features, labels). By default,
            what the config's `data` names.

    Returns:
        The run's record, which is also in `results.json` in the folder `result.config["out"]`.

    Raises:
        InputError: The data or the options cannot be used.
    """
    return run_study({"train": _as_config(config)}, data).runs[0]


def run_study(
    configs: Mapping[str, Config], data: Any = None, progress: Progress | None = None
) -> Study:
    """Runs named configs into one folder, the first config's `out`.

    Every config is checked before any trains. Each run is stored as it ends, and runs that the
    folder already holds are not repeated, so an interrupted study carries on.
    """
    progress = progress or Progress()
    if isinstance(data, str | os.PathLike):
        configs, data = {name: c.replace(data=data) for name, c in configs.items()}, None
    plans = _plan(configs, data, progress)
    fingerprint = _fingerprint(plans)
    folder = Path(plans[0].config.out or Path("runs") / fingerprint[:12]).expanduser()
    names = [plan.name for plan in plans]
    with open_store(folder, fingerprint) as store:
        if store.runs:
            progress.note(f"{folder} already holds {len(store.runs)} of {len(plans)} runs.")
        plans = [plan for plan in plans if plan.name not in store.runs]
        for name, config, source, prepared in _prepared(plans, progress):
            trained = train(config, prepared, len(source["classes"]), progress.advance)
            scores = {
                "classes": np.array(source["classes"]),
                "rows": prepared.test_rows,
                "labels": prepared.test_labels,
                "probabilities": special.softmax(trained.logits, axis=1),
            }
            settled, scores_file = config.replace(out=folder), f"scores/{names.index(name)}.npz"
            store.add(record(name, settled, source, prepared, trained, scores_file), scores)
            del prepared  # so that two runs' rows are never held at once
        return Study(folder, [store.runs[name] for name in names])


class _Plan(NamedTuple):
    name: str
    config: Config
    loaded: Loaded


def _as_config(config: Config | Mapping[str, Any] | None) -> Config:
    if isinstance(config, Config):
        return config
    known = [field.name for field in dataclasses.fields(Config)]
    for name in config or {}:
        if name not in known:
            raise InputError(f"{name}: no such option. {suggest(name, known)}")
    return Config(**(config or {}))


def _plan(configs: Mapping[str, Config], data: Any, progress: Progress) -> list[_Plan]:
    """Reads each table once, and settles and checks each config against it."""
    if not configs:
        raise InputError("A study needs at least one config.")
    plans, tables, dealt = [], {}, set()
    for name, config in [(name, settle(config)) for name, config in configs.items()]:
        key = config.values(sections.DataOptions)
        if key not in tables:
            tables[key] = load(config, data)
            _describe(tables[key], progress)
        loaded = tables[key]
        config = settle_with(fill(config, **loaded.settled), loaded.table)
        if (key := config.values(sections.DataOptions, sections.ClientOptions)) not in dealt:
            deal(config, loaded.table)
            dealt.add(key)
        plans.append(_Plan(name, config, loaded))

    adapted = [
        f"--{option}={as_text(value)}"
        for option, value in vars(plans[0].config).items()
        if value is not None
        and all(getattr(given, option) is None for given in configs.values())
        and all(getattr(plan.config, option) == value for plan in plans)
    ]
    if adapted:
        progress.note(f"Unset options became {' '.join(adapted)}")
    return plans


def _describe(loaded: Loaded, progress: Progress) -> None:
    table = loaded.table
    for note in table.notes:
        progress.note(note)
    progress.note(
        f"Using {len(table):,} rows of {table.source}: {len(table.names):,} number columns, "
        f"{len(table.text):,} text columns, {len(table.labels.names):,} classes."
    )


def _fingerprint(plans: list[_Plan]) -> str:
    """Hashes what decides the results. Defaults are left out, so new options rename no folder."""
    defaults, digest = vars(Config()), hashlib.sha256()
    for name, config, loaded in plans:
        chosen = {
            option: value
            for option, value in sorted(vars(config).items())
            if value != defaults[option] and option not in _NO_BEARING_ON_RESULTS
        }
        digest.update(repr((name, chosen, loaded.digest)).encode())
    return digest.hexdigest()


def _prepared(
    plans: list[_Plan], progress: Progress
) -> Iterator[tuple[str, Config, dict[str, Any], Prepared]]:
    """Prepares each run's rows, unless the run before had the same. Consumes `plans`."""
    key, prepared = None, None
    while plans:
        name, config, loaded = plans.pop(0)
        progress.begin(name, config.rounds)
        if prepared is None or key != config.values(*_BEFORE_TRAINING):
            prepared = None
            key, prepared = config.values(*_BEFORE_TRAINING), prepare(config, loaded.table)
        source = {
            "source": loaded.table.source,
            "sha256": loaded.digest,
            "duplicates_dropped": loaded.duplicates,
            "classes": loaded.table.labels.names,
            "notes": loaded.table.notes,
        }
        del loaded  # the last run has no more use for the table
        yield name, config, source, prepared

"""Checks every config of a study against its data, before anything trains."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import optax

from fedjax_guard.data.encoding import note_on_categories
from fedjax_guard.data.table import Table
from fedjax_guard.defenses import Repair
from fedjax_guard.errors import InputError
from fedjax_guard.models.adapter import is_flax
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.blame import blaming
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.dealing import Deal, deal
from fedjax_guard.workflow.preparing.loading import Loaded, load
from fedjax_guard.workflow.preparing.repairing import build_repair
from fedjax_guard.workflow.private.checking import check_on_table
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running.profiles import profile_of
from fedjax_guard.workflow.settling.adapting import may_read_rows, settle_on_rows
from fedjax_guard.workflow.settling.attack import settle_attackers
from fedjax_guard.workflow.settling.census import Census
from fedjax_guard.workflow.settling.learners import fits_at_once, settle_at_once
from fedjax_guard.workflow.settling.notes import (
    Notes,
    caveats,
    note_on_rare,
    note_on_second_look,
    note_on_table,
    note_on_unset,
)
from fedjax_guard.workflow.settling.settle import settle, settle_with
from fedjax_guard.workflow.settling.sizing import check_memory
from fedjax_guard.workflow.settling.splitting import check_edge_servers
from fedjax_guard.workflow.settling.tables import Tables
from fedjax_guard.workflow.settling.tolerance import settle_rule


class Plan(NamedTuple):
    """A run that is ready to start: its name, its settled config and its table."""

    name: str
    config: Config
    loaded: Loaded


def plan(
    configs: Mapping[str, Config],
    data: Any,
    progress: Progress,
    *,
    load: Callable[[Config, Any, Progress], Loaded] = load,
    deal: Callable[[Config, Table], Deal] = deal,
) -> list[Plan]:
    """Reads each table once, and settles and checks each config against it."""
    if not configs:
        raise InputError("A study needs at least one config.")
    settled = {}
    for name, config in configs.items():
        with blaming(name, len(configs)):
            settled[name] = settle(config)

    tables, notes = Tables(lambda config: load(config, data, progress), deal), Notes(progress)
    plans, warnings = list[Plan](), list[str | None]()
    for name, config in settled.items():
        read = tables.read(config)
        notes.say(*read.table.notes)
        with blaming(name, len(configs)):
            config = fill(config, **read.settled)
            loaded = tables.vetted(config, read)
            table = loaded.table
            notes.say(*table.notes, note_on_table(table))
            config, census = _settle_on(configs[name], config, table, tables)
        if not plans and may_read_rows(config):
            notes.say(note_on_rare(table.labels.names, census.counts), note_on_categories(table))
        plans.append(Plan(name, config, loaded.noting(note_on_second_look(configs[name], config))))
        warnings += caveats(configs[name], config, len(census.clients))

    unset = note_on_unset(list(configs.values()), [each.config for each in plans])
    notes.say(unset, *warnings)
    return plans


def _settle_on(
    given: Config, config: Config, table: Table, tables: Tables
) -> tuple[Config, Census]:
    """Settles what depends on the table, and refuses what cannot run on it."""
    config = settle_with(config, table)
    clients = len(tables.census(config, table).clients)
    config = settle_rule(settle_attackers(config, table, clients), clients)
    census = tables.census(config, table)  # a rule may take root rows from the clients
    config = settle_at_once(config, table, clients)
    check_edge_servers(config, clients)
    if config.split_learning == "v2":
        hosts.require_one("--split_learning=v2, in which the clients train in turn,")
    _check_parts(config, table.labels.names)
    if config.device_profile:
        profile_of(config, census.clients)
    config = settle_on_rows(given, config, census)
    check_memory(config, census, len(table))
    check_on_table(config, table, census)
    return config, census


def _check_parts(config: Config, classes: Sequence[str]) -> None:
    """Builds each part once, so that a user's own fails here and not halfway through a study."""
    if parts.find("repair", str(config.repair)):
        repair = build_repair(config, classes)
        parts.require_type(repair, Repair, "repair", config.repair)
    if not fits_at_once(config, len(classes)):
        model = parts.build("model", config, num_classes=len(classes))
        duty = "be a Flax module's class, or return a module or a scikit-learn classifier"
        parts.require(is_flax(model), "model", config.model, duty)
    for kind in ("optimizer", "server_optimizer"):
        try:
            optimizer = parts.find(kind, getattr(config, kind))(1.0)
        except TypeError:
            optimizer = None
        sound = isinstance(optimizer, optax.GradientTransformation)
        parts.require(
            sound, kind, getattr(config, kind), "map a learning rate to an Optax optimiser"
        )

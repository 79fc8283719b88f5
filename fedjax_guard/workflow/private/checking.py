"""Refuses, before anything trains, a private run that its table or its model rules out."""

import itertools

import jax
import numpy as np

from fedjax_guard import models
from fedjax_guard.data.categories import key
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError, listed
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.private.budget import budget
from fedjax_guard.workflow.private.settling import check_guarantee
from fedjax_guard.workflow.private.survey import outputs_for, read_public, to_pay
from fedjax_guard.workflow.settling.census import Census


def check_on_table(config: Config, table: Table, census: Census) -> None:
    """Checks the model, the public rows, the declared classes and the budget."""
    if config.privacy == "none":
        return
    check_guarantee(config)  # again, since a user's rule may have asked for root rows
    if config.guaranteed:
        _check_columns(config, table)
    module = parts.build("model", config, num_classes=len(census.counts))
    rows = np.zeros((2, census.features), np.float32)
    variables = jax.eval_shape(models.from_flax(module).init, jax.random.key(0), rows)
    if jax.tree.leaves(variables.statistics):
        raise InputError(
            f"--privacy={config.privacy} excludes --model={config.model}: its BatchNorm statistics "
            "mix rows, and noise could make their variances negative."
        )
    public = read_public(config, table)
    if declared := config.classes or (public and public.labels.names):
        flag = f"--classes={as_text(declared)}" if config.classes else "--public_data"
        if len({*map(key, declared)}) < len(declared):
            raise InputError(f"{flag}: names a class twice.")
        if np.sum(outputs_for(declared, table.labels.names) < len(declared)) < 2:
            raise InputError(f"{flag}: names fewer than two of the classes of {table.source}.")
    budget(config, to_pay(config, table), float(census.sizes.mean()))


def _check_columns(config: Config, table: Table) -> None:
    """An empty column is left out, so one that a single unit fills would give that unit away."""
    unit, units = "row", np.arange(len(table))
    if config.privacy == "client" and config.partition == "column" and table.groups:
        unit, units = "client", table.groups.codes
    filled = itertools.chain(
        zip(table.names, (~np.isnan(column) for column in table.numbers.T), strict=True),
        ((name, column.codes >= 0) for name, column in table.text.items()),
    )
    if lone := [name for name, rows in filled if rows.any() and not np.ptp(units[rows])]:
        raise InputError(
            f"Only one {unit} fills {listed(lone)}, so the detector's columns would give that "
            f"{unit} away. Leave such columns out with --drop."
        )

"""Reads the table that a config names, by its recipe."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fedjax_guard.data import edge_iiot, nbaiot_files
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.duplicates import drop_duplicates
from fedjax_guard.data.reading import read_columns
from fedjax_guard.data.recipes import NO_RECIPE, Recipe
from fedjax_guard.data.sampling import sample_strata
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.synthetic import synthetic_traffic
from fedjax_guard.data.table import Table, find_column, make_table, members
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import DOWNLOAD, SYNTHETIC, Config, fill
from fedjax_guard.workflow.progress import Progress


class Loaded(NamedTuple):
    """A table, its description for `results.json`, and the options that reading it settled."""

    table: Table
    source: dict[str, Any]
    settled: dict[str, Any]


def load(config: Config, data: Any = None, progress: Progress | None = None) -> Loaded:
    """Reads `data` if given (a DataFrame, a dict of columns or arrays), else `config.data`."""
    table, config, recipe = _table(config, data, progress or Progress())
    if config.max_rows is not None and config.max_rows < len(table):
        table = _sample(table, config.max_rows)
    if recipe and config.leaks == "remove" and table.source != SYNTHETIC:
        table = recipe.remove_leaks(table)
    rows = len(table)
    if config.duplicates == "drop":
        table = drop_duplicates(table)
    duplicates = rows - len(table)
    table = recipe.draw(table) if recipe else table
    source = {
        "source": table.source,
        "synthetic": table.source == SYNTHETIC,
        "sha256": table.digest(),
        "duplicates_dropped": duplicates,
        "classes": table.labels.names,
        "notes": table.notes,
    }
    settled = {name: getattr(config, name) for name in ("dataset", "label", "client_column")}
    return Loaded(table, source, settled)


def _columns(config: Config, data: Any, progress: Progress) -> tuple[str, Columns, list[str]]:
    """Gives the source's name, its columns, and notes on reading them."""
    if data is not None:
        return _read(config, data)
    if config.data == SYNTHETIC:
        note = "The data is synthetic: these figures say nothing about real traffic."
        return SYNTHETIC, synthetic_traffic(config.synthetic_rows), [note]
    path = (
        nbaiot_files.fetch(progress.work)
        if config.data == DOWNLOAD
        else Path(config.data).expanduser()
    )
    if path.is_dir() and edge_iiot.packet_files(path):
        return config.data, *edge_iiot.read_folder(path, config.max_rows, progress.work)
    if nbaiot_files.is_collection(path):
        return config.data, *nbaiot_files.read_collection(path, config.max_rows, progress.work)
    return _read(config, config.data)


def _read(config: Config, data: Any) -> tuple[str, Columns, list[str]]:
    source = open_source(data, config.header, config.label or "label")
    recipe = recipe_for(config.dataset or _recognise(source.names), source.names) or NO_RECIPE
    names = dict(zip(recipe.names or source.names, source.names, strict=True))
    verbatim = []
    for name in filter(
        None, [config.label or recipe.label, config.client_column, config.time_column]
    ):
        with contextlib.suppress(InputError):  # the recipe may derive it
            verbatim.append(names[find_column("", name, names, "")])
    return source.name, read_columns(source, verbatim), source.notes


def _table(config: Config, data: Any, progress: Progress) -> tuple[Table, Config, Recipe | None]:
    source, columns, notes = _columns(config, data, progress)
    if source == SYNTHETIC:
        config = fill(config, dataset="none", client_column="device")
    config = fill(config, dataset=_recognise(tuple(columns)))
    dropped: list[str] = []
    if recipe := recipe_for(config.dataset, tuple(columns)):
        if missing := recipe.missing(columns):
            raise InputError(
                f"--dataset={config.dataset}: {source} lacks {len(missing)} of that data set's "
                f"columns, such as {missing[0]!r}."
            )
        group = next((name for name in columns if name.casefold() == recipe.group), None)
        config = fill(config, label=recipe.label, client_column=group)
        columns, mended = recipe.tidy(
            dict(zip(recipe.names or columns, columns.values(), strict=True))
        )
        unusable = {name.casefold() for name in recipe.labels}
        unusable |= {name.casefold() for name in recipe.leaking if config.leaks == "remove"}
        dropped = [name for name in columns if name.casefold() in unusable]
        said = [f"Not used as features: {', '.join(dropped)}."] if dropped else []
        notes = [*notes, *mended, *said, *filter(None, [recipe.credit])]
    label = config.label or "label"
    table = make_table(
        columns,
        source,
        label=label,
        group=config.client_column,
        time=config.time_column,
        drop=[*config.drop, *dropped],
        notes=notes,
    )
    return table, config.replace(label=label), recipe


def recipe_for(dataset: str | None, columns: tuple[str, ...]) -> Recipe | None:
    """Builds the recipe that `--dataset` names, for a table with these columns."""
    return parts.build("dataset", Config(dataset=dataset or "none"), columns=columns)


def _recognise(columns: tuple[str, ...]) -> str:
    for name in parts.PARTS["dataset"]:
        recipe = recipe_for(name, tuple(columns))
        if recipe and recipe.columns and not recipe.missing(columns):
            return name
    return "none"


def _sample(table: Table, max_rows: int) -> Table:
    strata = members(table.strata(), np.arange(len(table)))
    picks = sample_strata(np.array([len(rows) for rows in strata]), max_rows)
    kept = np.concatenate([rows[pick] for rows, pick in zip(strata, picks, strict=True)])
    note = f"Sampled {max_rows:,} rows of {len(table):,}, within device and class."
    return table.take(np.sort(kept), note)

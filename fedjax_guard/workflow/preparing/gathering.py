"""Gets the columns of the data that a config names, or of a sample of its rows."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.data import capacity, edge_iiot, nbaiot_files
from fedjax_guard.data.cells import Cells, Columns
from fedjax_guard.data.reading import read_columns
from fedjax_guard.data.recipes import NO_RECIPE, Recipe
from fedjax_guard.data.sampling import Sample, note_on_sample
from fedjax_guard.data.sources import Source, open_source
from fedjax_guard.data.synthetic import synthetic_traffic
from fedjax_guard.data.table import find_column
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import DOWNLOAD, SYNTHETIC, Config
from fedjax_guard.workflow.progress import Progress

_SYNTHETIC_COLUMNS = 117
_QUIET_BATCHES = 8


class Gathered(NamedTuple):
    """A source's name, its columns, and notes on reading them; its files, and the sample if any."""

    source: str
    columns: Columns
    notes: list[str]
    files: Sequence[Path] = ()
    sample: Sample | None = None


def gather(config: Config, data: Any, progress: Progress) -> Gathered:
    """Reads `data` if given, else `config.data`."""
    if data is not None:
        return _read(config, data, progress)
    if config.data == SYNTHETIC:
        rows, free = config.synthetic_rows, capacity.free_bytes()
        capacity.require_room(SYNTHETIC, rows, _SYNTHETIC_COLUMNS, free, "synthetic_rows")
        note = "The data is synthetic: these figures say nothing about real traffic."
        return Gathered(SYNTHETIC, synthetic_traffic(rows), [note])
    download = config.data == DOWNLOAD
    path = nbaiot_files.fetch(progress.work) if download else Path(config.data).expanduser()
    if path.is_dir() and edge_iiot.packet_files(path):
        return Gathered(config.data, *edge_iiot.read_folder(path, config.max_rows, progress.work))
    if nbaiot_files.is_collection(path):
        columns, notes = nbaiot_files.read_collection(path, config.max_rows, progress.work)
        return Gathered(config.data, columns, notes)
    return _read(config, config.data, progress)


def recipe_for(dataset: str | None, columns: tuple[str, ...]) -> Recipe | None:
    """Builds the recipe that `--dataset` names, for a table with these columns."""
    return parts.build("dataset", Config(dataset=dataset or "none"), columns=columns)


def recognise(columns: tuple[str, ...]) -> str:
    """Names the data set that has these columns."""
    for name in parts.PARTS["dataset"]:
        recipe = recipe_for(name, columns)
        if recipe and recipe.columns and not recipe.missing(columns):
            return name
    return "none"


def _read(config: Config, data: Any, progress: Progress) -> Gathered:
    source = _watched(open_source(data, config.header, config.label or "label"), progress)
    recipe = recipe_for(config.dataset or recognise(source.names), source.names) or NO_RECIPE
    group = _own_names(source, recipe, config.client_column or recipe.group)
    label = _own_names(source, recipe, config.label or recipe.label)
    if not label and recipe is NO_RECIPE:  # before a long read
        find_column("label", config.label or recipe.label, source.names, source.name)

    free = capacity.free_bytes()
    expected = min(source.expected_rows, config.max_rows or source.expected_rows)
    capacity.require_room(source.name, expected, len(source.names), free)
    sample = (
        Sample(source, [*group, *label], config.max_rows) if config.max_rows and label else None
    )

    def batches(names: Sequence[str]) -> Iterator[Cells]:
        rows = 0
        for batch in (sample or source).batches(names):
            rows += len(batch[names[0]])
            capacity.require_room(source.name, rows, len(names), free)  # it may be compressed
            yield batch

    verbatim = [*label, *group, *_own_names(source, recipe, config.time_column, *recipe.text)]
    columns, notes = read_columns(source, verbatim, batches), source.notes
    if sample and len(sample.places) < sample.rows:
        notes.append(note_on_sample(len(sample.places), sample.rows))
    return Gathered(source.name, columns, notes, source.files, sample)


def _watched(source: Source, progress: Progress) -> Source:
    """Makes a source report how far each long reading of it has got."""

    def read(names: Sequence[str]) -> Iterator[Cells]:
        rows = 0
        for number, batch in enumerate(source.read(names)):
            rows += len(batch[names[0]])
            if number >= _QUIET_BATCHES:
                progress.work("reading rows", rows, None)
            yield batch

    return dataclasses.replace(source, read=read)


def _own_names(source: Source, recipe: Recipe, *wanted: str | None) -> list[str]:
    """Gives the source's own names for some columns, but for any that the recipe derives."""
    own, found = dict(zip(recipe.names or source.names, source.names, strict=True)), []
    for name in filter(None, wanted):
        with contextlib.suppress(InputError):
            found.append(own[find_column("", name, own, "")])
    return found

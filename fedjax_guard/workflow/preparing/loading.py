"""Makes the table that a config names: by its recipe, without leaks, and with its test rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.data import leaks, restatements
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.duplicates import drop_duplicates
from fedjax_guard.data.joining import with_test_rows
from fedjax_guard.data.partition_files import apply_partition
from fedjax_guard.data.recipes import NO_RECIPE, Recipe
from fedjax_guard.data.sampling import sample_table
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.streaming import read_batches
from fedjax_guard.data.table import Table, find_column
from fedjax_guard.data.tabulating import make_table, without_totals
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import SYNTHETIC, Config, fill
from fedjax_guard.workflow.preparing.gathering import Gathered, gather, recipe_for, recognise
from fedjax_guard.workflow.private.dealing import by_owner
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.adapting import may_read_rows

RESTATEMENTS = "restatements of the label"


class Loaded(NamedTuple):
    """A table, its description for `results.json`, and the options that reading it settled."""

    table: Table
    source: dict[str, Any]
    settled: dict[str, Any]

    def noting(self, note: str | None) -> "Loaded":
        """Adds a note to the description, if there is one."""
        notes = (*self.source["notes"], note)
        return self._replace(source=self.source | {"notes": notes}) if note else self


def load(config: Config, data: Any = None, progress: Progress | None = None) -> Loaded:
    """Reads `data` if given (a DataFrame, a dict of columns or arrays), else `config.data`.

    Columns that restate the label are still there: `vetting` finds them in the training rows.
    """
    gathered = gather(config, data, progress or Progress())
    config, recipe = _with_recipe(config, gathered)
    table = _table(config, recipe, gathered)
    source_rows = gathered.sample.rows if gathered.sample else len(gathered.columns.popitem()[1])
    files = gathered.files
    del gathered  # so that its columns are freed
    table = without_totals(table) if may_read_rows(config) else table
    if config.max_rows is not None and config.max_rows < len(table):
        table = sample_table(table, config.max_rows)
    if config.leaks == "remove" and table.source != SYNTHETIC:
        table = recipe.remove_leaks(table)
    rows = len(table)
    if config.duplicates == "drop":
        table = drop_duplicates(table, by_owner(config))
    duplicates = rows - len(table)
    table = table if config.guaranteed else recipe.draw(table)
    if config.partition_file:
        table = apply_partition(config.partition_file, table, source_rows)
    if config.test_data:
        if table.test is not None:
            raise InputError(f"--test_data, but {config.partition_file} names test rows. Drop one.")
        table = with_rows_of("test_data", config, table, apart_from=files)
    settled = {name: getattr(config, name) for name in ("dataset", "label", "client_column")}
    return Loaded(table, describe(table, duplicates), settled)


def describe(table: Table, duplicates: int) -> dict[str, Any]:
    """Gives a table's entries in `results.json`."""
    return {
        "source": table.source,
        "synthetic": table.source == SYNTHETIC,
        "label": table.label,
        "sha256": table.digest(),
        "duplicates_dropped": duplicates,
        "classes": table.labels.names,
        "notes": table.notes,
    }


def note_on_leaks(kinds: dict[str, str]) -> str:
    """Names the columns that were left out, by their kind, and says how to keep them."""
    named = {kind: [name for name in kinds if kinds[name] == kind] for kind in kinds.values()}
    listing = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in named.items())
    return f"Left out {listing}. --keep_columns keeps some, and --leaks=keep all."


def _with_recipe(config: Config, gathered: Gathered) -> tuple[Config, Recipe]:
    names = tuple(gathered.columns)
    if gathered.source == SYNTHETIC:
        config = fill(config, dataset="none", client_column="device")
    config = fill(config, dataset=recognise(names))
    recipe = recipe_for(config.dataset, names) or NO_RECIPE
    if missing := recipe.missing(names):
        raise InputError(
            f"--dataset={config.dataset}: {gathered.source} lacks {len(missing)} of that data "
            f"set's columns, such as {missing[0]!r}."
        )
    group = next((name for name in names if name.casefold() == recipe.group), None)
    return fill(config, label=recipe.label, client_column=group), recipe


def _table(config: Config, recipe: Recipe, gathered: Gathered) -> Table:
    source, columns, notes, _, sample = gathered
    columns, mended = recipe.tidy(dict(zip(recipe.names or columns, columns.values(), strict=True)))

    def named(flag: str, *names: str | None) -> set[str]:
        return {find_column(flag, name, columns, source) for name in names if name is not None}

    kept, ignored = named("keep_columns", *config.keep_columns), named("drop", *config.drop)
    if both := kept & ignored:
        raise InputError(f"--keep_columns and --drop both name {min(both)!r}. Drop one.")
    for flag in ("label", "client_column", "time_column"):
        ignored |= named(flag, getattr(config, flag))
    unusable = [*recipe.labels, *(recipe.leaking if config.leaks == "remove" else ())]
    unusable = [name.casefold() for name in unusable]
    known = [name for name in columns if name.casefold() in unusable and name not in kept]
    vouched = {*kept, *ignored, *known, *recipe.columns}
    found = _leaks(config, {name: cells for name, cells in columns.items() if name not in vouched})
    said = [f"Not used as features: {', '.join(known)}."] * bool(known)
    said += [note_on_leaks(found)] if found else []
    return make_table(
        columns,
        source,
        label=str(config.label),
        label_map=config.label_map,
        group=config.client_column,
        time=config.time_column,
        drop=[*config.drop, *known, *found],
        notes=[*notes, *mended, *said, *filter(None, [recipe.credit])],
        origin=sample.places if sample else None,
        vouched=[*kept, *recipe.columns],
    )


def _leaks(config: Config, columns: Columns) -> dict[str, str]:
    if config.leaks == "keep":
        return {}
    if may_read_rows(config):
        return leaks.by_name(columns) | leaks.by_cells(columns)
    return leaks.by_name(columns) | dict.fromkeys(restatements.by_name(columns), RESTATEMENTS)


def with_rows_of(flag: str, config: Config, table: Table, apart_from: Sequence[Path] = ()) -> Table:
    """Appends the rows of the table that a flag names, marked as the test rows."""
    try:
        source = open_source(getattr(config, flag), config.header)
        if both := {*map(Path.resolve, source.files)} & {*map(Path.resolve, apart_from)}:
            raise InputError(f"{min(both)} is part of --data too. Keep the two apart.")
        recipe = recipe_for(config.dataset, source.names)
        batches = read_batches(
            source,
            table.names,
            list(table.text),
            label=table.label,
            label_map=config.label_map,
            recipe=recipe,
            remove_leaks=config.leaks == "remove",
        )
        return with_test_rows(table, source, (batch.table for batch in batches))
    except InputError as error:
        raise InputError(f"--{flag}: {error}") from error

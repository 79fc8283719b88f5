"""Reads the table that a config names, by its recipe."""

from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.data import reading
from fedjax_guard.data.duplicates import drop_duplicates
from fedjax_guard.data.synthetic import synthetic_traffic
from fedjax_guard.data.table import Table, make_table
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import SYNTHETIC, Config
from fedjax_guard.workflow.settle import fill

IN_MEMORY = "the given table"


class Loaded(NamedTuple):
    """A table, the hash of its contents, and the options that reading it settled."""

    table: Table
    digest: str
    settled: dict[str, Any]
    duplicates: int


def load(config: Config, data: Any = None) -> Loaded:
    """Reads `data` if given (a DataFrame, a dict of columns or arrays), else `config.data`."""
    table, config = _read(config, data)
    recipe = parts.build("dataset", config)
    if recipe and config.leaks == "remove" and table.source != SYNTHETIC:
        table = recipe.remove_leaks(table)
    rows = len(table)
    if config.duplicates == "drop":
        table = drop_duplicates(table)
    settled = {name: getattr(config, name) for name in ("dataset", "label", "client_column")}
    return Loaded(table, table.digest(), settled, rows - len(table))


def _read(config: Config, data: Any) -> tuple[Table, Config]:
    notes: list[str] = []
    if data is not None:
        source, columns = IN_MEMORY, reading.read_memory(data, config.label or "label")
    elif config.data == SYNTHETIC:
        source, columns = SYNTHETIC, synthetic_traffic(config.synthetic_rows)
        notes = ["The data is synthetic: these figures say nothing about real traffic."]
        config = fill(config, dataset="none", client_column="device")
    else:
        source, (columns, notes) = (
            config.data,
            reading.read_file(Path(config.data).expanduser(), config.header),
        )

    config = fill(config, dataset=_recognise(config, columns))
    if recipe := parts.build("dataset", config):
        if missing := recipe.missing(columns):
            raise InputError(
                f"--dataset={config.dataset}: {source} lacks {len(missing)} of that data set's "
                f"columns, such as {missing[0]!r}."
            )
        group = next((name for name in columns if name.casefold() == recipe.group), None)
        config = fill(config, label=recipe.label, client_column=group)
    label = config.label or "label"
    table = make_table(
        columns, source, label=label, group=config.client_column, drop=config.drop, notes=notes
    )
    return table, config.replace(label=label)


def _recognise(config: Config, columns: reading.Columns) -> str:
    for name in parts.PARTS["dataset"]:
        recipe = parts.build("dataset", config.replace(dataset=name))
        if recipe and not recipe.missing(columns):
            return name
    return "none"

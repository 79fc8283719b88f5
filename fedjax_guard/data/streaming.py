"""Reads new rows as a known table was read: the same columns, each of the kind that it had."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.categories import Categories, categories
from fedjax_guard.data.cells import Cells
from fedjax_guard.data.labels import read_labels
from fedjax_guard.data.recipes import NO_RECIPE, Recipe
from fedjax_guard.data.sources import Source
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError, listed


class Batch(NamedTuple):
    """Some rows: parsed, and as the source holds them, under its own names."""

    table: Table
    cells: Cells


def locate(source: Source, wanted: Sequence[str], recipe: Recipe | None = None) -> dict[str, str]:
    """Gives the source's own name for each column, whatever its letter case or padding."""
    found = present(source, wanted, recipe)
    if missing := [name for name in wanted if name not in found]:
        headless = source.layout and not source.layout.header
        raise InputError(
            f"{source.name} lacks {len(missing):,} of the {len(wanted):,} columns that are needed: "
            f"{listed(missing)}.{' It seems to have no header.' if headless else ''}"
        )
    return found


def present(source: Source, wanted: Sequence[str], recipe: Recipe | None) -> dict[str, str]:
    """Does the same for those of the columns that the source has."""
    exact = dict(zip((recipe or NO_RECIPE).names or source.names, source.names, strict=True))
    loose = {name.casefold(): own for name, own in reversed(exact.items())}
    found = {name: exact.get(name, loose.get(name.strip().casefold())) for name in wanted}
    return {name: own for name, own in found.items() if own is not None}


def read_batches(
    source: Source,
    numbers: Sequence[str],
    text: Sequence[str],
    *,
    label: str | None = None,
    label_map: Sequence[str] = (),
    recipe: Recipe | None = None,
    remove_leaks: bool = True,
    whole: bool = False,
) -> Iterator[Batch]:
    """Streams every row, in order and in bounded memory.

    Args:
        source: The rows.
        numbers: The columns to read as numbers. Any other cell there is missing.
        text: The columns to read as categories.
        label: The label column. Where the source has none, every row's label is missing.
        label_map: The rules that merge classes.
        recipe: Mends the rows, and may derive the label.
        remove_leaks: Whether the recipe also rounds off what gives the label away.
        whole: Whether `Batch.cells` holds the other columns too.
    """
    recipe = recipe or NO_RECIPE
    own = present(source, [label, *recipe.labels] if label else [], recipe)
    own |= locate(source, [*numbers, *text], recipe)
    for batch in source.batches(None if whole else list(own.values())):
        columns = source.numbers({name: batch[own[name]] for name in numbers})
        columns |= {name: cells.text(batch[own[name]]) for name in own if name not in columns}
        columns, _ = recipe.tidy(columns)
        rows = len(next(iter(batch.values())))
        with np.errstate(over="ignore"):
            matrix = np.array([columns[name] for name in numbers], np.float32).reshape(-1, rows)
        matrix[np.isinf(matrix)] = np.nan
        table = Table(
            source=source.name,
            names=tuple(numbers),
            numbers=matrix.T,
            text={name: categories(columns[name]) for name in text},
            labels=read_labels(columns[label], label_map)
            if label in columns
            else Categories((), np.full(rows, -1, np.int32)),
        )
        yield Batch(recipe.remove_leaks(table) if remove_leaks else table, batch)

"""What is known about public data sets: their special columns, and what leaks the label."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fedjax_guard.data.cells import Columns
from fedjax_guard.data.table import Table


class Recipe(NamedTuple):
    """How to read one data set.

    Attributes:
        columns: The feature columns by which it is recognised. With none, it must be named.
        label: The label column.
        group: The column that names each row's device, where the table has it.
        remove_leaks: Takes out of the features whatever gives the label away.
        labels: Columns that restate one another, and others that are never features.
        leaking: Columns that give the label away, and go unless `--leaks=keep`.
        text: Columns that hold words, however many of their cells are numbers.
        names: What it calls the table's columns, in order, if not what the table does.
        tidy: Mends the cells of those columns that it is given, and gives notes on them.
        draw: Picks rows, once duplicates are gone.
        credit: A note that names the publisher.
    """

    columns: tuple[str, ...]
    label: str
    group: str | None = None
    remove_leaks: Callable[[Table], Table] = lambda table: table
    labels: tuple[str, ...] = ()
    leaking: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    tidy: Callable[[Columns], tuple[Columns, list[str]]] = lambda columns: (columns, [])
    draw: Callable[[Table], Table] = lambda table: table
    credit: str = ""

    def missing(self, names: Iterable[str]) -> list[str]:
        """Lists the data set's columns that are not among `names`."""
        present = {name.casefold() for name in names}
        return [name for name in self.columns if name.casefold() not in present]


NO_RECIPE = Recipe((), "label")

_ONE_STREAM = ("weight", "mean", "variance")
_TWO_STREAMS = ("weight", "mean", "std", "magnitude", "radius", "covariance", "pcc")

NBAIOT_COLUMNS = tuple(
    f"{stream}_L{decay}_{statistic}"
    for stream in ("MI_dir", "H", "HH", "HH_jit", "HpHp")
    for decay in (5, 3, 1, 0.1, 0.01)
    for statistic in (_TWO_STREAMS if stream in ("HH", "HpHp") else _ONE_STREAM)
)


def _remove_clock(table: Table) -> Table:
    """Rounds N-BaIoT's jitter statistics above 1e6 to two significant digits.

    A stream's first "jitter" is the Unix time of the capture, and each attack was captured at a
    time of its own. Rounding keeps "this stream is new", and loses when. Works in place.
    """
    numbers, changed = table.numbers, 0
    for name, column in zip(table.names, numbers.T, strict=True):
        if name.casefold().startswith("hh_jit") and not name.casefold().endswith("weight"):
            large = column > 1e6
            values = column[large].astype(np.float64)
            step = 10 ** (np.floor(np.log10(values)) - 1)
            rounded = (np.round(values / step) * step).astype(np.float32)
            changed += int(np.sum(rounded != values))
            column[large] = rounded
    if not changed:
        return table
    note = f"Removed the clock from the HH_jit columns ({changed:,} cells rounded)."
    return dataclasses.replace(table, notes=(*table.notes, note))


def nbaiot() -> Recipe:
    """N-BaIoT (Meidan et al., 2018): 115 traffic statistics from nine devices, in 11 classes."""
    return Recipe(NBAIOT_COLUMNS, label="label", group="device", remove_leaks=_remove_clock)


_TON_IOT_SENSORS = (
    *("latitude", "humidity", "fridge_temperature", "door_state", "motion_status"),
    *("current_temperature", "fc1_read_input_register"),
)


def ton_iot(columns: tuple[str, ...] = ()) -> Recipe:
    """TON_IoT's telemetry (Alsaedi et al., 2020). Each attack was run at a time of its own."""
    recipe = Recipe(
        columns=("date", "time", "label", "type"),
        label="label",
        labels=("label", "type", "time"),
        leaking=("ts", "date"),
        credit="TON_IoT is by Alsaedi et al., 2020 (for academic use).",
    )
    # Many tables have those four columns, so it is recognised only by one of its sensors too.
    known = any(name.casefold() in _TON_IOT_SENSORS for name in columns)
    return recipe if known or recipe.missing(columns) else recipe._replace(columns=())


def by_position(recipe: Recipe, columns: tuple[str, ...], features: int) -> Recipe:
    """Adapts a recipe that lists all its columns, `features` first, to a table's own spelling.

    A table of the same width that lacks the names gets them in order, and so does one without a
    header that has only the features. Nothing then tells it from any other, so it is never
    recognised, and `--dataset` must be given.
    """
    spelling = {name.casefold(): name for name in recipe.columns}
    names = tuple(spelling.get(name.casefold(), name) for name in columns)
    in_order = recipe.columns[: len(columns)]
    widths = len(recipe.columns), *([features] if "column0" in columns else [])
    moved = any(n in recipe.columns and n != own for n, own in zip(names, in_order, strict=False))
    if len(columns) in widths and not moved and recipe.missing(columns):
        return recipe._replace(columns=(), names=in_order)
    return recipe._replace(names=names)

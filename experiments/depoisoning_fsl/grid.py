"""The study's runs, and their names."""

import dataclasses
import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from experiments.depoisoning_fsl.published import RATES
from experiments.grids import refuse_per_run, repeated, require_values, seeds_option
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import SHARE, many, one_of, option, read_fields

# Each table's recipe, and the names that its file goes by.
TABLES = {
    "heart": ("heart", ("heart*.csv", "*cleveland*")),
    "diabetes": ("diabetes", ("*diabetes*.csv",)),
    "weather": ("ton_iot", ("*iot_weather*.csv",)),
    "gps": ("ton_iot", ("*iot_gps*.csv",)),
}
METHODS = ("none", "kssd", "depoisoning", "labels", "auto")
_PER_RUN = ("attack", "poison_rate", "repair", "defenses")
_DEFAULTS: dict[str, Any] = {
    "max_rows": 15_000,
    "split_learning": "v1",
    "attackers": 1,
    "aggregator": "mean",
    "rounds": 10,
    "local_epochs": 3,
    "frequencies": 0,
    "balance": 0,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """The study."""

    tables: tuple[str, ...] = option(
        tuple(TABLES), many(one_of(*TABLES)), "Which tables to look for, if --data is a folder."
    )
    rates: tuple[float, ...] = option(RATES, many(SHARE), "The shares of labels flipped.")
    methods: tuple[str, ...] = option(
        METHODS[:-1], many(one_of(*METHODS)), "The repairs to compare. labels and auto are ours."
    )
    seeds: int = seeds_option(3)

    def __post_init__(self) -> None:
        read_fields(self)
        require_values(self, "tables", "rates", "methods")


class Cell(NamedTuple):
    """A run's place in the grid, which is also its name."""

    table: str
    method: str
    rate: float

    def __str__(self) -> str:
        return f"{self.table}/{self.method}@{self.rate:g}"

    @classmethod
    def named(cls, name: str) -> "Cell":
        """Undoes `str`."""
        table, method, rate = name.replace("@", "/").split("/")
        return cls(table, method, float(rate))


def configs(given: dict[str, Any], grid: Grid) -> dict[str, Config]:
    """Lists the runs table by table."""
    refuse_per_run(given, _PER_RUN, "--methods or --rates")
    base = Config(**_DEFAULTS | given)
    for flag, plain in (("aggregator", "mean"), ("cross_check", "none")):
        if (named := getattr(base, flag)) not in (None, plain):
            raise InputError(f"--{flag}={named}: the rows with no defence cannot use it. Drop it.")
    if base.clients is None and not base.client_column and base.partition != "column":
        base = base.replace(clients=2)
    runs: dict[str, Config] = {}
    for table, source in _sources(base, grid).items():
        cells = [Cell(table, method, rate) for rate in grid.rates for method in grid.methods]
        runs |= repeated({str(cell): _config(source, cell) for cell in cells}, grid.seeds)
    return runs


def _config(base: Config, cell: Cell) -> Config:
    if cell.method == "none":
        base = base.replace(defenses="none")
    return base.replace(repair=cell.method, attack="label_flip", poison_rate=cell.rate)


def _sources(base: Config, grid: Grid) -> dict[str, Config]:
    """Finds the paper's tables in a folder. Anything else is one table."""
    folder = Path(base.data).expanduser()
    if not folder.is_dir():
        return {"data": base}
    files, sources = sorted(folder.rglob("*")), {}
    for table in grid.tables:
        recipe, patterns = TABLES[table]
        found = [f for each in patterns for f in files if fnmatch.fnmatch(f.name.casefold(), each)]
        if not found:
            raise InputError(
                f"--data={base.data} has no file like {patterns[0]} for {table}. "
                "Name the tables that it has with --tables."
            )
        sources[table] = base.replace(data=found[0], dataset=recipe)
    return sources

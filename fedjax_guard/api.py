"""The pipeline from Python: all that the commands do, in this process.

The report is imported only when it is due, so that no run waits for Matplotlib to start.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.study import Study, conduct
from fedjax_guard.workflow.sweeping.axes import SweepOptions, require_options
from fedjax_guard.workflow.sweeping.grid import Cell, Grid, cross
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.search import Tuning, conduct_search

if TYPE_CHECKING:
    from fedjax_guard.report.layout import Layout


def run(config: Config | Mapping[str, Any] | None = None, data: Any = None) -> Result:
    """Does all that `fedjax-guard train` does, without printing.

    Args:
        config: A `Config`, or a dict of its options.
        data: A path, a DataFrame, a dict of columns, or a pair (features, labels). By default,
            what the config's `data` names.

    Returns:
        The run's record. `results.json` and `report.html` are in `result.config["out"]`.

    Raises:
        InputError: The data or the options cannot be used.
    """
    return run_study({"train": _as_config(config)}, data).runs[0]


class Sweep(NamedTuple):
    """A finished sweep: its folder, each distinct run, and the grid that they fill."""

    folder: Path
    runs: list[Result]
    grid: Grid

    @property
    def cells(self) -> list[Cell]:
        """Lists every combination, with its `values` and its `runs`, one for each seed."""
        return self.grid.cells


def sweep(
    config: Config | Mapping[str, Any] | None,
    lists: Mapping[str, Any],
    *,
    seeds: int | None = None,
    baseline: str | Mapping[str, Any] | None = None,
    data: Any = None,
    progress: Progress | None = None,
    command: str | None = None,
) -> Sweep:
    """Does all that `fedjax-guard sweep` does, without printing.

    Args:
        config: What the runs have in common, as for `run`.
        lists: The values to cross, by option: each a list, or text as on the command line.
        seeds: How many seeds to repeat each cell with, from the config's on. Or list `seed`.
        baseline: The values that differences are taken from, such as `{"aggregator": "mean"}`. By
            default, the first defence, or else the first cell.
        data: As for `run`.
        progress: As for `run_study`.
        command: As for `run_study`.

    Raises:
        InputError: The data or some cell's options cannot be used.
    """
    grid = cross(_as_config(config), lists, SweepOptions(seeds=seeds).seeds, baseline)
    if data is not None and "data" in grid.axes:
        raise InputError("data is swept, but a table is given too. Drop one.")

    def lay_out(runs: Sequence[Result]) -> "Layout":
        from fedjax_guard.report.sweep import layout

        return layout.lay_out(grid, runs)

    folder, runs = run_study(grid.configs, data, progress, lay_out=lay_out, command=command)
    return Sweep(folder, runs, grid.with_results(runs))


def tune(
    config: Config | Mapping[str, Any] | None = None,
    ranges: Mapping[str, Any] | None = None,
    *,
    data: Any = None,
    progress: Progress | None = None,
    command: str | None = None,
    **options: Any,
) -> Tuning:
    """Does all that `fedjax-guard tune` does, without printing.

    Args:
        config: As for `run`. Each option that it sets is held fixed.
        ranges: The values to search, by option: each a list, or text such as `0.001..0.01`. They
            override the config's, and the usual ones of an option that is unset.
        data: As for `run`.
        progress: As for `run_study`.
        command: As for `run_study`.
        **options: The flags of the search, such as `search`, `steps` and `bytes_weight`.

    Raises:
        InputError: The data, the options or some value on offer cannot be used.
    """
    hosts.require_one("tune")
    config, settings = _as_config(config), TuneOptions(**options)
    if isinstance(data, str | os.PathLike):
        config, data = config.replace(data=data), None
    with conduct_search(config, ranges or {}, settings, data, progress or Progress()) as tuning:
        from fedjax_guard.report.page import write_report
        from fedjax_guard.report.tuning import lay_out

        write_report(Study(tuning.folder, [tuning.result]), lay_out(tuning), command)
        return tuning


def run_study(
    configs: Mapping[str, Config],
    data: Any = None,
    progress: Progress | None = None,
    *,
    lay_out: Callable[[Sequence[Result]], "Layout"] | None = None,
    command: str | None = None,
) -> Study:
    """Runs named configs into one folder, the first config's `out`, and writes one report.

    Every config is checked before any trains. Each run is stored as it ends, and runs that the
    folder already holds are not repeated, so an interrupted study carries on.

    Args:
        configs: The runs. Names that differ only after a `#` are repeats, reported with spread.
        data: As for `run`.
        progress: Hears what is going on.
        lay_out: Chooses the report's tables and figures. By default it lists every run.
        command: The command line to show in the report.
    """
    if isinstance(data, str | os.PathLike):
        configs, data = {name: each.replace(data=data) for name, each in configs.items()}, None
    with conduct(configs, data, progress or Progress()) as study:
        from fedjax_guard.report.layout import plain_layout
        from fedjax_guard.report.page import write_report

        layout = lay_out or plain_layout
        hosts.from_first(lambda: write_report(study, layout(study.runs), command))
        return study


def _as_config(config: Config | Mapping[str, Any] | None) -> Config:
    if isinstance(config, Config):
        return config
    require_options(config or {})
    return Config(**(config or {}))

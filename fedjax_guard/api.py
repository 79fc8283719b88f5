"""The pipeline from Python: all that the commands do, in this process."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fedjax_guard.errors import InputError, suggest
from fedjax_guard.report.layout import Layout, plain_layout
from fedjax_guard.report.page import write_report
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.results import Result
from fedjax_guard.workflow.study import Study, conduct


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
    if not isinstance(config, Config):
        known = [field.name for field in dataclasses.fields(Config)]
        for name in set(config or {}) - set(known):
            raise InputError(f"{name}: no such option. {suggest(name, known)}")
        config = Config(**(config or {}))
    return run_study({"train": config}, data).runs[0]


def run_study(
    configs: Mapping[str, Config],
    data: Any = None,
    progress: Progress | None = None,
    *,
    lay_out: Callable[[Sequence[Result]], Layout] = plain_layout,
    command: str | None = None,
) -> Study:
    """Runs named configs into one folder, the first config's `out`, and writes one report.

    Every config is checked before any trains. Each run is stored as it ends, and runs that the
    folder already holds are not repeated, so an interrupted study carries on.

    Args:
        configs: The runs. Names that differ only after a `#` are repeats, reported with spread.
        data: As for `run`.
        progress: Hears what is going on.
        lay_out: Chooses the report's tables and figures.
        command: The command line to show in the report.
    """
    if isinstance(data, str | os.PathLike):
        configs, data = {name: each.replace(data=data) for name, each in configs.items()}, None
    with conduct(configs, data, progress or Progress()) as study:
        write_report(study, lay_out(study.runs), command)
        return study

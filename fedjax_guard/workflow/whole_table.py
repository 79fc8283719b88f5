"""Trains on every row of a table, in memory, for a caller who tests the detector in its own way."""

from typing import Any

import numpy as np

from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.detector import Detector, assemble
from fedjax_guard.workflow.preparing.dealing import Deal, share_out
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.preparing.searching import narrow
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan
from fedjax_guard.workflow.storing.results import Result, record
from fedjax_guard.workflow.study import fit

_WATCHED_ROWS = 64


def train_on_all(config: Config, data: Any) -> tuple[Detector, Result]:
    """Gives the detector, and the run's record. Its metrics are of a few training rows."""
    ((name, config, (table, source, _)),) = plan({"fit": config}, data, Progress(), deal=_deal_all)
    classes = source["classes"]
    prepared = narrow(config, prepare(config, table, dealt=_deal_all(config, table)), len(classes))
    trained = fit(config, prepared, classes)
    if (detector := assemble(config, prepared, classes, trained)) is None:
        raise InputError(
            f"--model={config.model} with --algorithm={config.algorithm} is a baseline, which "
            "makes no detector."
        )
    return detector, record(name, config, source, prepared, trained, scores_file="")


def _deal_all(config: Config, table: Table) -> Deal:
    """The rounds always score some rows, so a few training rows stand in for the test rows."""
    rows = np.arange(len(table))
    watched = np.arange(_WATCHED_ROWS) * len(rows) // _WATCHED_ROWS
    return Deal(watched, *share_out(config, table, rows))

"""Holds default training on public tables, with no recipe, against pooled gradient boosting."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from fedjax_guard.api import run_study
from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.errors import InputError
from fedjax_guard.report.tables import Table
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.dealing import split
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan

_LARGE_CLASS = 100


class _Case(NamedTuple):
    file: str
    label: str
    seeds: int = 3
    drop: tuple[str, ...] = ()


_CASES = {
    "GPS": _Case("Train_Test_IoT_GPS_Tracker.csv", "label"),
    "GPS, types": _Case("Train_Test_IoT_GPS_Tracker.csv", "type"),
    "weather": _Case("Train_Test_IoT_Weather.csv", "label"),
    "weather, types": _Case("Train_Test_IoT_Weather.csv", "type"),
    "Zeek flows": _Case("zeek_flows.csv", "Sub_Label"),
    "NSL-KDD": _Case("KDDTrain+_20Percent.txt", "41", seeds=8, drop=("42",)),
    "heart": _Case("heart.csv", "target", seeds=8),
    "diabetes": _Case("pima-indians-diabetes.csv", "-1", seeds=8),
}


def own_tables(data: str, scratch: Path, peers: bool) -> Table:
    """Trains on each of the tables that the folder `data` holds, with the guards on and off."""
    rows = [
        [name, *_compare(path, case, scratch / name)]
        for name, case in _CASES.items()
        if (path := next(Path(data).rglob(case.file), None))
    ]
    if not rows:
        raise InputError(
            f"--data={data}: name a folder that holds {_CASES['GPS'].file} or the like."
        )
    header = ["table", "splits", "ours", "boosting", "no guards", "suspected", "guards' worst cost"]
    caption = (
        "Mean test accuracy. The last column is the most recall that the guards cost a class of "
        f"{_LARGE_CLASS} rows or more, in points, on average over the splits."
    )
    return Table("own_tables", "Public tables with no recipe (%)", header, rows, caption)


def _compare(path: Path, case: _Case, out: Path) -> list[str]:
    base = Config(data=str(path), dataset="none", label=case.label, drop=case.drop, out=str(out))
    seeds = {str(seed): base.replace(seed=seed) for seed in range(case.seeds)}
    bare = {f"{name} bare": config.replace(defenses="none") for name, config in seeds.items()}
    runs = run_study(seeds | bare).runs
    accuracy = np.reshape([run.metrics["accuracy"] for run in runs], (2, -1)).mean(axis=1)
    recalls = [[each["recall"] or 0 for each in run.metrics["per_class"]] for run in runs]
    guarded, unguarded = np.reshape(recalls, (2, case.seeds, -1)).mean(axis=1)
    suspected = sum(client["suspected"] for run in runs for client in run.clients)

    boosted = []
    for _, config, (table, _, _) in plan(seeds, None, Progress()):
        train, test = split(config, table)
        indicators = fit_encoding(table, np.flatnonzero(train))(table, np.arange(len(table)))
        features, labels = np.hstack([table.numbers, indicators]), table.labels.codes
        peer = HistGradientBoostingClassifier(l2_regularization=1, early_stopping=False)
        boosted.append(peer.fit(features[train], labels[train]).score(features[test], labels[test]))
    cost = (unguarded - guarded)[np.bincount(labels) >= _LARGE_CLASS].max()
    shares = (f"{100 * share:.1f}" for share in (accuracy[0], np.mean(boosted), accuracy[1]))
    return [str(case.seeds), *shares, str(suspected), f"{100 * cost:.1f}"]

"""Times every public function, estimator and command on each of the generated shapes."""

import functools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.benchmarks import shapes
from experiments.benchmarks.calls import ESTIMATORS, FUNCTIONS, HIDDEN, READ_NO_LABELS, TOLERANCE
from experiments.benchmarks.components import CLIENTS, GROUPS, UNITS, UPDATES
from experiments.benchmarks.processes import command, gib, ours, peer
from experiments.benchmarks.shapes import SHAPES
from fedjax_guard.report.tables import NOTHING, Table

_HEADER = ["shape", "cold s", "warm s", "peak GiB"]
_VERSUS = ["peer s", "ours faster"]
_CLI = "fedjax_guard.cli.main"
# Each one's peer, and which of the peer's times it is held against.
_PEERS = {
    **dict.fromkeys(("rpca.ialm", "rpca.momentum_ialm", "RobustPCA"), ("pyrpca", "seconds")),
    **dict.fromkeys(("elm.fit", "ELMClassifier"), ("hpelm", "fit")),
    "elm.predict": ("hpelm", "predict"),
    "defenses.repair_labels": ("cleanlab", "seconds"),
}
_UNEQUAL = {"partition": "quantity", "alpha": 0.3}
_SEARCHES = {
    "sweep": ["--learning_rate=0.002,0.005", "--rounds=5"],
    "tune": ["--population=4", "--steps=2", "--rounds=5", "--hidden=64", "--compress=none"],
}


def functions(data: str, scratch: Path, peers: bool) -> Table:
    """Times the solvers, each in a process of its own."""
    rows = []
    for shape, path in _tables(scratch):
        for function in FUNCTIONS:
            if shape in _shapes_for(function):
                us = ours(scratch, "function", path, function, module="calls")
                rows.append([function, shape, *_figures(us), *_versus(function, shape, us, peers)])
    return _table("functions", ["function", *_HEADER, *_VERSUS], rows)


def components(data: str, scratch: Path, peers: bool) -> Table:
    """Times the smaller functions, a group of them in each process."""
    rows = []
    for shape, path in _tables(scratch):
        for group, (_, wanted) in GROUPS.items():
            if shape in wanted:
                us = ours(scratch, "group", path, group, SHAPES[shape].unequal, module="components")
                rows += [[name, shape, *_figures(figures)] for name, figures in us.items()]
    remark = (
        f"Peak is that of a group's process so far. The ELM has {UNITS} units, a round has "
        f"{CLIENTS} clients and one epoch, and a table's cells make {UPDATES} updates."
    )
    return _table("components", ["function", *_HEADER], rows, remark)


def estimators(data: str, scratch: Path, peers: bool) -> Table:
    """Times each estimator's `fit`, and then its `transform` or `predict` on the same rows."""
    rows = []
    for shape, path in _tables(scratch):
        for name in ESTIMATORS:
            if shape in _shapes_for(name):
                options = _UNEQUAL if SHAPES[shape].unequal else {}
                fit, use = ours(scratch, "estimator", path, name, options, module="calls")
                versus = _versus(name, shape, fit, peers)
                rows.append([name, shape, *_figures(fit), *versus, *_figures(use)[:2]])
    header = ["fit", *_HEADER, *_VERSUS, "transform or predict, cold s", "its warm s"]
    return _table("estimators", header, rows)


def every_command(data: str, scratch: Path, peers: bool) -> Table:
    """Times whole commands: with an empty compilation cache, and again with it filled."""
    rows, table, run = [], f"--data={scratch / 'table.parquet'}", scratch / "run"
    for shape, _ in _tables(scratch):
        dealt = [f"--{name}={value}" for name, value in _UNEQUAL.items() if SHAPES[shape].unequal]
        jobs = {"train": (dealt, run)}
        if shape in shapes.LABELLED:
            jobs["predict"] = [f"--model={run}"], scratch / "predictions.csv"
            jobs["repair"] = [], scratch / "repaired.parquet"
        if shape in shapes.SIZES:
            jobs |= {search: (flags, scratch / search) for search, flags in _SEARCHES.items()}
        for job, (flags, out) in jobs.items():
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            cold, warm = (command(scratch, _CLI, [job, table, *flags], out) for _ in range(2))
            figures = warm | {"cold": cold["seconds"], "peak": cold["peak"]}
            rows.append([job, shape, *_figures(figures)])
    return _table("every_command", ["command", *_HEADER], rows)


def _tables(scratch: Path) -> Iterator[tuple[str, Path]]:
    for name, shape in SHAPES.items():
        shapes.write(shape, scratch)
        yield name, scratch / "table.npz"


def _shapes_for(name: str) -> tuple[str, ...]:
    if name == "FederatedClassifier":
        return tuple(SHAPES)
    return shapes.UNLABELLED if name.startswith(READ_NO_LABELS) else shapes.LABELLED


def _versus(name: str, shape: str, us: dict[str, float], peers: bool) -> list[str]:
    rival, figure = _PEERS.get(name, (None, ""))
    if not peers or not rival or (rival, shape) == ("cleanlab", "large"):  # it would take minutes
        return [NOTHING] * 2
    seconds = _peer_times(rival, shape)[figure]
    return [f"{rival} {seconds:.3g}", f"{seconds / us['seconds']:.1f}×"]


@functools.cache
def _peer_times(rival: str, shape: str) -> dict[str, Any]:
    """Gives a peer's best times in float32. Several rows and suites share them."""
    with tempfile.TemporaryDirectory() as folder:
        shapes.write(SHAPES[shape], Path(folder))
        path = Path(folder) / "table.npz"
        if rival == "pyrpca":
            return peer(rival, path, TOLERANCE, "float32")["float32"]
        if rival == "hpelm":
            return peer(rival, path, HIDDEN, "float32")["best"]
        return peer(rival, "speed", path)


def _figures(figures: dict[str, float]) -> list[str]:
    return [f"{figures['cold']:.1f}", f"{figures['seconds']:.3g}", gib(figures)]


def _table(name: str, header: list[str], rows: list[list[str]], remark: str = "") -> Table:
    order = list(dict.fromkeys(row[0] for row in rows))
    caption = "; ".join(f"{name}: {shape}" for name, shape in SHAPES.items()) + f". {remark}"
    title = f"{name.replace('_', ' ').capitalize()}, on generated tables"
    return Table(
        name, title, header, sorted(rows, key=lambda row: order.index(row[0])), caption.strip()
    )

"""Times every public function, estimator and command on each of the generated shapes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from experiments.benchmarks import shapes
from experiments.benchmarks.calls import ESTIMATORS, FUNCTIONS, HIDDEN, TOLERANCE
from experiments.benchmarks.processes import command, gib, ours, peer
from experiments.benchmarks.shapes import SHAPES, Shape
from fedjax_guard.report.tables import NOTHING, Table

_HEADER = ["shape", "cold s", "warm s", "peak GiB"]
_CLI = "fedjax_guard.cli.main"
# The peer's name, and its best seconds on a table. Each has its own suite for larger ones.
_PEERS = {
    "rpca.ialm": ("pyrpca", lambda path: peer("pyrpca", path, TOLERANCE)["float32"]["seconds"]),
    "defenses.repair_labels": ("cleanlab", lambda path: peer("cleanlab", "speed", path)["seconds"]),
    "elm.fit": ("hpelm", lambda path: peer("hpelm", path, HIDDEN, "float32")["best"]["fit"]),
}
_SEARCHES = {
    "sweep": ["--learning_rate=0.002,0.005", "--rounds=5"],
    "tune": ["--population=4", "--steps=2", "--rounds=5", "--hidden=64", "--compress=none"],
}


def functions(data: str, scratch: Path, peers: bool) -> Table:
    """Times the solvers, each in a process of its own."""
    rows = []
    for name, shape, path in _tables(scratch):
        for function in () if shape.unequal else FUNCTIONS:
            us, versus = ours(scratch, "function", path, function, module="calls"), [NOTHING] * 2
            if peers and function in _PEERS and name != "large":
                rival, measure = _PEERS[function]
                seconds = measure(path)
                versus = [f"{rival} {seconds:.2f}", f"{seconds / us['seconds']:.1f}×"]
            rows.append([function, name, *_figures(us), *versus])
    header = ["function", *_HEADER, "peer s", "ours faster"]
    return _table("functions", header, rows)


def estimators(data: str, scratch: Path, peers: bool) -> Table:
    """Times each estimator's `fit`, and then its `transform` or `predict` on the same rows."""
    rows = []
    for name, shape, path in _tables(scratch):
        for estimator in () if shape.unequal else ESTIMATORS:
            fit, use = ours(scratch, "estimator", path, estimator, module="calls")
            rows.append([estimator, name, *_figures(fit), f"{use['seconds']:.3f}"])
    return _table("estimators", ["fit", *_HEADER, "transform or predict, warm s"], rows)


def every_command(data: str, scratch: Path, peers: bool) -> Table:
    """Times whole commands: with an empty compilation cache, and again with it filled."""
    rows = []
    for name, shape, _ in _tables(scratch):
        table, run = f"--data={scratch / 'table.parquet'}", scratch / "run"
        dealt = ["--partition=quantity", "--alpha=0.3"] if shape.unequal else []
        jobs = {"train": (dealt, run)}
        if not shape.unequal:
            jobs["predict"] = [f"--model={run}"], scratch / "predictions.csv"
            jobs["repair"] = [], scratch / "repaired" / "table.parquet"
        if name in shapes.SIZES:
            jobs |= {search: (flags, scratch / search) for search, flags in _SEARCHES.items()}
        for job, (flags, out) in jobs.items():
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            cold, warm = (command(scratch, _CLI, [job, table, *flags], out) for _ in range(2))
            figures = warm | {"cold": cold["seconds"], "peak": cold["peak"]}
            rows.append([job, name, *_figures(figures)])
    return _table("every_command", ["command", *_HEADER], rows)


def _tables(scratch: Path) -> Iterator[tuple[str, Shape, Path]]:
    for name, shape in SHAPES.items():
        shapes.write(shape, scratch)
        yield name, shape, scratch / "table.npz"


def _figures(figures: dict[str, float]) -> list[str]:
    return [f"{figures['cold']:.1f}", f"{figures['seconds']:.3g}", gib(figures)]


def _table(name: str, header: list[str], rows: list[list[str]]) -> Table:
    order = list(dict.fromkeys(row[0] for row in rows))
    caption = "; ".join(f"{name}: {shape}" for name, shape in SHAPES.items())
    title = f"{name.replace('_', ' ').capitalize()}, on generated tables"
    return Table(name, title, header, sorted(rows, key=lambda row: order.index(row[0])), caption)

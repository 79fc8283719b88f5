"""How fast `predict` is, and how well it and `repair` do. Run as a module, it is a probe."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import fedjax_guard
from experiments.benchmarks.probes import peak_bytes
from experiments.benchmarks.processes import gib, ours
from experiments.benchmarks.suites import FULL_ROWS
from fedjax_guard.cli.main import main
from fedjax_guard.data import cells
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.streaming import read_batches
from fedjax_guard.report.tables import Table, percent
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.loading import load

_CSV_SHARE = 2
_GROUP_ROWS = 2**17
_SEEDS = 3


def predicting(data: str, scratch: Path, peers: bool, rows: int = FULL_ROWS) -> Table:
    """Times the whole command on the table's rows, repeated, beside only reading the file."""
    table, model = _columns(Config(data=data, duplicates="keep", leaks="keep")), scratch / "model"
    benign = fedjax_guard.run({"data": data, "out": model}).config["benign"]
    calm = table.filter(table["label"].to_numpy() == benign)
    lines = []
    for name, source, count in [
        ("mixed.parquet", table, rows),
        ("benign.parquet", calm, rows),
        ("mixed.csv", table, rows // _CSV_SHARE),
    ]:
        _repeat(source, count, path := scratch / name)
        flags = [f"--model={model}", f"--data={path}", f"--out={scratch / 'predictions.csv'}"]
        us, *reads = (
            ours(scratch, *probe, module="detectors")
            for probe in (("command", flags), ("only_read", path), ("arrow_read", path))
        )
        path.unlink()
        speed = [f"{count / us['seconds']:,.0f}"]
        speed += [f"{us['seconds'] / read['seconds']:.2f}×" for read in reads]
        lines.append([name, f"{count:,}", *speed, gib(us)])
    return Table(
        "predicting",
        "predict with the default MLP and guards, compilation included",
        ["file", "rows", "rows/s", "time of our reader", "of pyarrow's", "peak GiB"],
        lines,
        "The readers only parse the file. pyarrow's is told the types, and holds a CSV whole.",
    )


def detector_quality(data: str, scratch: Path, peers: bool) -> Table:
    """Predicts rows withheld before training, and repairs the table with noise and without."""
    distinct = _columns(Config(data=data, leaks="keep"))
    every = _columns(Config(data=data, duplicates="keep", leaks="keep"))
    figures = [
        _withheld(distinct, scratch / f"model{seed}", seed) | _repaired(every, seed)
        for seed in range(_SEEDS)
    ]
    return Table(
        "detector_quality",
        f"predict and repair (%), over {_SEEDS} seeds",
        ["figure", "value"],
        [[name, percent(each[name] for each in figures)] for name in figures[0]],
        "Noise: 5% of cells, at 5 standard deviations of their column, in its own units.",
    )


def _withheld(table: pa.Table, out: Path, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    held, rest = map(table.take, np.split(random.permutation(len(table)), [len(table) // 5]))
    result = fedjax_guard.run({"out": out, "seed": seed}, _arrays(rest))
    shuffled = _arrays(held.select(random.permutation(held.num_columns).tolist()))
    clean, noisy = (fedjax_guard.predict(out, rows) for rows in (shuffled, _noisy(held, random)))
    assert clean.metrics and clean.tampered is not None and noisy.tampered is not None
    return {
        "accuracy that train reports": result.metrics["accuracy"],
        "accuracy on withheld rows": clean.metrics["accuracy"],
        "clean rows marked": clean.tampered.mean(),
        "clean benign rows marked": clean.tampered[
            shuffled["label"] == result.config["benign"]
        ].mean(),
        "noisy rows marked": noisy.tampered.mean(),
    }


def _repaired(table: pa.Table, seed: int) -> dict[str, float]:
    clean, noisy = _arrays(table), _noisy(table, np.random.default_rng(seed))
    spared, restored = (fedjax_guard.repair(each, seed=seed).table for each in (clean, noisy))
    struck, changed = _differ(clean, noisy), _differ(noisy, restored)
    return {
        "repair's recall": changed[struck].mean(),
        "repair's precision": struck[changed].mean(),
        "values changed in the clean table": _differ(clean, spared).mean(),
    }


def _columns(config: Config) -> pa.Table:
    table = load(config).table
    columns = dict(zip(table.names, table.numbers.T, strict=True))
    text = {**table.text, "label": table.labels}
    return pa.table(columns | {name: column.spelt_out() for name, column in text.items()})


def _arrays(table: pa.Table) -> dict[str, np.ndarray]:
    return {name: table[name].to_numpy() for name in table.column_names}


def _noisy(table: pa.Table, random: np.random.Generator) -> dict[str, np.ndarray]:
    def struck(column: np.ndarray) -> np.ndarray:
        noise = random.normal(0, 5 * np.nanstd(column, dtype=float), len(column))
        return (column + noise * (random.random(len(column)) < 0.05)).astype(column.dtype)

    return {n: struck(c) if c.dtype.kind == "f" else c for n, c in _arrays(table).items()}


def _differ(one: dict[str, np.ndarray], other: dict[str, np.ndarray]) -> np.ndarray:
    return np.array([(each != other[name]) & (each == each) for name, each in one.items()])


def _repeat(table: pa.Table, rows: int, path: Path) -> None:
    kind = parquet.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter
    picks = np.random.default_rng(0).integers(len(table), size=rows)
    with kind(path, table.schema) as writer:
        for start in range(0, rows, _GROUP_ROWS):
            writer.write_table(table.take(picks[start : start + _GROUP_ROWS]))


def _once(call: Callable[[], object]) -> dict[str, float]:
    started = time.perf_counter()
    call()
    return {"seconds": time.perf_counter() - started, "peak": peak_bytes()}


def command(flags: list[str]) -> dict[str, float]:
    """Runs `predict` once."""
    return _once(lambda: main(["predict", *flags]) and sys.exit(1))


def only_read(path: str) -> dict[str, float]:
    """Streams a file through our reader, as `predict` does, and does nothing with it."""
    source = open_source(path)
    numbers = [name for name, each in next(source.batches()).items() if _has_numbers(each)]
    return _once(lambda: sum(len(batch.table) for batch in read_batches(source, numbers, [])))


def _has_numbers(column: pa.Array) -> bool:
    return cells.are_mostly_numbers(cells.numbers(column))


def arrow_read(path: str) -> dict[str, float]:
    """Reads a file in pyarrow's fastest way, on all cores."""
    if path.endswith(".parquet"):
        return _once(lambda: sum(map(len, parquet.ParquetFile(path).iter_batches())))
    numbers = [field.name for field in csv.open_csv(path).schema if field.type != pa.string()]
    floats = csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.float32()))
    return _once(lambda: csv.read_csv(path, convert_options=floats))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

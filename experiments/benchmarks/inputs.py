"""The benchmarks' inputs, as files that every side can read."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fedjax_guard.data import nbaiot_files
from fedjax_guard.data.recipes import NBAIOT_COLUMNS
from fedjax_guard.data.synthetic import CLASSES, synthetic_traffic
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.loading import load
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.settling.settle import settle


def noisy_matrix(data: str, times: float, path: Path) -> tuple[int, int]:
    """Saves the z-scored table with 5% noise, cut down or repeated to `times` its rows."""
    numbers = load(Config(data=data, duplicates="keep", leaks="keep")).table.numbers.astype(float)
    scaled = np.nan_to_num((numbers - np.nanmean(numbers, 0)) / np.nanstd(numbers, 0)).astype(
        np.float32
    )
    random = np.random.default_rng(0)
    matrix = scaled[np.resize(random.permutation(len(scaled)), round(times * len(scaled)))]
    hit = random.random(matrix.shape, np.float32) < 0.05
    matrix[hit] += random.normal(0, 5, hit.sum()).astype(np.float32)
    np.savez(path, matrix=matrix)
    return matrix.shape


def training_rows(config: Config, path: Path) -> None:
    """Saves the scaled training rows that a config gives."""
    cohort = prepare(settle(config), load(config).table).cohort
    np.savez(path, features=cohort.features, labels=cohort.labels)


def kaggle_folder(rows: int, folder: Path) -> None:
    """Writes synthetic traffic as N-BaIoT's CSV files, in the Kaggle layout."""
    folder.mkdir()
    for number, part in enumerate(np.array_split(np.arange(rows), len(nbaiot_files.DEVICES)), 1):
        traffic = synthetic_traffic(len(part), seed=number)
        for label, name in zip(CLASSES, nbaiot_files.CLASSES, strict=True):
            chosen = traffic["label"] == label
            columns = pa.table({column: traffic[column][chosen] for column in NBAIOT_COLUMNS})
            csv.write_csv(columns, folder / f"{number}.{name}.csv")

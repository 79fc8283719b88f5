"""Generated tables of several sizes, and of shapes that nothing was tuned for."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

_RANK = 12
_NOISY_CELLS, _FLIPPED_LABELS = 0.03, 0.1


class Shape(NamedTuple):
    """A table's size, and whether its clients are very unequal."""

    rows: int
    columns: int
    classes: int
    unequal: bool = False

    def __str__(self) -> str:
        size = f"{self.rows:,} × {self.columns:,}, {self.classes} classes"
        return f"{size}, unequal clients" if self.unequal else size


SHAPES = {
    "small": Shape(2_000, 80, 8),
    "usual": Shape(20_000, 80, 8),
    "large": Shape(200_000, 80, 8),
    "wide": Shape(5_000, 800, 8),
    "binary": Shape(20_000, 12, 2),
    "many_classes": Shape(20_000, 80, 50),
    "unequal": Shape(20_000, 80, 8, unequal=True),
}
SIZES = ("small", "usual", "large")
# The shapes that differ for what reads only features, and for what reads labels too.
UNLABELLED = (*SIZES, "wide", "binary")
LABELLED = (*UNLABELLED, "many_classes")


def write(shape: Shape, folder: Path) -> None:
    """Writes `table.parquet` and `table.npz`, with noise in some cells and some labels flipped."""
    random, (rows, columns, classes, _) = np.random.default_rng(0), shape
    rank, truth = min(_RANK, columns // 3), random.integers(classes, size=rows)
    causes = 2 * random.normal(size=(classes, rank))[truth] + random.normal(size=(rows, rank))
    features = causes @ random.normal(size=(rank, columns)) + random.normal(0, 0.3, (rows, columns))
    features /= features.std(axis=0)
    noisy = random.random(features.shape) < _NOISY_CELLS
    features = (features + noisy * random.normal(0, 5, features.shape)).astype(np.float32)
    flipped = random.random(rows) < _FLIPPED_LABELS
    labels = (truth + flipped * random.integers(1, classes, rows)) % classes

    # Each peer's adapter finds the arrays under the names that it knows.
    np.savez(
        folder / "table.npz",
        **dict.fromkeys(("matrix", "features", "test_features"), features),  # type: ignore[arg-type]
        **dict.fromkeys(("labels", "test_labels"), labels),  # type: ignore[arg-type]
    )
    names = np.array(["benign", *(f"attack_{number}" for number in range(1, classes))])
    table = {f"feature_{number}": column for number, column in enumerate(features.T)}
    parquet.write_table(pa.table(table | {"label": names[labels]}), folder / "table.parquet")


def read(path: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Gives the features of a `table.npz`, its labels and the number of classes."""
    with np.load(path) as table:
        return table["features"], table["labels"], int(table["labels"].max()) + 1

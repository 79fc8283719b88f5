"""Takes the columns of a table that is already in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from fedjax_guard.errors import InputError


def named_cells(data: Any, label: str) -> list[tuple[str, pa.Array]]:
    """Reads a DataFrame, a dict of columns, a matrix, or a pair (features, labels)."""
    if isinstance(data, tuple | list) and len(data) == 2:
        features, labels = data
        pairs = _pairs(features)
        if any(name == label for name, _ in pairs):
            raise InputError(f"data: the features hold the label column {label!r}. Drop it there.")
        pairs = [(label, labels), *pairs]
    elif hasattr(data, "items") or hasattr(data, "shape"):
        pairs = _pairs(data)
    else:
        raise InputError(
            f"data: cannot read a {type(data).__name__}. "
            "Pass a path, a DataFrame, or a pair (features, labels)."
        )
    arrays = [np.asarray(cells) for _, cells in pairs]
    if len(shapes := {cells.shape for cells in arrays}) != 1 or arrays[0].ndim != 1:
        raise InputError(f"data: columns need one axis and one length, not {sorted(shapes)}.")
    return [
        (str(name), _cells(given, array))
        for (name, given), array in zip(pairs, arrays, strict=True)
    ]


def _pairs(table: Any) -> list[tuple[Any, Any]]:
    if hasattr(table, "items"):
        return list(table.items())
    if np.ndim(table) != 2:
        raise InputError(f"data: the features have shape {np.shape(table)}, not 2 axes.")
    return [(f"column{index}", cells) for index, cells in enumerate(np.asarray(table).T)]


def _cells(given: Any, array: np.ndarray) -> pa.Array:
    if array.dtype.kind in "iufmM":
        return pa.array(array)
    if any(isinstance(cell, list | dict | set | np.ndarray) for cell in array[:100]):
        return pa.nulls(len(array))  # nested cells are left out, as in Parquet
    missing = np.asarray(given.isna()) if hasattr(given, "isna") else array != array
    strings = (None if cell is None else str(cell) for cell in array.tolist())
    return pa.array(list(strings), pa.string(), mask=missing)

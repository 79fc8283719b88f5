"""Gets named columns out of a CSV or Parquet file, a DataFrame or arrays."""

import glob
import re
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from fedjax_guard.errors import InputError

Columns = dict[str, np.ndarray]
"""Floats with NaN where a cell is missing, objects with '' there, or dates and times."""

_WHOLE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?")
_FRACTIONAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\(.*\)")
_TEXT = re.compile(r"VARCHAR|BOOLEAN|ENUM\(.*\)")


def connect() -> duckdb.DuckDBPyConnection:
    """Opens an in-memory DuckDB that fetches no extensions and spills nothing to disk."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def read_file(path: Path, header: bool | None = None) -> tuple[Columns, list[str]]:
    """Reads a table, and says what in the file was passed over.

    Args:
        path: A Parquet file, or else delimited text, which may be gzipped.
        header: Whether the first row names the columns. By default it is inferred.
    """
    if not path.is_file():
        raise InputError(f"--data={path}: {'not a file' if path.exists() else 'no such file'}.")
    if not path.stat().st_size:
        raise InputError(f"--data={path}: the file is empty.")
    pattern, notes = glob.escape(str(path.resolve())), []
    try:
        with connect() as connection:
            if path.suffix.lower() in (".parquet", ".pq"):
                relation = connection.read_parquet(pattern, hive_partitioning=False)
                types = [str(kind) for kind in relation.types]
            else:
                relation, types, skipped = _open_text(connection, pattern, header)
                notes += [f"Skipped {skipped:,} lines above the table."] if skipped else []
            return _fetch(relation, types), notes
    except duckdb.Error as error:
        cause = " ".join(re.split("Possible |The search space|\n\n", str(error))[0].split())
        raise InputError(f"--data={path}: cannot be read as a table. {cause[:400]}") from error


def _open_text(
    connection: duckdb.DuckDBPyConnection, pattern: str, header: bool | None
) -> tuple[duckdb.DuckDBPyRelation, list[str], int]:
    """Opens delimited text as strings, so that one odd cell far down cannot stop the read."""
    options = "comment = ''" + ("" if header is None else f", header = {header}")
    ((delimiter, skipped, header, columns),) = connection.execute(
        f"SELECT Delimiter, SkipRows, HasHeader, Columns FROM sniff_csv(?, {options})", [pattern]
    ).fetchall()
    relation = connection.read_csv(
        pattern,
        sep=delimiter,
        skiprows=skipped,
        header=header,
        comment="",
        quotechar='"',
        all_varchar=True,
        hive_partitioning=False,
    )
    return relation, [column["type"] for column in columns], skipped


def _fetch(relation: duckdb.DuckDBPyRelation, types: list[str]) -> Columns:
    """Casts each column by its type. A cell that should be a number and is not becomes infinite."""
    casts = []
    for position, kind in enumerate(types, 1):
        if _WHOLE.fullmatch(kind) or _FRACTIONAL.fullmatch(kind):
            # Whole numbers may name clients or classes, and float32 would merge large ones.
            to = "DOUBLE" if _WHOLE.fullmatch(kind) else "FLOAT"
            cell = f"#{position}"
            number = f"TRY_CAST({cell} AS {to})"
            if _WHOLE.fullmatch(kind):
                number = f"coalesce({number}, TRY_CAST({cell} AS BIGINT))"  # reads 0x1f
            casts.append(f"coalesce({number}, if({cell} IS NULL, 'nan', 'inf')::{to})")
        elif _TEXT.fullmatch(kind):
            casts.append(f"coalesce(#{position}::VARCHAR, '')")
        else:
            casts.append("TIMESTAMP '1970-01-01'")
    fetched = relation.project(", ".join(f"{cast} AS c{i}" for i, cast in enumerate(casts)))
    return _named(relation.columns, list(fetched.fetchnumpy().values()))


def read_memory(data: Any, label: str) -> Columns:
    """Takes the columns of a DataFrame, a dict of columns, or a pair (features, labels)."""
    if isinstance(data, tuple | list) and len(data) == 2:
        features, labels = data
        if not hasattr(features, "items"):
            if np.ndim(features) != 2:
                raise InputError(f"data: the features have shape {np.shape(features)}, not 2 axes.")
            features = {f"column{i}": cells for i, cells in enumerate(np.asarray(features).T)}
        pairs = [(label, labels), *features.items()]
    elif hasattr(data, "items"):
        pairs = list(data.items())
    else:
        raise InputError(
            f"data: cannot read a {type(data).__name__}. "
            "Pass a path, a DataFrame, or a pair (features, labels)."
        )
    columns = [_array(cells) for _, cells in pairs]
    if len(shapes := {cells.shape for cells in columns}) != 1 or columns[0].ndim != 1:
        raise InputError(f"data: columns need one axis and one length, not {sorted(shapes)}.")
    return _named([str(name) for name, _ in pairs], columns)


def _array(cells: Any) -> np.ndarray:
    array = np.asarray(cells)
    if array.dtype.kind in "iu":
        return array.astype(np.float64)
    if array.dtype.kind in "fmM":
        return array
    missing = np.asarray(cells.isna()) if hasattr(cells, "isna") else array != array
    return np.where(missing, "", array.astype(object))


def _named(names: list[str], columns: list[np.ndarray]) -> Columns:
    """Strips the names, and numbers those that repeat so that no column hides another."""
    named: Columns = {}
    for name, cells in zip(names, columns, strict=True):
        unique, copies = name.strip(), 0
        while unique in named:
            copies += 1
            unique = f"{name.strip()}_{copies}"
        named[unique] = cells
    return named

"""Gets named columns out of a CSV or Parquet file, a DataFrame or arrays."""

import csv
import glob
import gzip
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from fedjax_guard.data.layout import Layout, find_layout
from fedjax_guard.errors import InputError

Columns = dict[str, np.ndarray]
"""Floats with NaN where a cell is missing, objects with '' there, or dates and times."""

_HEAD_LINES = 100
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


def read_file(
    path: Path, header: bool | None = None, verbatim: Callable[[list[str]], str] | None = None
) -> tuple[Columns, list[str]]:
    """Reads a table, and says what in the file was passed over.

    Args:
        path: A Parquet file, or else delimited text, which may be gzipped.
        header: Whether the first row names the columns. By default it is inferred.
        verbatim: Picks, from the names, a column to read as text: times need all their digits.
    """
    if not path.is_file():
        raise InputError(f"--data={path}: {'not a file' if path.exists() else 'no such file'}.")
    if not path.stat().st_size:
        raise InputError(f"--data={path}: the file is empty.")
    pattern = glob.escape(str(path.resolve()))

    def retyped(names: list[str], kinds: list[str]) -> list[str]:
        chosen = verbatim and verbatim([name.strip() for name in names])
        return ["VARCHAR" if n.strip() == chosen else k for n, k in zip(names, kinds, strict=True)]

    try:
        with connect() as connection:
            if path.suffix.lower() in (".parquet", ".pq"):
                relation = connection.read_parquet(pattern, hive_partitioning=False)
                kinds = retyped(relation.columns, [str(kind) for kind in relation.types])
                casts = [_cast(i, kind) for i, kind in enumerate(kinds)]
                return _named(relation.columns, _fetch(relation, casts)), []
            layout = find_layout(_head(path), header)
            return _named(layout.names, _read_text(connection, pattern, layout, retyped)), _notes(
                layout
            )
    except (duckdb.Error, csv.Error, OSError, EOFError) as error:
        raise InputError(f"--data={path}: cannot be read as a table. {_cause(error)}") from error


def _head(path: Path) -> list[str]:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            lines = list(itertools.islice(file, _HEAD_LINES))
    except UnicodeDecodeError as error:
        raise InputError(f"--data={path}: not UTF-8 text. Save it as CSV in UTF-8.") from error
    if not any(map(str.strip, lines)):
        raise InputError(f"--data={path}: the file is empty.")
    return lines


def _notes(layout: Layout) -> list[str]:
    notes = [f"Skipped {layout.skipped:,} lines above the table."] if layout.skipped else []
    return notes if layout.header else [*notes, "Read the first row as data, not as a header."]


def _cause(error: Exception) -> str:
    if "state machine reached an invalid state" in str(error):
        return "Its lines may end in more than one way (LF and CRLF). Save it again with one."
    if "Error when sniffing" in str(error):
        return "Its rows cannot be split into cells. Look for a quotation mark that is not closed."
    return " ".join(re.split("Possible |The search space|\n\n", str(error))[0].split())[:400]


def _read_text(
    connection: duckdb.DuckDBPyConnection,
    pattern: str,
    layout: Layout,
    retyped: Callable[[list[str], list[str]], list[str]],
) -> list[np.ndarray]:
    """Reads strictly: a row with too few or too many cells is an error that names its line."""
    width = len(layout.names)
    options = (
        f"delim = '{layout.delimiter}', skip = {layout.skipped}, header = {layout.header}, "
        """quote = '"', escape = '"', comment = '', hive_partitioning = false"""
    )
    strings = {f"c{i}": "VARCHAR" for i in range(width)}
    relation = connection.sql(
        f"FROM read_csv({duckdb.ConstantExpression(pattern)}, {options}, "
        f"auto_detect = false, columns = {strings})"
    )
    if layout.header:  # files joined end to end repeat it
        same = [
            f"trim(c{i}) IS NOT DISTINCT FROM {duckdb.ConstantExpression(layout.names[i])}"
            for i in range(width)[-2:]
        ]
        relation = relation.filter(f"NOT ({' AND '.join(same)})")
    ((sniffed,),) = connection.execute(
        f"SELECT Columns FROM sniff_csv(?, {options}, strict_mode = false, ignore_errors = true)",
        [pattern],
    ).fetchall()
    kinds = retyped(layout.names, [*(c["type"] for c in sniffed), *["VARCHAR"] * width][:width])
    if layout.decimal_comma:  # 8.276 may then be a whole number
        kinds = ["VARCHAR" if _FRACTIONAL.fullmatch(kind) else kind for kind in kinds]

    def text(i: int) -> str:
        swallowed = (
            f"contains(c{i}, chr(10)) AND len(string_split(c{i}, '{layout.delimiter}')) >= {width}"
        )
        message = f"'A stray quotation mark joins several rows into the cell ' || left(c{i}, 60)"
        return f"if({swallowed}, error({message}), {_cast(i, 'VARCHAR')})"

    casts = [text(i) if _TEXT.fullmatch(kind) else _cast(i, kind) for i, kind in enumerate(kinds)]
    columns = _fetch(relation, casts)
    # The types come from the top of the file. A column that breaks its type further down is read
    # again as text, so that a cell means the same wherever it stands.
    broken = [i for i, cells in enumerate(columns) if cells.dtype.kind == "f" and -np.inf in cells]
    if broken:
        for i, cells in zip(broken, _fetch(relation, [text(i) for i in broken]), strict=True):
            columns[i] = cells
    return columns


def _cast(index: int, kind: str) -> str:
    """Casts a column by its type. A cell that should be a number and is not becomes −∞."""
    cell = f"#{index + 1}"
    if _TEXT.fullmatch(kind):
        return f"coalesce({cell}::VARCHAR, '')"
    if _WHOLE.fullmatch(kind):
        # Whole numbers may name clients or classes, and float32 would merge large ones.
        to = "DOUBLE"
        number = f"TRY_CAST({cell} AS DOUBLE), TRY_CAST({cell} AS BIGINT)"  # the second reads 0x1f
    elif _FRACTIONAL.fullmatch(kind):
        to, number = "FLOAT", f"TRY_CAST({cell} AS FLOAT)"
    else:
        return "TIMESTAMP '1970-01-01'"
    return f"coalesce({number}, if({cell} IS NULL, 'nan', '-inf')::{to})"


def _fetch(relation: duckdb.DuckDBPyRelation, casts: list[str]) -> list[np.ndarray]:
    fetched = relation.project(", ".join(f"{cast} AS out{i}" for i, cast in enumerate(casts)))
    return list(fetched.fetchnumpy().values())


def read_memory(data: Any, label: str) -> Columns:
    """Takes the columns of a DataFrame, a dict of columns, or a pair (features, labels)."""
    if isinstance(data, tuple | list) and len(data) == 2:
        features, labels = data
        if not hasattr(features, "items"):
            if np.ndim(features) != 2:
                raise InputError(f"data: the features have shape {np.shape(features)}, not 2 axes.")
            features = {f"column{i}": cells for i, cells in enumerate(np.asarray(features).T)}
        if label in features:
            raise InputError(f"data: the features hold the label column {label!r}. Drop it there.")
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
    if array.ndim == 1 and any(isinstance(c, list | dict | set | np.ndarray) for c in array[:100]):
        return np.zeros(len(array), "datetime64[s]")  # nested cells are left out, as in Parquet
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

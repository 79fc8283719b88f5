"""Reads the column that orders rows in time."""

import datetime

import numpy as np

from fedjax_guard.errors import InputError


def as_times(name: str, column: np.ndarray) -> np.ndarray:
    """Gives numbers that sort as the times do. Text must be numbers or ISO 8601.

    Example:
        >>> as_times("when", np.array(["1970-01-02", "1970-01-01 02:00:30+02:00"], object)).tolist()
        [86400.0, 30.0]
    """
    if column.dtype.kind in "mM":
        times = np.where(np.isnat(column), np.nan, column.astype(np.int64))
    elif column.dtype.kind == "f":
        times = column.astype(np.float64)
    else:
        times = np.fromiter((_seconds(name, str(cell).strip()) for cell in column), np.float64)
    if missing := np.count_nonzero(np.isnan(times)):
        raise InputError(f"--time_column={name}: {missing:,} rows have no time.")
    return times


def _seconds(name: str, text: str) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        pass
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"--time_column={name}: cannot order {text!r} safely. Write times as numbers, or as "
            "2019-04-25 18:31:39."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()

"""Tells how much memory there is, and refuses a table that will not fit in it."""

import contextlib
from pathlib import Path

import psutil

from fedjax_guard.errors import InputError

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_BYTES_A_CELL = 10  # its column, the table, and part of a copy
_BYTES_A_ROW = 64


def free_bytes() -> int:
    """Gives what this process may yet take, within the machine's, its container's and its limit."""
    process = psutil.Process()
    held, limits = process.memory_info(), [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no container, or no limit
            limits.append(int(Path(path).read_bytes()) - held.rss)
    if hasattr(process, "rlimit") and (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(addresses - held.vms)
    return max(min(limits), 0)


def gibibytes(count: float) -> str:
    """Writes a number of bytes."""
    return f"{count / 2**30:,.1f} GiB"


def require_room(
    name: str, rows: int, columns: int, free: int, flag: str | None = "max_rows"
) -> None:
    """Refuses a table of so many rows, and offers a sample that leaves room to train."""
    row = columns * _BYTES_A_CELL + _BYTES_A_ROW
    if rows * row > free:
        fitting = int(float(f"{free // (3 * row):.1g}"))
        advice = f"--{flag}={fitting}" if flag else "`fedjax-guard predict`, which streams"
        raise InputError(
            f"{name}: {rows:,} rows or so, of {columns:,} columns, need {gibibytes(rows * row)} of "
            f"memory, and {gibibytes(free)} is free. Use {advice}."
        )

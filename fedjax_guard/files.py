"""Files that appear whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Gives a scratch path to write, which takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(folder: Path) -> None:
    """Removes what `atomically` left under a folder when its process was killed."""
    for scratch in folder.rglob(".[0-9]*.partial.*"):
        scratch.unlink()


def cache_folder() -> Path:
    """Gives the folder for what can be made again: `FEDJAX_GUARD_CACHE`, or the user's cache."""
    return Path(os.environ.get("FEDJAX_GUARD_CACHE") or platformdirs.user_cache_dir("fedjax_guard"))

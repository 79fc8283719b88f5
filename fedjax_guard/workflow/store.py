"""A folder of results. It belongs to one study, and no other ever writes there."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically
from fedjax_guard.workflow.results import Result

FORMAT_VERSION = 1
_RESULTS, _LOCK = "results.json", ".lock"


@dataclasses.dataclass
class Store:
    """The runs that a folder holds so far, by name."""

    folder: Path
    fingerprint: str
    runs: dict[str, Result]

    def add(self, result: Result, scores: dict[str, np.ndarray]) -> None:
        """Stores a run. Its scores go first, so `results.json` never names a missing file."""
        with atomically(self.folder / result.scores_file) as scratch:
            np.savez(scratch, allow_pickle=False, **scores)
        self.runs[result.name] = result
        self.write()

    def write(self) -> None:
        """Writes `results.json`."""
        runs = [vars(result) for result in self.runs.values()]
        content = {"format_version": FORMAT_VERSION, "fingerprint": self.fingerprint, "runs": runs}
        with atomically(self.folder / _RESULTS) as scratch:
            scratch.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")


@contextlib.contextmanager
def open_store(folder: Path, fingerprint: str) -> Iterator[Store]:
    """Takes a folder that is new, empty or already this study's, and holds it against others."""
    with contextlib.ExitStack() as held:
        try:
            _finished_runs(folder, fingerprint)  # refuse before leaving even a lock file there
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(folder / _LOCK, blocking=False))
            store = Store(folder, fingerprint, _finished_runs(folder, fingerprint))
            if not store.runs:
                store.write()
        except filelock.Timeout:
            raise InputError(f"--out={folder}: another run is writing there now.") from None
        except OSError as error:
            raise InputError(f"--out={folder}: cannot write there ({error.strerror}).") from error
        yield store


def _finished_runs(folder: Path, fingerprint: str) -> dict[str, Result]:
    if not folder.exists() or all(path.name.startswith(".") for path in folder.iterdir()):
        return {}
    try:
        stored: dict[str, Any] = json.loads((folder / _RESULTS).read_bytes())
        version, owner, runs = stored["format_version"], stored["fingerprint"], stored["runs"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(
            f"--out={folder}: holds other files. Name a new or empty folder."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(f"--out={folder}: holds results in format {version}, of a later release.")
    if runs and owner != fingerprint:
        raise InputError(
            f"--out={folder}: holds another run, with other flags or data. Name another folder."
        )
    try:
        return {run["name"]: Result(**run) for run in runs}
    except (KeyError, TypeError):
        raise InputError(
            f"--out={folder}: holds results that this release cannot read. Name another folder."
        ) from None

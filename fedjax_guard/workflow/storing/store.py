"""A folder of results. It belongs to one study, and no other ever writes there.

Rewriting `results.json` after each of n runs would cost n². So in a long study a run first gets a
small file of its own, and `results.json` takes those in whenever they would add an eighth to it.
"""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically, remove_scratch
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.storing.checkpoints import Checkpoints
from fedjax_guard.workflow.storing.fingerprints import Identity
from fedjax_guard.workflow.storing.results import Result

FORMAT_VERSION = 1
_RESULTS, _PENDING, _LOCK, _CHECKPOINTS = "results.json", ".pending", ".lock", "checkpoints"
_PENDING_SHARE = 1 / 8

Compare = Callable[[Mapping[str, Result]], list[str]]
"""Says how a study differs from stored runs."""


@dataclasses.dataclass
class Store:
    """The runs that a folder holds so far, by name, and how many are not in `results.json` yet."""

    folder: Path
    identity: Identity
    runs: dict[str, Result]
    pending: int = 0

    def checkpoints(self, number: int, seconds: float) -> Checkpoints:
        """Gives the checkpoints of the study's run of that number."""
        return Checkpoints(self.folder / _CHECKPOINTS / str(number), seconds)

    def add(self, result: Result, scores: dict[str, np.ndarray]) -> None:
        """Stores a run. Its scores go first, so `results.json` never names a missing file."""
        if not hosts.is_first():
            self.runs[result.name] = result
            return
        with atomically(self.folder / result.scores_file) as scratch:
            np.savez(scratch, allow_pickle=False, **scores)
        self.runs[result.name] = result
        self.pending += 1
        if self.pending >= _PENDING_SHARE * len(self.runs):
            self.write()
        else:
            self._dump([result], self.folder / _PENDING / f"run-{self.pending:09}.json")

    def write(self) -> None:
        """Writes `results.json` with every run."""
        self._dump(self.runs.values(), self.folder / _RESULTS)
        for path in _pending_files(self.folder):
            path.unlink()
        with contextlib.suppress(OSError):  # there is none, or it holds something else
            (self.folder / _PENDING).rmdir()
        self.pending = 0

    def _dump(self, results: Iterable[Result], path: Path) -> None:
        runs = [vars(result) for result in results]
        content = {"format_version": FORMAT_VERSION, **self.identity._asdict(), "runs": runs}
        with atomically(path) as scratch:
            scratch.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")


@contextlib.contextmanager
def open_store(folder: Path, identity: Identity, compare: Compare | None = None) -> Iterator[Store]:
    """Takes a folder that is new, empty or already this study's, and holds it against others.

    A study that differs only by more rounds takes over the folder. The shorter runs stay in it
    until the longer ones replace them. Of several hosts, the first takes it and tells the others.
    """
    with contextlib.ExitStack() as held:
        with hosts.together():
            store = (
                held.enter_context(_hold(folder, identity, compare)) if hosts.is_first() else None
            )
        runs = hosts.gather(store and [vars(run) for run in store.runs.values()])[0] or []
        yield store or Store(folder, identity, {run["name"]: Result(**run) for run in runs})


@contextlib.contextmanager
def _hold(folder: Path, identity: Identity, compare: Compare | None) -> Iterator[Store]:
    with contextlib.ExitStack() as held:
        try:
            _claim(folder, identity, compare)  # refuse before leaving even a lock file there
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(folder / _LOCK, blocking=False))
            owner, runs = _claim(folder, identity, compare)
            remove_scratch(folder)
            left_by_a_kill = _pending_files(folder) if runs else []
            for path in left_by_a_kill:
                runs |= _read(path, folder)[1]
            store = Store(folder, identity, runs)
            if left_by_a_kill or owner != identity.fingerprint:
                store.write()
        except filelock.Timeout:
            raise InputError(f"--out={folder}: another run is writing there now.") from None
        except OSError as error:
            raise InputError(f"--out={folder}: cannot write there ({error.strerror}).") from error
        try:
            yield store
        finally:
            if store.pending:
                store.write()


def _claim(
    folder: Path, identity: Identity, compare: Compare | None
) -> tuple[str | None, dict[str, Result]]:
    """Gives the fingerprint and the runs that a folder holds, unless they are another study's."""
    if not folder.exists() or all(path.name.startswith(".") for path in folder.iterdir()):
        return None, {}
    owner, runs = _read(folder / _RESULTS, folder)
    holds_work = runs or any((folder / _CHECKPOINTS).glob("*/*"))
    if holds_work and owner.fingerprint != identity.fingerprint:
        if identity.lineage is None or owner.lineage != identity.lineage:
            how = " ".join([*(compare(runs) if compare else []), "Name another folder."])
            raise InputError(f"--out={folder}: holds another run, with other flags or data. {how}")
        for planned, wanted in zip(owner.planned_rounds, identity.planned_rounds, strict=True):
            if wanted < planned:
                raise InputError(
                    f"--out={folder}: holds a run of {planned:,} rounds, which --rounds={wanted} "
                    "cannot shorten. Name another folder."
                )
    return owner.fingerprint, runs


def _pending_files(folder: Path) -> list[Path]:
    return sorted((folder / _PENDING).glob("run-*.json"))


def _read(path: Path, folder: Path) -> tuple[Identity, dict[str, Result]]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        version, runs = stored["format_version"], stored["runs"]
        owner = Identity(**{name: stored[name] for name in Identity._fields if name in stored})
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(
            f"--out={folder}: holds other files. Name a new or empty folder."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(f"--out={folder}: holds results in format {version}, of a later release.")
    try:
        return owner, {run["name"]: Result(**run) for run in runs}
    except (KeyError, TypeError):
        raise InputError(
            f"--out={folder}: holds results that this release cannot read. Name another folder."
        ) from None

"""Where traces lie on disk, and under which names."""

import contextlib
import contextvars
import functools
import hashlib
import importlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax

from fedjax_guard.files import atomically
from fedjax_guard.workflow.programs.signatures import LIBRARIES, UnknownCodeError, signature

_PACKAGE = Path(__file__).parents[2]
_FOLDER = contextvars.ContextVar[Path | None]("programs", default=None)


class Trace(NamedTuple):
    """A program as `jax.export` serialises it, and the outline of its result."""

    program: bytes
    outline: bytes


@contextlib.contextmanager
def kept_in(folder: Path | None) -> Iterator[None]:
    """Lets `jit` keep traces. Only commands do: a script may have patched what it would skip."""
    token = _FOLDER.set(folder and folder / _source())
    try:
        yield
    finally:
        _FOLDER.reset(token)


def path_for(*call: Any) -> Path | None:
    """Gives the file of a call's trace, if it may be kept."""
    folder = _FOLDER.get()
    if folder is None or jax.default_backend() != "cpu" or jax.process_count() > 1:
        return None
    try:
        name = signature((call, _versions(), repr(jax.config.values), jax.device_count()))
    except UnknownCodeError:
        return None
    return folder / f"{name}.zip"


def write(path: Path, trace: Trace) -> Trace:
    """Stores a trace where that is possible, and gives it back."""
    with contextlib.suppress(OSError):  # a read-only home only costs the tracing
        if path.parent.name == _source():  # after an upgrade in mid-run, either code may have run
            with atomically(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                for name, content in trace._asdict().items():
                    archive.writestr(name, content)
    return trace


def read(path: Path) -> Trace | None:
    """Gives a stored trace, unless it is missing or damaged."""
    unreadable = OSError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile
    with contextlib.suppress(*unreadable), zipfile.ZipFile(path) as archive:
        return Trace(*map(archive.read, Trace._fields))
    return None


@functools.cache
def _versions() -> list[Any]:
    libraries = {name: importlib.import_module(name) for name in LIBRARIES}
    return [repr(libraries["flax"].config), *(each.__version__ for each in libraries.values())]


def _source() -> str:
    """Digests the package as it is on disk now. An editor's lock files begin with a dot."""
    sources = [path.read_bytes() for path in sorted(_PACKAGE.rglob("[!.]*.py"))]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:32]

"""Keeps traced programs on disk. JAX's own cache spares a repeated command only the compiling."""

import contextlib
import contextvars
import dataclasses
import functools
import hashlib
import importlib
import json
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax import lax
from jax.sharding import NamedSharding

from fedjax_guard.federated.mesh import all_devices
from fedjax_guard.files import atomically
from fedjax_guard.workflow.signatures import LIBRARIES, UnknownCodeError, signature

_Result = TypeVar("_Result")
_ANCHOR = np.int32(0)
# This generator of CPU code takes half the time, and makes slower code. JAX 0.11 dropped it.
_HASTY = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
_PACKAGE = Path(__file__).parents[1]
_FOLDER = contextvars.ContextVar[Path | None]("programs", default=None)


@contextlib.contextmanager
def kept_in(folder: Path | None) -> Iterator[None]:
    """Lets `jit` keep traces. Only commands do: a script may have patched what it would skip."""
    token = _FOLDER.set(folder and folder / _source())
    try:
        yield
    finally:
        _FOLDER.reset(token)


def jit(
    function: Callable[..., _Result], *, static_argnums: Any = None, hasty: bool = False
) -> Callable[..., _Result]:
    """As `jax.jit`, but reads the function's trace from disk if an earlier process left it there.

    A trace is named by the source of this package, the libraries' versions and settings, the
    function with all that it closes over, and the arguments' types. One that involves a user's own
    code is never kept. The result cannot be vmapped or differentiated.

    `hasty` says that quick compilation matters more than quick code.
    """

    @functools.wraps(function, updated=())
    def run(*arguments: Any) -> _Result:
        leaves, layout = jax.tree.flatten(arguments)
        arrays = {at: leaf for at, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)}
        kinds = [repr(jax.typeof(leaf)) if at in arrays else leaf for at, leaf in enumerate(leaves)]
        if not (path := _path(function, layout, kinds)):
            return function(*arguments)

        def on_arrays(*given: Any) -> _Result:
            replaced = dict(enumerate(leaves)) | dict(zip(arrays, given, strict=True))
            return function(*jax.tree.unflatten(layout, replaced.values()))

        try:
            program, outline = _read(path) or _write(path, *_trace(on_arrays, [*arrays.values()]))
        except (ValueError, NotImplementedError):  # not all that JAX can run can be exported
            return function(*arguments)
        anchor = _ANCHOR  # tells `jit` which devices the program needs, if no argument does
        if program.nr_devices > 1:
            anchor = lax.with_sharding_constraint(anchor, NamedSharding(all_devices(), jax.P()))
        return _fill(outline, program.call(anchor, *arrays.values()))

    return jax.jit(run, static_argnums=static_argnums, compiler_options=_HASTY if hasty else None)


def _path(*call: Any) -> Path | None:
    folder = _FOLDER.get()
    if folder is None or jax.default_backend() != "cpu" or jax.process_count() > 1:
        return None
    try:
        name = signature((call, _versions(), repr(jax.config.values), jax.device_count()))
    except UnknownCodeError:
        return None
    return folder / f"{name}.zip"


@functools.cache
def _versions() -> list[Any]:
    libraries = {name: importlib.import_module(name) for name in LIBRARIES}
    return [repr(libraries["flax"].config), *(each.__version__ for each in libraries.values())]


def _source() -> str:
    """Digests the package as it is on disk now. An editor's lock files begin with a dot."""
    sources = [path.read_bytes() for path in sorted(_PACKAGE.rglob("[!.]*.py"))]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:32]


def _trace(function: Callable[..., Any], arrays: list[Any]) -> tuple[bytes, str]:
    outlines = []

    def program(_: Any, *arrays: Any) -> list[Any]:
        results: list[Any] = []
        outlines.append(json.dumps(_outline(function(*arrays), results)))
        return results

    exported = jax.export.export(jax.jit(program))(_ANCHOR, *map(jax.typeof, arrays))
    return bytes(exported.serialize()), outlines[0]


def _write(path: Path, program: bytes, outline: str) -> tuple[jax.export.Exported, Any]:
    with contextlib.suppress(OSError):  # a read-only home only costs the tracing
        if path.parent.name == _source():  # after an upgrade in mid-run, either code may have run
            with atomically(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                archive.writestr("program", program)
                archive.writestr("outline", outline)
    return _decode(program, outline)


def _read(path: Path) -> tuple[jax.export.Exported, Any] | None:
    unreadable = OSError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile
    with contextlib.suppress(*unreadable), zipfile.ZipFile(path) as archive:
        return _decode(archive.read("program"), archive.read("outline"))
    return None


def _decode(program: bytes, outline: str | bytes) -> tuple[jax.export.Exported, Any]:
    return jax.export.deserialize(bytearray(program)), json.loads(outline)


def _outline(tree: Any, arrays: list[Any]) -> Any:
    """Moves a result's arrays to a list, and gives the rest as JSON.

    `jax.export` would need each kind of named tuple and dataclass registered.
    """
    kind = type(tree)
    if isinstance(tree, jax.Array | np.ndarray | np.generic):
        arrays.append(tree)
        return [len(arrays) - 1]
    if isinstance(tree, bool | int | float | str | None):
        return tree
    if kind is dict and all(type(key) is str for key in tree):
        return {key: _outline(child, arrays) for key, child in tree.items()}
    if dataclasses.is_dataclass(tree):
        tree = [getattr(tree, field.name) for field in dataclasses.fields(tree)]
    if not isinstance(tree, tuple | list) or "." in kind.__qualname__:
        raise NotImplementedError(kind)
    return [kind.__module__, kind.__name__, *(_outline(child, arrays) for child in tree)]


def _fill(outline: Any, arrays: list[Any]) -> Any:
    match outline:
        case [place]:
            return arrays[place]
        case [module, name, *children]:
            kind, parts = getattr(sys.modules[module], name), [_fill(c, arrays) for c in children]
            if dataclasses.is_dataclass(kind):
                return kind(*parts)  # type: ignore[operator]
            return parts if kind is list else tuple.__new__(kind, parts)
        case dict():
            return {key: _fill(child, arrays) for key, child in outline.items()}
    return outline

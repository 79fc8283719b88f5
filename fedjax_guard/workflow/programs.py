"""Keeps traced programs on disk. JAX's own cache spares a repeated command only the compiling."""

import contextlib
import contextvars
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
_FOLDER = contextvars.ContextVar[Path | None]("programs", default=None)


@contextlib.contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Lets `jit` keep traces. Only commands do: a script may have patched what it would skip."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def jit(function: Callable[..., _Result], **options: Any) -> Callable[..., _Result]:
    """As `jax.jit`, but reads the function's trace from disk if an earlier process left it there.

    A trace is named by the source of this package, the libraries' versions, JAX's settings, the
    function with all that it closes over, and the arguments' types. One that involves a user's own
    code is never kept. The result cannot be vmapped or differentiated.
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
        return _fill(outline, iter(program.call(anchor, *arrays.values())))

    return jax.jit(run, **options)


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
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    libraries = [importlib.import_module(name).__version__ for name in LIBRARIES]
    return [hashlib.sha256(b"\0".join(sources)).digest(), *libraries]


def _trace(function: Callable[..., Any], arrays: list[Any]) -> tuple[bytes, str]:
    outlines = []

    def program(_: Any, *arrays: Any) -> list[Any]:
        outlines.append(json.dumps(_outline(result := function(*arrays))))
        return jax.tree.leaves(result)

    exported = jax.export.export(jax.jit(program))(_ANCHOR, *map(jax.typeof, arrays))
    return bytes(exported.serialize()), outlines[0]


def _write(path: Path, program: bytes, outline: str) -> tuple[jax.export.Exported, Any]:
    with (
        contextlib.suppress(OSError),  # a read-only home only costs the tracing
        atomically(path) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
    ):
        archive.writestr("program", program)
        archive.writestr("outline", outline)
    return _decode(program, outline)


def _read(path: Path) -> tuple[jax.export.Exported, Any] | None:
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _decode(archive.read("program"), archive.read("outline"))
    return None


def _decode(program: bytes, outline: str | bytes) -> tuple[jax.export.Exported, Any]:
    return jax.export.deserialize(bytearray(program)), json.loads(outline)


def _outline(tree: Any) -> Any:
    """Writes a result's containers as JSON. JAX would need each kind of named tuple registered."""
    if isinstance(tree, tuple):
        return [type(tree).__module__, type(tree).__name__, *map(_outline, tree)]
    if type(tree) is list:
        return [None, None, *map(_outline, tree)]
    if type(tree) is dict and all(type(key) is str for key in tree):
        return {key: _outline(tree[key]) for key in sorted(tree)}
    if tree is None or jax.tree_util.all_leaves([tree]):
        return None if tree is None else "leaf"
    raise NotImplementedError(type(tree))


def _fill(outline: Any, leaves: Iterator[Any]) -> Any:
    match outline:
        case [module, name, *children]:
            parts = [_fill(child, leaves) for child in children]
            return tuple.__new__(getattr(sys.modules[module], name), parts) if name else parts
        case dict():
            return {key: _fill(child, leaves) for key, child in outline.items()}
    return outline and next(leaves)

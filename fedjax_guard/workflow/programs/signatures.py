"""Spells out a function, and all that it closes over, in words that any process would choose."""

import dataclasses
import functools
import hashlib
import inspect
import sys
import types
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jax.tree_util import PyTreeDef

LIBRARIES = ("jax", "jaxlib", "numpy", "flax", "optax", "chex")
_KNOWN = ("builtins", "functools", "fedjax_guard", *LIBRARIES)
_PLAIN = (bool, int, float, str, bytes, type(None), np.dtype, np.generic, Mesh)


class UnknownCodeError(Exception):
    """Something is a user's own, so nothing says whether it has changed."""


def signature(thing: Any) -> str:
    """Gives a digest that is equal only for things that act alike, in one version of the code."""
    return hashlib.sha256(repr(_spell(thing, ())).encode()).hexdigest()


def _spell(thing: Any, within: tuple[int, ...]) -> Any:
    if isinstance(thing, _PLAIN):
        return repr(thing)
    if id(thing) in within:  # a function that calls itself
        return within.index(id(thing))
    if isinstance(thing, type):
        return _name(thing)
    return [_spell(part, (*within, id(thing))) for part in (type(thing), *_parts(thing))]


def _name(kind: type) -> tuple[str, str]:
    """A class that a library makes to order, as `nn.remat` does, bears the library's name too."""
    module, name = _known(kind.__module__), kind.__qualname__
    if module != "builtins" and getattr(sys.modules.get(module), name, None) is not kind:
        raise UnknownCodeError(kind)
    return module, name


def _known(module: str) -> str:
    if module.partition(".")[0] not in _KNOWN:
        raise UnknownCodeError(module)
    return module


def _parts(thing: Any) -> Any:
    match thing:
        case tuple() | list():
            return thing
        case dict():
            return thing.items()
        case np.ndarray() if not thing.dtype.hasobject:
            return thing.dtype, thing.shape, thing.tobytes()
        case PyTreeDef():
            return thing.node_data(), thing.children()
        case functools.partial():
            return thing.func, thing.args, thing.keywords
        case types.MethodType():
            return thing.__func__, thing.__self__
        case types.FunctionType(__code__=code):
            # Two lambdas may share a name and a line, but not their columns.
            module = _known(thing.__globals__.get("__name__", ""))
            place = module, code.co_firstlineno, code.co_linetable
            closed = [cell.cell_contents for cell in thing.__closure__ or ()]
            return place, code.co_code, thing.__defaults__, thing.__kwdefaults__, closed
        case jax.stages.Wrapped():
            return [inspect.unwrap(thing, stop=lambda inner: inner is not thing)]
        case _ if dataclasses.is_dataclass(thing):
            return [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    raise UnknownCodeError(thing)

"""A result's containers as JSON. `jax.export` would need each named tuple's kind registered."""

import dataclasses
import sys
from typing import Any

import jax
import numpy as np


def outline_of(tree: Any, arrays: list[Any]) -> Any:
    """Moves a result's arrays to a list, and gives the rest as JSON."""
    kind = type(tree)
    if isinstance(tree, jax.Array | np.ndarray | np.generic):
        arrays.append(tree)
        return [len(arrays) - 1]
    if isinstance(tree, bool | int | float | str | None):
        return tree
    if kind is dict and all(type(key) is str for key in tree):
        return {key: outline_of(child, arrays) for key, child in tree.items()}
    if dataclasses.is_dataclass(tree):
        tree = [getattr(tree, field.name) for field in dataclasses.fields(tree)]
    if not isinstance(tree, tuple | list) or "." in kind.__qualname__:
        raise NotImplementedError(kind)
    return [kind.__module__, kind.__name__, *(outline_of(child, arrays) for child in tree)]


def fill(outline: Any, arrays: list[Any]) -> Any:
    """Undoes `outline_of`."""
    match outline:
        case [place]:
            return arrays[place]
        case [module, name, *children]:
            kind, parts = getattr(sys.modules[module], name), [fill(c, arrays) for c in children]
            if dataclasses.is_dataclass(kind):
                return kind(*parts)  # type: ignore[operator]
            return parts if kind is list else tuple.__new__(kind, parts)
        case dict():
            return {key: fill(child, arrays) for key, child in outline.items()}
    return outline

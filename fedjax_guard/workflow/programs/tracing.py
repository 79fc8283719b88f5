"""A `jit` that traces a function once for all processes."""

import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax import lax
from jax.sharding import NamedSharding

from fedjax_guard.federated.mesh import all_devices
from fedjax_guard.workflow.programs import shelf
from fedjax_guard.workflow.programs.outlines import fill, outline_of

_Result = TypeVar("_Result")
_ANCHOR = np.int32(0)
# This generator of CPU code takes half the time, and makes slower code. JAX 0.11 dropped it.
_HASTY = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}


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
        if not (path := shelf.path_for(function, layout, kinds)):
            return function(*arguments)

        def on_arrays(*given: Any) -> _Result:
            replaced = dict(enumerate(leaves)) | dict(zip(arrays, given, strict=True))
            return function(*jax.tree.unflatten(layout, replaced.values()))

        try:
            trace = shelf.read(path) or shelf.write(path, _trace(on_arrays, [*arrays.values()]))
        except (ValueError, NotImplementedError):  # not all that JAX can run can be exported
            return function(*arguments)
        program = jax.export.deserialize(bytearray(trace.program))
        anchor = _ANCHOR  # tells `jit` which devices the program needs, if no argument does
        if program.nr_devices > 1:
            anchor = lax.with_sharding_constraint(anchor, NamedSharding(all_devices(), jax.P()))
        return fill(json.loads(trace.outline), program.call(anchor, *arrays.values()))

    return jax.jit(run, static_argnums=static_argnums, compiler_options=_HASTY if hasty else None)


def _trace(function: Callable[..., Any], arrays: list[Any]) -> shelf.Trace:
    outlines = []

    def program(_: Any, *arrays: Any) -> list[Any]:
        results: list[Any] = []
        outlines.append(json.dumps(outline_of(function(*arrays), results)))
        return results

    exported = jax.export.export(jax.jit(program))(_ANCHOR, *map(jax.typeof, arrays))
    return shelf.Trace(bytes(exported.serialize()), outlines[0].encode())

"""Keeps traced programs on disk. JAX's own cache spares a repeated command only the compiling."""

from fedjax_guard.workflow.programs.shelf import kept_in
from fedjax_guard.workflow.programs.tracing import jit

__all__ = ["jit", "kept_in"]

"""Process-wide settings for speed. Only entry points call these."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Iterator

from fedjax_guard.files import cache_folder

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_WEEK = 7 * 24 * 3600
_XLA_FLAGS = {
    "xla_cpu_prefer_vector_width": 512,
    # A core with small clients waits for one with large ones. After a minute, XLA would abort.
    "xla_cpu_collective_call_warn_stuck_timeout_seconds": _WEEK,
    "xla_cpu_collective_call_terminate_timeout_seconds": _WEEK,
    "xla_cpu_collective_timeout_seconds": _WEEK,
}


def use_all_cores() -> None:
    """Makes each CPU core a JAX device, and keeps compiled code on disk between processes.

    The commands do this themselves. In a script, call it before JAX computes anything; later, the
    devices stay as they are. Whatever the environment already sets is left alone.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    added = [f"--{name}={value}" for name, value in _XLA_FLAGS.items() if name not in flags]
    os.environ["XLA_FLAGS"] = " ".join([flags, *added]).strip()

    import jax  # here, so that `--help` need not wait for it

    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # a read-only home only costs the compilation
            (cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in flags:
        with contextlib.suppress(RuntimeError):  # JAX has already started its devices
            jax.config.update("jax_num_cpu_devices", _cores())


@contextlib.contextmanager
def few_collections() -> Iterator[None]:
    """Goes around a command's first imports, and spares the garbage collector what will last.

    Importing and tracing make a million objects. Python would walk them for a tenth of the run.
    """
    own_process = "jax" not in sys.modules
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if own_process:
        gc.freeze()
        atexit.register(gc.freeze)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

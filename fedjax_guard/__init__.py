"""Federated IoT intrusion detection in JAX that survives poisoned data.

`run` trains one `Config`, `sweep` a grid of them, and `tune` searches for the best. `predict`
scores rows with a run's detector, and `repair` cleans a table. The solvers and the engine are in
the subpackages.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedjax_guard.api import run, run_study, sweep, tune
    from fedjax_guard.errors import InputError
    from fedjax_guard.workflow.cleaning import repair
    from fedjax_guard.workflow.config import Config
    from fedjax_guard.workflow.detector.finding import load_detector
    from fedjax_guard.workflow.detector.predicting import predict
    from fedjax_guard.workflow.hosting.joining import join_hosts
    from fedjax_guard.workflow.runtime import use_all_cores

__version__ = "0.4.0"
__all__ = [
    "Config",
    "InputError",
    "join_hosts",
    "load_detector",
    "predict",
    "repair",
    "run",
    "run_study",
    "sweep",
    "tune",
    "use_all_cores",
]

# Loaded on first use, so that importing a solver brings in no reader and no Flax.
_HOMES = {
    "Config": "workflow.config",
    "InputError": "errors",
    "join_hosts": "workflow.hosting.joining",
    "load_detector": "workflow.detector.finding",
    "predict": "workflow.detector.predicting",
    "repair": "workflow.cleaning",
    "run": "api",
    "run_study": "api",
    "sweep": "api",
    "tune": "api",
    "use_all_cores": "workflow.runtime",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

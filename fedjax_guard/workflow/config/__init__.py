"""Every option of a run. Flags, help, checks and `results.json` all derive from these fields."""

from fedjax_guard.workflow.config.learning import TrainingOptions
from fedjax_guard.workflow.config.privacy import PrivacyOptions
from fedjax_guard.workflow.config.rows import (
    DOWNLOAD,
    MAX_CLIENTS,
    SYNTHETIC,
    ClientOptions,
    DataOptions,
)
from fedjax_guard.workflow.config.run import (
    NO_BEARING_ON_RESULTS,
    ROUNDS,
    SECTIONS,
    Config,
    fill,
    like,
)
from fedjax_guard.workflow.config.threats import AttackOptions

__all__ = [
    "DOWNLOAD",
    "MAX_CLIENTS",
    "NO_BEARING_ON_RESULTS",
    "ROUNDS",
    "SECTIONS",
    "SYNTHETIC",
    "AttackOptions",
    "ClientOptions",
    "Config",
    "DataOptions",
    "PrivacyOptions",
    "TrainingOptions",
    "fill",
    "like",
]

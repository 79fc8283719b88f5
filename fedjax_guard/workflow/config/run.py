"""The config of one run: all sections of options in one record."""

import dataclasses
import math
from typing import Any

from fedjax_guard.workflow.config.learning import ElmOptions, SelectionOptions, TrainingOptions
from fedjax_guard.workflow.config.output import OutputOptions
from fedjax_guard.workflow.config.privacy import PrivacyOptions
from fedjax_guard.workflow.config.rounds import RoundOptions, ServerOptions
from fedjax_guard.workflow.config.rows import ClientOptions, DataOptions
from fedjax_guard.workflow.config.threats import AttackOptions, DefenseOptions
from fedjax_guard.workflow.options import option, read_fields

NO_BEARING_ON_RESULTS = ("data", "out", "chunk", "checkpoint_seconds", "save_partition")
ROUNDS = 20
SECTIONS = (
    DataOptions,
    ClientOptions,
    AttackOptions,
    DefenseOptions,
    SelectionOptions,
    PrivacyOptions,
    TrainingOptions,
    RoundOptions,
    ElmOptions,
    ServerOptions,
    OutputOptions,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(
    OutputOptions,
    ServerOptions,
    ElmOptions,
    RoundOptions,
    TrainingOptions,
    PrivacyOptions,
    SelectionOptions,
    DefenseOptions,
    AttackOptions,
    ClientOptions,
    DataOptions,
):
    """One run. Each field is the flag of the same name; None adapts to the rest and to the data.

    Example:
        >>> Config(rounds="5", hidden="32,16").hidden
        (32, 16)
        >>> Config(attackers=2)
        Traceback (most recent call last):
        fedjax_guard.errors.InputError: --attackers=2: must be a number from 0 to 1.
    """

    def __post_init__(self) -> None:
        read_fields(self)

    def replace(self, **changes: Any) -> "Config":
        """Copies the config with some options changed."""
        return dataclasses.replace(self, **changes)

    @property
    def guaranteed(self) -> bool:
        """Whether a settled run promises an ε, so that rows may decide nothing unaccounted."""
        return self.epsilon is not None

    @property
    def attack_is_intermittent(self) -> bool:
        """Whether the attack leaves some rounds alone."""
        return self.attack_start > 1 or (self.attack_stop or math.inf) < (self.rounds or ROUNDS)

    def values(self, *sections: type) -> tuple:
        """Gives the options of some sections, as a key for the work that depends only on them."""
        return tuple(getattr(self, f.name) for part in sections for f in dataclasses.fields(part))


def like(name: str) -> Any:
    """Declares, for another command, an option that `Config` has too."""
    (field,) = (field for field in dataclasses.fields(Config) if field.name == name)
    return option(field.default, **field.metadata)


def fill(config: Config, **values: Any) -> Config:
    """Gives values to those of the options that are unset."""
    return config.replace(**{n: v for n, v in values.items() if getattr(config, n) is None})

"""The options of a search."""

import dataclasses

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.options import BETWEEN, NOT_NEGATIVE, one_of, option, read_fields, whole
from fedjax_guard.workflow.parts import PARTS

OPTIMIZERS = tuple(name for name in PARTS["tune_elm"] if name != "none")
_MOST_CANDIDATES = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuneOptions:
    """The search."""

    search: str = option("pso_gwo", one_of(*OPTIMIZERS), "The optimiser that proposes candidates.")
    population: int = option(8, whole(1, 1000), "The candidates in each step of the search.")
    steps: int = option(5, whole(1, 1000), "Its steps.")
    validation_share: float = option(
        0.2, BETWEEN, "The share of the training rows that candidates are scored on."
    )
    accuracy_weight: float = option(0.9, NOT_NEGATIVE, "α: the price of the validation error.")
    privacy_weight: float = option(
        0.05, NOT_NEGATIVE, "β: the price of ε, as a share of the largest on offer."
    )
    bytes_weight: float = option(
        0.05,
        NOT_NEGATIVE,
        "γ: the price of uplink bytes, as a share of the untuned run's raw ones.",
    )

    def __post_init__(self) -> None:
        read_fields(self)
        if not self.accuracy_weight + self.privacy_weight + self.bytes_weight:
            raise InputError("--accuracy_weight, --privacy_weight and --bytes_weight are all 0.")
        if (candidates := self.population * self.steps) > _MOST_CANDIDATES:
            raise InputError(
                f"--population={self.population} and --steps={self.steps} make {candidates:,} "
                f"candidates. A search holds {_MOST_CANDIDATES:,}."
            )

"""What the host keeps of a run's rounds. A checkpoint holds this and the engine's state."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from fedjax_guard import federated
from fedjax_guard.defenses.audit import Audit
from fedjax_guard.federated import retuning
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.plain import plain
from fedjax_guard.workflow.running.traffic import Tiers
from fedjax_guard.workflow.storing.checkpoints import Checkpoints


def is_over(config: Config, rounds: Sequence[dict[str, Any]]) -> bool:
    """Tells whether these rounds are all, or have converged. An empty round is no sign of that."""
    if len(rounds) >= config.rounds:
        return True
    if config.stop_below is None or not rounds or not rounds[-1]["accepted_updates"]:
        return False
    change = rounds[-1]["weight_change"]
    return change is not None and change < config.stop_below


@dataclasses.dataclass
class Ledger:
    """The record of the rounds so far.

    Attributes:
        planned: The rounds that the run is to have.
        audit: Each client's record.
        rejections: How many of each client's updates were not finite.
        rounds: The figures of each round.
        tiers: Under split learning, the bytes on each link.
        extended_after: The rounds after which a command asked for more than was planned.
        started: When the rounds would have begun, had they never been stopped.
    """

    planned: int
    audit: Audit
    rejections: np.ndarray
    rounds: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    tiers: Tiers | None = None
    extended_after: list[int] = dataclasses.field(default_factory=list)
    started: float = dataclasses.field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        """The time that the rounds have taken."""
        return time.perf_counter() - self.started

    def enter(self, report: federated.Report, step_size: float, figures: dict[str, Any]) -> None:
        """Adds a round."""
        if report.audit is not None:
            slots = report.clients, report.accepted, report.rejected
            clients, accepted, rejected = map(np.asarray, slots)
            leeway = retuning.leeway(report.rates, report.accepted)
            self.audit.note(clients, accepted, rejected, report.audit, step_size, leeway)
        self.rejections[report.clients[report.rejected]] += 1
        self.rounds.append(figures)

    def save(self, checkpoints: Checkpoints, state: federated.State) -> None:
        """Stores the ledger, with the state after its last round."""
        names = ("planned", "rounds", "tiers", "extended_after", "seconds")
        notes = plain({name: getattr(self, name) for name in names})
        checkpoints.save(len(self.rounds), self._arrays(state), notes)

    def resume(self, checkpoints: Checkpoints, first: federated.State) -> federated.State:
        """Takes over the last checkpoint's record, and gives its state, shaped like the first."""
        arrays, notes = checkpoints.restore(self._arrays(first))
        vars(self.audit).update(arrays["audit"])
        self.rejections, self.rounds = arrays["rejections"], notes["rounds"]
        self.tiers, self.extended_after = notes["tiers"], notes["extended_after"]
        self.started -= notes["seconds"]
        if notes["planned"] != self.planned:
            self.extended_after.append(len(self.rounds))
        return arrays["state"]

    def _arrays(self, state: federated.State) -> dict[str, Any]:
        return {"state": state, "audit": vars(self.audit), "rejections": self.rejections}

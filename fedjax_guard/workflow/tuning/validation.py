"""The rows that a search runs on: a table's training rows, with some set aside to validate on."""

from typing import NamedTuple

import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.dealing import Deal, deal
from fedjax_guard.workflow.preparing.loading import Loaded
from fedjax_guard.workflow.preparing.preparation import Prepared, prepare
from fedjax_guard.workflow.preparing.searching import narrow
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import Plan, plan
from fedjax_guard.workflow.tuning.trials import Flags

# The table has been vetted, and a candidate is not reported on.
_DONE_OR_NEEDLESS = {"leaks": "keep", "score_clients": False, "time_repair": 0}


class Ground(NamedTuple):
    """What every candidate has in common.

    Attributes:
        config: The options that are held, as the user gave them.
        loaded: The table.
        dealt: Its rows. Validation rows stand in for the test rows, which are nowhere in it.
    """

    config: Config
    loaded: Loaded
    dealt: Deal

    def settle(self, flags: Flags) -> Config:
        """Settles and checks a candidate, as `train` would on these rows."""
        (planned,) = plan(
            {"candidate": self.config.replace(**flags)},
            None,
            Progress(),
            load=lambda *_: self.loaded,
            deal=lambda *_: self.dealt,
        )
        return planned.config

    def prepare(self, config: Config) -> Prepared:
        """Prepares a settled candidate's rows.

        No ε is promised for them, so noise may follow the seed, and the search can be repeated.
        """
        noise = randomness.generator(config.seed, "candidates' noise").bytes(32)
        prepared = prepare(config, self.loaded.table, dealt=self.dealt, secret=noise)
        return narrow(config, prepared, len(self.loaded.source["classes"]))


def set_ground(config: Config, untuned: Plan, share: float) -> Ground:
    """Splits the training rows as the table was split. The others stay with their clients."""
    table = untuned.loaded.table
    _, partition, root_rows = deal(untuned.config, table)
    rows = np.sort(np.concatenate(list(partition.values())))
    inner = untuned.config.replace(test_share=share, test_groups=())
    held, random = np.zeros(len(table), bool), randomness.generator(config.seed, "tuning")
    try:
        held[rows] = parts.call("split", inner, table.take(rows, "Training rows."), random)
    except InputError as error:
        raise InputError(f"The training rows cannot spare validation rows. {error}") from error
    if not held.any():
        raise InputError(f"{table.source} has too few training rows to validate on.")
    kept = {name: own[~held[own]] for name, own in partition.items() if not held[own].all()}
    config = config.replace(clients=config.clients and len(kept), **_DONE_OR_NEEDLESS)
    return Ground(config, untuned.loaded, Deal(np.flatnonzero(held), kept, root_rows))

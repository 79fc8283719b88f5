"""Once the rows are prepared, each host lets go of all but its own clients' features."""

import dataclasses
from typing import Any

import jax
import numpy as np

from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.preparation import Prepared


@dataclasses.dataclass(frozen=True)
class Holdings:
    """Stands in for a cohort's features. Indexing borrows rows, so all hosts must do it alike.

    Attributes:
        own: This host's rows.
        owners: The host of each of the cohort's rows.
    """

    own: np.ndarray
    owners: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of all hosts' rows together."""
        return len(self.owners), self.own.shape[1]

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        owners, is_own = self.owners[rows], self.owners == jax.process_index()
        lent = self.own[:, columns][(np.cumsum(is_own) - 1)[rows][is_own[rows]]]
        borrowed = np.empty((*owners.shape, lent.shape[1]), lent.dtype)
        for host, theirs in enumerate(hosts.gather(lent)):
            borrowed[owners == host] = theirs
        return borrowed


def keep_own(prepared: Prepared) -> Prepared:
    """Drops the training features of other hosts' clients."""
    if jax.process_count() == 1:
        return prepared

    def kept(cohort: Cohort) -> Cohort:
        holdings = Holdings(own_part(cohort.features, cohort.sizes), hosts.owners(cohort.sizes))
        return dataclasses.replace(cohort, features=holdings)  # type: ignore[arg-type]

    unattacked = prepared.unattacked and kept(prepared.unattacked)
    return prepared._replace(cohort=kept(prepared.cohort), unattacked=unattacked)


def own_part(rows: np.ndarray | Holdings, sizes: np.ndarray) -> np.ndarray:
    """Picks this host's out of all clients' rows, without copying them in a single process."""
    if isinstance(rows, Holdings):
        return rows.own
    return rows if jax.process_count() == 1 else rows[hosts.owners(sizes) == jax.process_index()]

"""The knots of an ELM's layer that all clients share."""

import numpy as np
from scipy import special

from fedjax_guard.elm.ranks import LEVELS
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort

_RARE = 1e-3


def knots(config: Config, cohort: Cohort) -> np.ndarray:
    """Spans the scaled columns for an ELM's layer, with no further look at a number's value.

    An indicator's knots follow its share of the rows, so that rare ones get few units. Under the
    scaler's guard that is the median of the clients' shares, which a minority cannot set.
    """
    numbers = LEVELS if config.scaler == "minmax" else special.ndtri(LEVELS.clip(1e-3, 1 - 1e-3))
    counts = cohort.sums(cohort.features[:, cohort.number_columns :], float)
    shares = counts.sum(axis=0) / cohort.sizes.sum()
    if config.scaler_guard:
        # An indicator that only a minority has is rare, but must still be read.
        least = np.minimum(shares, _RARE)
        shares = np.maximum(np.median(counts / cohort.sizes[:, None], axis=0), least)
    indicators = LEVELS[:, None] > 1 - shares
    return np.hstack([np.tile(numbers[:, None], cohort.number_columns), indicators], dtype="f")

"""Decides whether the rows that a jury contests are a relabelled class, or only hard to tell."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fedjax_guard.defenses.labels.jury import Jury, votes_needed

FEWEST_ROWS = 15  # that a claim contests
_STANDARD_ERRORS = 3  # taken off the contested share of a label
# That share must exceed this part of 1 − g, twice what overlap explains; and a floor for 1 − g.
_LEAST_EXCESS, _LEAST_OVERLAP = 0.8, 0.05
# Clear-cut leads in score: of the label at its own rows, of the class at the contested.
_CLEAR_LABEL, _CLEAR_ROWS = 0.85, 0.7
# The squared distance from the contested rows to the class, over that from the label to the class.
_FURTHEST, _FURTHEST_FEW = 0.2, 0.1
_FURTHEST_DEFENDED = 0.25  # the same to the label: half way to the class


class Claim(NamedTuple):
    """That `rows` of a client's `labelled` rows with some `label` belong to the class `truth`."""

    label: int
    truth: int
    rows: int
    labelled: int


def raised(opinions: np.ndarray) -> list[Claim]:
    """Lists the classes of which the jury finds more rows under another label than under their own.

    Args:
        opinions: How many of a client's rows with label i the jury puts in class j.
    """
    labelled, confirmed = opinions.sum(axis=1), opinions.diagonal()
    pairs = np.argwhere((opinions >= FEWEST_ROWS) & (opinions > confirmed[None])).tolist()
    return [Claim(i, j, int(opinions[i, j]), int(labelled[i])) for i, j in pairs]


def upheld(jury: Jury, claim: Claim, centre: Float[np.ndarray, " hidden"]) -> bool:
    """Tells whether the contested rows, whose mean hidden features are `centre`, are that class.

    They must lie where the class as a whole does, and not on its fringe, as a new kind of honest
    traffic would. They must also be too many for overlap: if the label's own rows lead by a mean
    score of g, about (1 − g)/2 of them go astray. A small class passes if all is clear-cut.
    As many jurors as overrule a label must find them near. The other figures are medians, so that
    one liar moves none of them far.
    """
    pair = [claim.label, claim.truth]
    knows = np.asarray(jury.knows)
    sitting = knows[:, pair].all(axis=1)
    if not sitting.any():
        return False
    weights, intercepts, means = (
        np.asarray(part)[sitting][:, pair].astype(float)
        for part in (jury.weights, jury.intercepts, jury.means)
    )

    def lead(hidden: np.ndarray) -> float:
        return float(np.median((weights @ hidden + intercepts) @ [1, -1]))

    apart = np.sum((means[:, 0] - means[:, 1]) ** 2, axis=1).clip(min=1e-9)
    # A juror that never saw the class still defends the label, if it gives it to such rows itself.
    from_label = np.sum((np.asarray(jury.means)[:, claim.label] - centre) ** 2, axis=1)
    defending = knows[:, claim.label] & (from_label < _FURTHEST_DEFENDED * np.median(apart))
    voters, panels = np.sum([sitting | defending, knows.any(axis=1)], axis=1)
    needed = int(votes_needed(voters, panels))
    if sitting.sum() < needed:
        return False
    distance = np.sort(np.sum((means[:, 1] - centre) ** 2, axis=1) / apart)[needed - 1]
    clarity, share = lead(np.median(means[:, 0], axis=0)), claim.rows / claim.labelled
    least = share - _STANDARD_ERRORS * np.sqrt(share * (1 - share) / claim.labelled)
    many = least > _LEAST_EXCESS * max(1 - clarity, _LEAST_OVERLAP)
    clear_cut = clarity > _CLEAR_LABEL and -lead(centre) > _CLEAR_ROWS
    return bool((many and distance < _FURTHEST) or (clear_cut and distance < _FURTHEST_FEW))

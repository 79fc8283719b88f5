"""Judges clients by their updates, round after round. It informs verdicts, and changes no update.

Honest clients with unlike traffic send unlike updates, so a client is accused only of what that
does not explain, and only if it keeps it up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from fedjax_guard.defenses.aggregation import Updates
from fedjax_guard.defenses.robust.geometry import cosines, norms
from fedjax_guard.defenses.robust.mixing import random_order

_FEWEST_PEERS = 4
CHARGES = (
    "its updates were not finite",
    "its updates were copies of another client's",
    "its updates were several times as long as its peers'",
    "its updates went against those that its peers agree on",
)
_WITNESSES = 64
_COPY, _ALIKE = 0.9999, 0.99
_TIMES_LONGER = 3
_CONSENSUS, _APART = 0.12, 0.6
_DEVIATIONS, _LEAST_DEVIATION = 5, 0.03
_STRIKES, _WINDOW = 3, 5


class Signs(NamedTuple):
    """What the server notes of each slot in a round.

    Attributes:
        rows: The row count that it claims.
        length: Its update's length.
        agreement: The median cosine of its update with those of up to 64 others.
        likeness: The largest of those cosines.
    """

    rows: Float[Array, " slots"]
    length: Float[Array, " slots"]
    agreement: Float[Array, " slots"]
    likeness: Float[Array, " slots"]


def observe(updates: Updates) -> Signs:
    """Measures a round's updates, in time linear in the clients."""
    lengths, witnesses = norms(updates.vectors), random_order(updates)[:_WITNESSES]
    others = updates.present[None, witnesses] & (jnp.arange(len(lengths))[:, None] != witnesses)
    alike = jnp.where(others, cosines(updates.vectors, updates.vectors[witnesses]), jnp.nan)
    return Signs(updates.rows, lengths, jnp.nanmedian(alike, 1), jnp.nanmax(alike, 1))


class Audit:
    """Keeps each client's record over the rounds."""

    def __init__(self, clients: int, alike: bool) -> None:
        """Starts with clean records. `alike` says that all clients draw from one distribution."""
        self.alike, self.usual_length = alike, 0.0
        self.recent = np.zeros((clients, _WINDOW, len(CHARGES)), bool)
        self.worst = np.zeros((clients, len(CHARGES)), int)
        self.rounds = np.zeros(clients, int)

    def note(
        self,
        clients: np.ndarray,
        accepted: Bool[np.ndarray, " slots"],
        rejected: Bool[np.ndarray, " slots"],
        signs: Signs,
        step_size: float,
        leeway: float = 1.0,
    ) -> None:
        """Takes in one round. One in which training diverged everywhere counts for nothing.

        `leeway` is how many times the usual learning rate an honest client may have chosen.
        """
        if not accepted.any():
            return
        strikes = np.zeros((len(clients), len(CHARGES)), bool)
        strikes[rejected, 0] = True
        if accepted.sum() >= _FEWEST_PEERS:
            sound = Signs(*(np.nan_to_num(np.asarray(sign)[accepted]) for sign in signs))
            strikes[accepted, 1:] = np.stack(self._strikes(sound, step_size, leeway), axis=1)
        who, strikes = clients[accepted | rejected], strikes[accepted | rejected]
        self.recent[who, self.rounds[who] % _WINDOW] = strikes
        self.worst[who] = np.maximum(self.worst[who], self.recent[who].sum(axis=1))
        self.rounds[who] += 1

    def charges(self) -> Sequence[str | None]:
        """Gives what each client did in three of five rounds running, or in its only two."""
        proven = self.worst >= self.rounds.clip(2, _STRIKES)[:, None]
        return [CHARGES[row.argmax()] if row.any() else None for row in proven]

    def _strikes(self, signs: Signs, step_size: float, leeway: float) -> list[np.ndarray]:
        rows, length, agreement, likeness = map(np.asarray, signs)
        copied = (likeness > _COPY) & (np.median(likeness) < _ALIKE)

        # Against the longest that was ever usual: a client is not odd for being the last to learn.
        self.usual_length = max(self.usual_length, np.median(length) / step_size)
        more_rows = (rows / np.median(rows)).clip(min=1)
        long = length / step_size > _TIMES_LONGER * self.usual_length * more_rows * leeway

        consensus = np.median(agreement)
        deviation = max(1.48 * np.median(np.abs(agreement - consensus)), _LEAST_DEVIATION)
        apart = agreement < min(consensus - _DEVIATIONS * deviation, _APART * consensus)
        # A client that holds other classes than most goes against them too, and honestly.
        return [copied, long, apart & (consensus > _CONSENSUS) & self.alike]

"""One client's table, as attacks and repairs see it."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int


class Rows(NamedTuple):
    """A client's rows, padded to a size that it shares with other clients.

    Attributes:
        numbers: The number columns. NaN marks a missing cell.
        indicators: The text columns, one-hot.
        labels: Class indices.
        mask: The rows to act on. The others are padding, or out of an attacker's reach, and
            whatever a part returns for them is discarded.
    """

    numbers: Float[Array, "rows numbers"]
    indicators: Float[Array, "rows indicators"]
    labels: Int[Array, " rows"]
    mask: Bool[Array, " rows"]

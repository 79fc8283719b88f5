"""The shape of an attack."""

from collections.abc import Callable
from typing import NamedTuple

from jaxtyping import PRNGKeyArray

from fedjax_guard.rows import Rows


class Attack(NamedTuple):
    """An attack on one client.

    Attributes:
        poison_rows: (key, the client's rows) -> the rows after tampering. Runs once, compiled.
    """

    poison_rows: Callable[[PRNGKeyArray, Rows], Rows]

"""Values as JSON holds them."""

import math
from typing import Any

import jax
import numpy as np


def plain(value: Any) -> Any:
    """Converts arrays and tuples to JSON's types. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

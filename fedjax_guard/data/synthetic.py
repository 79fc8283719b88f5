"""Made-up traffic in the shape of N-BaIoT, for trying things out with no download."""

import numpy as np

from fedjax_guard.data.cells import Columns
from fedjax_guard.data.recipes import NBAIOT_COLUMNS

CLASSES = ("benign", *(f"attack_{number:02}" for number in range(1, 11)))
DEVICES = tuple(f"device_{number}" for number in range(1, 10))
_FACTORS = 8


def synthetic_traffic(rows: int = 30_000, seed: int = 0) -> Columns:
    """Draws 115 correlated, heavy-tailed features, a `device` and a `label`.

    Class and device each move a point in a space of eight hidden factors. A feature is the
    exponential of a mix of those, with a little noise of its own, in units from 0.01 to 1,000.
    Traffic from different seeds comes from the same population.
    """
    population, columns = np.random.default_rng(0), len(NBAIOT_COLUMNS)
    class_centres = population.normal(0, 1, (len(CLASSES), _FACTORS))
    device_shifts = population.normal(0, 0.2, (len(DEVICES), _FACTORS))
    mixing = population.normal(0, 1, (columns, _FACTORS))
    mixing = (mixing / np.linalg.norm(mixing, axis=1, keepdims=True)).astype(np.float32)
    units = 10 ** population.uniform(-2, 3, columns)

    random = np.random.default_rng([seed, 1])
    label = random.integers(len(CLASSES), size=rows)
    device = random.integers(len(DEVICES), size=rows)
    factors = class_centres[label] + device_shifts[device] + random.normal(0, 0.4, (rows, _FACTORS))
    factors = factors.astype(np.float32)
    table = {
        name: np.float32(unit) * np.exp(factors @ mix + 0.1 * random.standard_normal(rows, "f"))
        for name, mix, unit in zip(NBAIOT_COLUMNS, mixing, units, strict=True)
    }
    return table | {
        "device": np.array(DEVICES, object)[device],
        "label": np.array(CLASSES, object)[label],
    }

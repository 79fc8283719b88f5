"""Repairs the labels of a table of any length, in random parts."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array

from fedjax_guard.defenses.labels.repair import LabelRepair, most_rows, repair_labels
from fedjax_guard.defenses.repairs import Relabelled
from fedjax_guard.linalg import serial_lapack
from fedjax_guard.workflow import programs, randomness
from fedjax_guard.workflow.preparing.cohort import round_up

_PART_ROWS = 2**16


def relabel(
    features: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    benign: int | None,
    cautious: bool,
    seed: int,
) -> Relabelled:
    """Gives the labels after repair, and the evidence.

    Args:
        features: Gives the features of some rows.
        labels: Class indices, with -1 where a row has none. Such rows stay as they are.
        benign: The harmless class.
        cautious: Whether only conclusive evidence changes labels.
        seed: Draws the parts and the scorers.
    """
    classes, restored = int(labels.max()) + 1, labels.copy()
    rows = randomness.generator(seed, "relabel").permutation(np.flatnonzero(labels >= 0))
    count = -(-len(rows) // min(_PART_ROWS, most_rows(classes)))
    size, verdicts = round_up(-(-len(rows) // count), bits=5), []
    for number, part in enumerate(np.array_split(rows, count)):
        padded, real = np.resize(part, size), np.arange(size) < len(part)
        key = jax.random.fold_in(randomness.key(seed, "relabel"), number)
        found = _repair(key, features(padded), labels[padded], real, classes, benign)
        restored[part] = np.asarray(found.labels)[real]
        verdicts.append((found.flip_rate, found.suspected, found.conclusive))
    # The parts are alike, so most of them must agree: one in a hundred may err by chance.
    flip_rate, suspected, conclusive = np.mean(verdicts, axis=0)
    acts = (conclusive if cautious else suspected) >= 0.5
    info = {"flip_rate": flip_rate}
    return Relabelled(restored if acts else labels, info, suspected >= 0.5, conclusive >= 0.5)  # type: ignore[arg-type]


@serial_lapack
@functools.partial(programs.jit, static_argnums=(4, 5))
def _repair(
    key: Array, features: Array, labels: Array, real: Array, classes: int, benign: int | None
) -> LabelRepair:
    return repair_labels(key, features, labels, classes, benign=benign, row_mask=real)

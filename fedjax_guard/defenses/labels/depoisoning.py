"""DepoisoningFSL's repair, for any number of classes. The forest keeps it from being traced.

Its paper predicts the rows that a model was fitted on, where a forest repeats every flipped label.
Here no model has seen the row that it predicts.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fedjax_guard import elm
from fedjax_guard.defenses.labels import neighbors
from fedjax_guard.elm.ridge import solve_ridge
from fedjax_guard.linalg import gram, matmul, serial_lapack

_FOLDS, _TREES = 3, 50
_RIDGE = 1e-3  # only so that collinear columns have a solution

Labels = Int[np.ndarray, " rows"]
Learner = Callable[[Labels], Labels]
"""Trains on some labels of the table, and predicts each row without having seen its label."""


class Settings(NamedTuple):
    """The kNN's neighbours, and the fewest rows in a leaf of the forest."""

    neighbors: int
    leaf_rows: int


SETTINGS = (Settings(5, 1), Settings(15, 5), Settings(31, 15))


class Depoisoned(NamedTuple):
    """The labels of lowest loss, the settings that gave them, and each round's loss."""

    labels: Labels
    settings: Settings
    losses: list[float]


def three_stage(
    labels: Labels, knn: Learner, linear: Learner, forest: Learner
) -> tuple[Labels, float]:
    """Algorithm 1: a vote of the learners apart and one of them in a chain; keeps the better.

    The loss is the share of given labels that a vote contradicts. Under random flips, it rises
    with the vote's true error.
    """
    first = knn(labels), linear(labels), forest(labels)
    second_linear = linear(first[0])
    second_forest = forest(second_linear)
    second = knn(second_forest), second_linear, second_forest
    candidates = [_vote(*first), _vote(*second)]
    losses = [float(np.mean(candidate != labels)) for candidate in candidates]
    return candidates[int(np.argmin(losses))], min(losses)


@serial_lapack
def depoison(
    seed: int,
    features: Float[np.ndarray, "rows columns"],
    labels: Labels,
    num_classes: int,
    rounds: Sequence[Settings] = SETTINGS,
) -> Depoisoned:
    """Algorithm 2 at one edge node: runs Algorithm 1 with each round's settings; keeps the best.

    A table with no more rows than neighbours is left as it is, at a loss of NaN.
    """
    count, folds = len(labels), np.random.default_rng(seed).permutation(len(labels)) % _FOLDS
    spare = (1 << (count - 1).bit_length()) - count  # so that clients share compiled code
    real = np.arange(count + spare) < count
    points = neighbors.centred(
        jnp.asarray(np.pad(features, ((0, spare), (0, 0)))), jnp.asarray(real)
    )
    near = np.asarray(neighbors.nearest(points, real, max(each.neighbors for each in rounds)))

    def compiled(predict: Callable[..., Array], *fixed: object) -> Learner:
        def learn(given: Labels) -> Labels:
            return np.asarray(predict(*fixed, np.pad(given, (0, spare)), num_classes))[:count]

        return learn

    def attempt(settings: Settings) -> tuple[Labels, float]:
        if count <= settings.neighbors:
            return labels, np.nan
        return three_stage(
            labels,
            compiled(_knn, near[:, : settings.neighbors]),
            compiled(_linear, points, np.pad(folds, (0, spare), constant_values=-1)),
            functools.partial(_forest, np.asarray(points)[:count], folds, settings.leaf_rows, seed),
        )

    candidates, losses = zip(*map(attempt, rounds), strict=True)
    best = int(np.argmin(np.nan_to_num(losses, nan=np.inf)))
    return Depoisoned(candidates[best].astype(labels.dtype), rounds[best], list(losses))


def _vote(knn: Labels, linear: Labels, forest: Labels) -> Labels:
    """Takes the majority, and the forest's class where all three differ."""
    return np.where(knn == linear, knn, forest)


@functools.partial(jax.jit, static_argnums=2)
def _knn(near: Array, labels: Array, num_classes: int) -> Array:
    return neighbors.votes(near, labels, num_classes).argmax(axis=1)


@functools.partial(jax.jit, static_argnums=3)
def _linear(points: Array, folds: Array, labels: Array, num_classes: int) -> Array:
    """Regresses the one-hot labels on the columns, out of fold, and takes the largest output."""

    def predict(fold: Array) -> Array:
        used = ((folds != fold) & (folds >= 0))[:, None]
        rows, targets = points * used, jax.nn.one_hot(labels, num_classes) * used
        sums = elm.Statistics(gram(rows), matmul(rows.T, targets), targets.sum(axis=0))
        readout = solve_ridge(sums, _RIDGE)
        return (matmul(points, readout.weights) + readout.intercept[None]).argmax(axis=1)

    return jax.lax.map(predict, jnp.arange(_FOLDS))[folds, jnp.arange(len(folds))]


def _forest(
    points: np.ndarray, folds: np.ndarray, leaf_rows: int, seed: int, labels: Labels
) -> Labels:
    # scikit-learn is slow to import, and most runs do without it.
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    forest = RandomForestClassifier(_TREES, min_samples_leaf=leaf_rows, random_state=seed)
    return cross_val_predict(forest, points, labels, cv=PredefinedSplit(folds))

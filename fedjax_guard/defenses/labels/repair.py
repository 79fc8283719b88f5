"""Decides whether a table's labels were flipped, and restores them only if so."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import xlogy
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fedjax_guard.checks import require
from fedjax_guard.defenses.labels import flips
from fedjax_guard.defenses.labels.blending import Blend, Given, blend
from fedjax_guard.defenses.labels.copies import find_copies
from fedjax_guard.defenses.labels.scores import USUAL_LOG_WEIGHTS, leave_one_out_scores
from fedjax_guard.elm.inputs import checked_rows
from fedjax_guard.linalg import matmul, real_matrix, serial_lapack

FEWEST_ROWS = 100
_LEARNING_ROWS, _AMPLE_ROWS = 150, 1000
_STRAY_RATE = 0.005
_MOST_SCORES, _MOST_PRODUCTS = 30_000_000, 10_000_000_000  # rows × classes, and × classes again
# In units of log-likelihood.
_LEAST_SIGNAL, _CLEAR_GAIN, _LEAST_GAIN = 5.0, 4.0, -3.0


class LabelRepair(NamedTuple):
    """The labels after repair, the rows that changed, and why.

    Attributes:
        labels: Class indices.
        flagged: The rows whose label changed.
        flip_rate: The estimated share of wrong labels before the repair; 0 without evidence.
        suspected: Whether there is evidence of flips. If not, nothing was changed.
        conclusive: Whether that evidence rules out classes that merely overlap. On a few hundred
            rows it often cannot.
    """

    labels: Int[Array, " rows"]
    flagged: Bool[Array, " rows"]
    flip_rate: Float[Array, ""]
    suspected: Bool[Array, ""]
    conclusive: Bool[Array, ""]


def most_rows(num_classes: int) -> int:
    """Gives the most rows that `repair_labels` handles within its budget of memory and time."""
    return min(_MOST_SCORES // num_classes, _MOST_PRODUCTS // num_classes**2)


def repair_labels(
    key: PRNGKeyArray,
    features: Float[ArrayLike, "rows columns"],
    labels: Int[ArrayLike, " rows"],
    num_classes: int,
    *,
    benign: int | Array | None = None,
    row_mask: Bool[ArrayLike, " rows"] | None = None,
) -> LabelRepair:
    """Restores labels that look flipped, and otherwise returns them unchanged.

    Each row is scored without its own label. If even the rows with the surest scores often bear
    another label, that gives the flip rates, and each row gets its most probable class. Works
    under `jit` and `vmap`. It needs about 100 bytes for each row and class, and time that grows as
    rows × classes²: `most_rows` gives a size that stays within about 3 GB.

    Args:
        key: Draws the scorers.
        features: In any units. NaN is taken for the column's median.
        labels: Class indices.
        num_classes: How many classes there are.
        benign: If given, flips that hit only some classes are looked for only towards this one.
        row_mask: False at padding rows, which change nothing and are not changed.

    Example:
        >>> truth = jnp.arange(1200) % 4
        >>> features = 6 * jnp.eye(4, 5)[truth] + jax.random.normal(jax.random.key(1), (1200, 5))
        >>> flipped = truth.at[::5].set((truth[::5] + 1 + jnp.arange(240) % 3) % 4)
        >>> repair = repair_labels(jax.random.key(0), features, flipped, num_classes=4)
        >>> round(float(repair.flip_rate), 1), bool((repair.labels == truth).mean() > 0.98)
        (0.2, True)
    """
    features, checked = checked_rows(features, labels, num_classes, row_mask)
    require("benign", benign, lambda x: (x >= 0) & (x < num_classes), "a class index")
    target = jnp.int32(-1 if benign is None else benign)
    return _repair_labels(key, features, checked, jnp.asarray(labels), target, num_classes)


@serial_lapack
@functools.partial(jax.jit, static_argnums=5)
def _repair_labels(
    key: PRNGKeyArray, features: Array, labels: Array, raw: Array, benign: Array, num_classes: int
) -> LabelRepair:
    features = real_matrix(features).astype(jnp.float32)
    leaders, counts = find_copies(features, labels)
    places = jnp.arange(len(labels), dtype=jnp.int32)
    # With the real rows first, no draw depends on where the padding lies.
    real = (labels >= 0) & (leaders == places)
    before = jnp.cumsum(real, dtype=jnp.int32)
    place = jnp.where(real, before - 1, before[-1] + places - before)
    order = jnp.zeros_like(place).at[place].set(places)
    features, labels = jnp.where(real[:, None], features, 0), jnp.where(real, labels, -1)
    repair = _repair_leading(
        key, features[order], labels[order], counts[order], benign, num_classes
    )
    place = place[leaders]
    flagged = repair.flagged[place]
    restored = jnp.where(flagged, repair.labels[place], raw.astype(jnp.int32))
    return repair._replace(labels=restored, flagged=flagged)


def _repair_leading(
    key: PRNGKeyArray,
    features: Array,
    labels: Array,
    counts: Array,
    benign: Array,
    num_classes: int,
) -> LabelRepair:
    real = labels >= 0
    scores = leave_one_out_scores(key, features, labels, num_classes)
    one_hot = jax.nn.one_hot(labels, num_classes, dtype=scores.dtype, axis=0)
    given = Given(one_hot, counts)
    prior = jnp.pad(jnp.array(USUAL_LOG_WEIGHTS, scores.dtype), (0, num_classes))

    # The first pass takes the labels to be sound and finds the flips; the second allows for them.
    def refit(carry: tuple[Array, Array], _: None) -> tuple[tuple, tuple[Blend, flips.Flips]]:
        chances, start = carry
        fit = blend(scores, given, chances, prior, start)
        seen = flips.estimate(fit.logits, given, benign)
        return (seen.chances.clip(min=strays.min()), fit.parameters), (fit, seen)

    strays = flips.evenly(num_classes, _STRAY_RATE)
    _, (fits, estimates) = lax.scan(refit, (strays, jnp.zeros_like(prior)), length=2)
    seen = jax.tree.map(lambda both: both[0], estimates)

    suspected, conclusive = _gate(seen, fits.likelihood, matmul(given.labels, given.counts))
    posterior = jax.nn.softmax(fits.logits[1] + jnp.log(matmul(seen.chances, one_hot)), axis=0)
    best = posterior.argmax(axis=0).astype(jnp.int32)
    # The chances err on the low side, which the count of overruled labels makes up for.
    doubts = jnp.stack(
        [1 - jnp.sum(posterior * one_hot, axis=0), (best != labels).astype(jnp.float32)]
    )
    wrong = doubts.mean(axis=1, where=real[None]).max()
    return LabelRepair(
        labels=best,
        flagged=suspected & real & (best != labels),
        flip_rate=jnp.where(suspected, wrong, 0),
        suspected=suspected,
        conclusive=conclusive,
    )


def _gate(seen: flips.Flips, likelihoods: Array, sizes: Array) -> tuple[Array, Array]:
    """Tells whether flips are likely, and whether they are sure.

    Args:
        seen: What the anchors show.
        likelihoods: Of the labels, without flips and with them.
        sizes: How many distinct rows bear each label.
    """
    rows, gain = sizes.sum(), likelihoods[1] - likelihoods[0]
    signal = likelihoods[1] - xlogy(sizes, sizes / rows.clip(min=1)).sum()
    possible = seen.found & (rows >= FEWEST_ROWS) & (signal > _LEAST_SIGNAL)
    # Flips and overlap can differ too little for the likelihood to tell them apart. Overlap
    # seldom spreads evenly over several classes, but between two only ample rows settle it.
    likely = seen.pervasive & (gain > _LEAST_GAIN)
    sure = likely & (rows >= _AMPLE_ROWS)
    if len(sizes) > 2:
        likely &= rows >= 2 * _LEARNING_ROWS
    sure |= seen.broad & seen.pervasive & seen.flat & (gain > 0) & (rows >= _LEARNING_ROWS)
    sure |= gain > _CLEAR_GAIN
    return possible & (likely | sure), possible & sure

"""Estimates how labels were flipped.

Classes that overlap disagree with the scores near their borders. Flips disagree everywhere, even
at the anchors: the rows that the scores are surest of (Liu and Tao, 2016).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from fedjax_guard.defenses.labels.blending import Given
from fedjax_guard.linalg import matmul

_ANCHOR_SHARE = 0.3
_LEAST_RATE, _LEAST_OVERLAPPED_RATE = 0.03, 0.07
_LEAST_AIMED_RATE, _LEAST_FAINT_RATE = 0.08, 0.10
_PERVASIVE, _FLAT = 0.55, 0.7  # the anchors' rate as a share of all rows'
_LEAST_RECALL = 0.72
_FEWEST_ANCHORS = 25
_LEAST_CORE = 0.1  # as a share of the rows that bear the label


class Flips(NamedTuple):
    """How labels seem to have been flipped.

    Attributes:
        chances: The chance that a row of class i was labelled j.
        found: Whether they are too high for the odd stray row.
        pervasive: Whether even the anchors are often wrong, and over half as often as other rows.
        flat: Whether they are wrong nearly as often.
        broad: Whether they reach more than two labels, and most of those that there are.
    """

    chances: Float[Array, "classes classes"]
    found: Bool[Array, ""]
    pervasive: Bool[Array, ""]
    flat: Bool[Array, ""]
    broad: Bool[Array, ""]


def evenly(classes: int, rate: float | Array) -> Float[Array, "classes classes"]:
    """Gives the chances when a share of labels goes to any other class alike."""
    return _with_diagonal(jnp.full((classes, classes), rate / max(classes - 1, 1), jnp.float32))


def estimate(logits: Float[Array, "classes rows"], given: Given, benign: Int[Array, ""]) -> Flips:
    """Finds one rate for all classes, and a rate of its own for each pair that stands out.

    Args:
        logits: Of each row's true class.
        given: The labels.
        benign: The class that an aimed flip would lead to; -1 for any.
    """
    classes = len(logits)
    same = jnp.eye(classes, dtype=bool)
    best = logits == logits.max(axis=0, keepdims=True)
    margins = logits.max(axis=0) - logits.max(axis=0, where=~best, initial=logits.min())
    guesses = best * given.counts[None] / best.sum(axis=0, keepdims=True, dtype=logits.dtype)

    def confusion(chosen: Array) -> Array:
        return matmul(jnp.where(chosen, guesses, 0), given.labels.T)

    overall = confusion(best)
    anchors = confusion((margins >= _upper_cut(margins, given.counts))[None])
    usual_margins = matmul(guesses, margins) / guesses.sum(axis=1).clip(min=1)
    cores = confusion(margins[None] >= usual_margins[:, None])
    background = _share(anchors.sum(where=~same), anchors.sum())[0] / max(classes - 1, 1)
    aimed_rates, aimed = _aimed(cores, overall, background)
    # A label with no region of its own is a class that lies inside a larger one, not a flip.
    has_core = jnp.diag(cores) >= (_LEAST_CORE * overall.sum(axis=0)).clip(min=_FEWEST_ANCHORS)
    wrong = ~same & (~aimed | has_core[None])

    rate, error = _share(anchors.sum(where=wrong), anchors.sum())
    overall_rate = _share(overall.sum(where=wrong), overall.sum())[0]
    # Where classes overlap much, a few anchors are wrong by nature.
    overlapping = rate < _PERVASIVE * overall_rate
    widespread = rate - 2 * error > jnp.where(overlapping, _LEAST_OVERLAPPED_RATE, _LEAST_RATE)

    targets = widespread | (benign < 0) | (jnp.arange(classes) == benign)
    aimed &= targets[None] & wrong

    rest, rest_error = _share(anchors.sum(where=wrong & ~aimed), anchors.sum())
    # Some anchors are wrong by nature, and a rate too high does more harm than one too low.
    spread = jnp.where(widespread, rest - rest_error / 2, 0).clip(min=0)
    reach = _reach(overall.sum(axis=0), rate)
    parts = reach[None] / (reach.sum() - reach).clip(min=1)[:, None]
    chances = _with_diagonal(jnp.where(aimed, aimed_rates, spread * parts))
    pervasive = ~overlapping & (rate - 1.5 * error > _LEAST_FAINT_RATE)
    flat, broad = rate > _FLAT * overall_rate, reach.sum() > max(2.5, 0.6 * classes)
    return Flips(chances, widespread | aimed.any(), pervasive, flat, broad)


def _reach(sizes: Float[Array, " classes"], rate: Array) -> Float[Array, " classes"]:
    """Gives 1 to each label that is common enough to have had its part of the flips, else less."""
    ample = (jnp.sqrt(sizes) + 1) ** 2  # two standard deviations more

    def narrow(_: Array, reach: Array) -> Array:
        part = rate * sizes.sum() / (reach.sum() - 1).clip(min=1)
        return (ample / part.clip(min=1)).clip(max=1) ** 2

    # What one label cannot have had falls to the others, which may be too much for them in turn.
    return lax.fori_loop(0, 4, narrow, jnp.ones_like(sizes))


def _aimed(cores: Array, overall: Array, background: Array) -> tuple[Array, Array]:
    """Marks where a class that stands apart bears another's label evenly throughout."""
    sizes = cores.sum(axis=1, keepdims=True)
    rates, errors = _share(cores, sizes)
    throughout = _share(overall, overall.sum(axis=1, keepdims=True))[0]
    others = background * (overall.sum() - overall.sum(axis=1))
    recall = _share(jnp.diag(overall), overall.sum(axis=0) - others)[0]
    return jnp.minimum(rates, throughout), (
        (rates - 3 * errors > background + _LEAST_AIMED_RATE)
        & (rates > _FLAT * throughout)
        & (recall[:, None] > _LEAST_RECALL)
        & (sizes >= _FEWEST_ANCHORS)
    )


def _upper_cut(margins: Array, counts: Array) -> Array:
    """Gives the least margin of an anchor."""
    ordered = jnp.sort(jnp.where(counts > 0, -margins, jnp.inf))
    return -ordered[(_ANCHOR_SHARE * jnp.sum(counts > 0, dtype=margins.dtype)).astype(jnp.int32)]


def _share(part: Array, whole: Array) -> tuple[Array, Array]:
    """Gives a share and its standard error."""
    whole = whole.clip(min=1)
    share = (part / whole).clip(0, 1)
    return share, jnp.sqrt(share * (1 - share) / whole)


def _with_diagonal(chances: Array) -> Array:
    same = jnp.eye(len(chances), dtype=bool)
    return jnp.where(same, 1 - chances.sum(axis=1, where=~same, keepdims=True), chances).clip(min=0)

"""Clients check their labels against a jury that the server solves from the others' statistics."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from fedjax_guard import elm
from fedjax_guard.defenses.labels import claims
from fedjax_guard.defenses.labels.claims import Claim
from fedjax_guard.defenses.labels.jury import FEWEST_CLIENTS, Jury, convene, second_opinions
from fedjax_guard.defenses.labels.scores import UNITS
from fedjax_guard.linalg import aligned, serial_lapack
from fedjax_guard.workflow import programs, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.knots import knots

_JURORS = 10
_BLOCK_ROWS = 4096
_MOST_OF_A_CLASS = 1024
_random_layer = programs.jit(elm.random_layer, static_argnums=2, hasty=True)
_convene = serial_lapack(programs.jit(convene, hasty=True))
_second_opinions = programs.jit(second_opinions)


class Overruled(NamedTuple):
    """The claims that were upheld against a client, and its labels after them."""

    claims: list[Claim]
    labels: np.ndarray


def runs(config: Config, clients: int) -> bool:
    """Tells whether the cross-check is on, and has clients enough."""
    return config.cross_check == "elm" and clients >= FEWEST_CLIENTS


def cross_check(
    config: Config, cohort: Cohort, honest: Sequence[int], num_classes: int
) -> dict[int, Overruled]:
    """Finds the honest clients that hold a class under another's label.

    Malicious clients check nothing, and send the statistics of the rows that they poisoned.
    Hosts tell each other the labels, so that all draw the same rows, but only sum their features.
    """
    if not runs(config, len(cohort.names)):
        return {}
    random = randomness.generator(config.seed, "cross-check")
    panels = random.permutation(len(cohort.names)).astype(np.int32) % _JURORS
    holdings, panel_of_row = cohort.holdings, panels.repeat(cohort.sizes)
    given = holdings.join(cohort.labels)
    layer = _random_layer(randomness.key(config.seed, "jury"), knots(config, cohort), UNITS)

    def summarize(rows: np.ndarray, labels: np.ndarray) -> elm.Statistics:
        """Sums over a random block of the rows, in which the classes are as even as they can be."""
        rows = _even_sample(random.permutation(rows), labels)
        features, own = cohort.features[holdings.places(rows)], holdings.own(labels[rows], rows)
        real = np.arange(_BLOCK_ROWS) < len(own)
        sums = _summarize(layer, _block(features), _block(own), real, num_classes)
        return jax.device_get(elm.merge(*(elm.Statistics(*each) for each in hosts.gather(sums))))

    sent = [summarize(np.flatnonzero(panel_of_row == panel), given) for panel in range(_JURORS)]
    jury = jax.device_get(_convene(layer, jax.tree.map(lambda *each: np.stack(each), *sent)))
    inputs = cohort.features, cohort.labels, holdings.own(panel_of_row)

    def consult(rows: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        places, heard = holdings.places(rows), []
        for some in np.split(places, range(_BLOCK_ROWS, len(places), _BLOCK_ROWS)):
            blocks = (_block(each[some]) for each in inputs)
            heard.append(np.asarray(_second_opinions(jury, *blocks, allowed))[: len(some)])
        return holdings.join(np.concatenate(heard), rows)

    anything = np.ones((num_classes, num_classes), bool)
    opinions, overruled = consult(np.arange(len(given)), anything), {}
    for client in (c for c in honest if cohort.sizes[c] >= claims.FEWEST_ROWS):
        rows = holdings.starts[client] + np.arange(cohort.sizes[client])
        counts, others = np.zeros(anything.shape, int), _without(jury, panels[client])
        np.add.at(counts, (given[rows], opinions[rows]), 1)
        upheld, allowed = [], ~anything
        for claim in claims.raised(counts):
            disputed = rows[(given[rows] == claim.label) & (opinions[rows] == claim.truth)]
            sums = summarize(disputed, opinions)
            if claims.upheld(
                others, claim, np.asarray(sums.cross).sum(axis=1) / sums.counts.sum().item()
            ):
                upheld.append(claim)
                allowed[claim.label, claim.truth] = True
        if upheld:
            overruled[client] = Overruled(upheld, consult(rows, allowed))
    return overruled


@functools.partial(programs.jit, static_argnums=4)
def _summarize(
    layer: elm.Layer, features: Array, labels: Array, real: Array, num_classes: int
) -> elm.Statistics:
    return elm.summarize(layer, features, labels, num_classes, row_mask=real)


def _block(values: np.ndarray) -> np.ndarray:
    return aligned(values, _BLOCK_ROWS, values.dtype)


def _even_sample(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Takes the first rows of each class, in turns, until a block is full."""
    rows = rows[np.argsort(labels[rows], kind="stable")]
    turns = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    chosen = np.argsort(turns, kind="stable")[:_BLOCK_ROWS]
    return rows[chosen[turns[chosen] < _MOST_OF_A_CLASS]]


def _without(jury: Jury, juror: int) -> Jury:
    return jury._replace(knows=jury.knows & (np.arange(_JURORS) != juror)[:, None])

"""Clients screen their own rows, and the server gives each a verdict."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from fedjax_guard.defenses import cells, peers
from fedjax_guard.defenses.cells import Evidence, Screen
from fedjax_guard.errors import first_few
from fedjax_guard.rows import Rows
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort, at_clients
from fedjax_guard.workflow.preparing.memo import Memo

SUSPECTED, CLEAN, UNSURE, UNCHECKED = "suspected", "clean", "cannot tell", "not checked"
_SPARE_ROWS = 40_000


class Finding(NamedTuple):
    """What the defences make of one client.

    Attributes:
        verdict: `suspected`, `clean`, `cannot tell` or `not checked`.
        reason: Why, in words.
        score: The evidence's score, to be read against the gate.
    """

    verdict: str
    reason: str
    score: float | None = None


def screen(
    config: Config, cohort: Cohort, columns: Sequence[str], honest: Sequence[int], memo: Memo | None
) -> tuple[list[Finding], list[Screen]]:
    """Gives each client's finding, and its screen with the server's verdict in it.

    A screen stays on its client's host. At the others it is blank.

    Args:
        config: The run.
        cohort: The scaled rows.
        columns: The names of the number columns.
        honest: The clients that do as they are asked. The others report nothing.
        memo: Earlier runs' screens.
    """
    count = len(cohort.names)
    if config.privacy not in (None, "none") and config.repair == "none":
        return [Finding(UNCHECKED, "under privacy, its rows are not screened")] * count, []
    if config.defenses == "none" or not columns:
        why = "the defences are off" if columns else "there are no number columns"
        return [Finding(UNCHECKED, why)] * count, []

    key = randomness.key(config.seed, "screen")
    findings = [Finding(UNSURE, "no evidence: too few rows to model, or none sent")] * count
    large = [client for client in honest if cohort.sizes[client] >= cells.fewest_rows(len(columns))]
    reports = dict(at_clients(_screen, cohort, large, key, memo=memo, spare_rows=_SPARE_ROWS))
    screens = [_blank(reports, len(columns))] * count
    if not large:
        return findings, screens

    sent = hosts.by_client({client: tails for client, (_, tails) in reports.items()})
    tails = peers.Tails._make(map(np.stack, zip(*sent.values(), strict=True)))
    # Under a linear scaler, traffic that is merely different has wild cells too.
    comparable = config.scaler == "quantile" or config.partition == "iid"
    odd = dict(zip(sent, np.asarray(peers.odd_columns(tails)) & comparable, strict=True))
    judged = {}
    for client, (own, _) in reports.items():
        judged[client] = judge(own.evidence, list(itertools.compress(columns, odd[client])))
        suspected = np.array(judged[client].verdict == SUSPECTED)
        screens[client] = own._replace(evidence=own.evidence._replace(suspected=suspected))
    for client, finding in hosts.by_client(judged).items():
        findings[client] = Finding(*finding)
    return findings, screens


def with_charge(finding: Finding, charge: str | None) -> Finding:
    """Adds what another defence holds against a client, if anything."""
    if charge is None:
        return finding
    reason = f"{finding.reason}; {charge}" if finding.verdict == SUSPECTED else charge
    return finding._replace(verdict=SUSPECTED, reason=reason)


def _screen(_: PRNGKeyArray, rows: Rows) -> tuple[Screen, peers.Tails]:
    screen = cells.screen_cells(rows.numbers, rows.mask)
    return screen, peers.tails(rows.numbers, rows.mask)


def _blank(reports: dict[int, tuple[Screen, peers.Tails]], columns: int) -> Screen:
    """Makes a screen of zeros. A report, if there is one, saves tracing for its shapes."""
    if reports:
        shapes, _ = next(iter(reports.values()))
    else:
        shapes = jax.eval_shape(cells.screen_cells, np.zeros((2, columns), "f"), np.ones(2, bool))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)


def judge(evidence: Evidence, odd_columns: list[str]) -> Finding:
    """Puts the evidence of a table's cells, and the columns unlike its peers', into a verdict."""
    score = float(evidence.score)
    if evidence.suspected:
        why = f"in three columns of four, {score:.1%} of cells or more do not fit their row"
        return Finding(SUSPECTED, why, score)
    if odd_columns:
        why = f"far more wild cells than its peers in {first_few(odd_columns, 3)}"
        return Finding(SUSPECTED, why, score)
    if not evidence.conclusive:
        return Finding(UNSURE, "too few rows or number columns to rule noise out", score)
    return Finding(CLEAN, "no sign of noise in its cells", score)

"""The defences before training: clients screen their rows, the server judges, clients repair."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from fedjax_guard.defenses import cells, peers
from fedjax_guard.defenses.cells import Evidence, Screen
from fedjax_guard.rows import Rows
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.cohort import Cohort, at_clients
from fedjax_guard.workflow.config import Config

SUSPECTED, CLEAN, UNSURE, UNCHECKED = "suspected", "clean", "cannot tell", "not checked"


class Finding(NamedTuple):
    """What the defences made of one client, and did there.

    Attributes:
        verdict: `suspected`, `clean`, `cannot tell` or `not checked`.
        reason: Why, in words.
        score: The evidence's score, to be read against the gate.
        changed_cells: How many values the repair changed.
        repair: The figures that the repair reported.
    """

    verdict: str
    reason: str
    score: float | None = None
    changed_cells: int = 0
    repair: dict[str, Any] | None = None


def guard(
    config: Config, cohort: Cohort, columns: Sequence[str], honest: Sequence[int]
) -> list[Finding]:
    """Screens and repairs the rows in place.

    Args:
        config: The run.
        cohort: The scaled rows.
        columns: The names of the number columns.
        honest: The clients that do as they are asked. The others report and repair nothing.
    """
    everyone = range(len(cohort.names))
    if config.defenses == "none" or not columns:
        why = "the defences are off" if columns else "there are no number columns"
        return [Finding(UNCHECKED, why) for _ in everyone]

    key = randomness.key(config.seed, "repair")
    large = [client for client in honest if cohort.sizes[client] >= cells.fewest_rows(len(columns))]
    reports = dict(at_clients(_screen, cohort, large, key))
    screens = {client: screen for client, (screen, _) in reports.items()}
    blank = jax.tree.map(
        lambda leaf: np.zeros(leaf.shape, leaf.dtype),
        jax.eval_shape(_screen, key, cohort.rows(0))[0],
    )
    silent = Finding(UNSURE, "no evidence: too few rows to model, or none sent")
    findings = [silent] * len(everyone)
    if screens:
        tails = jax.tree.map(
            lambda *each: np.stack(each), *(tails for _, tails in reports.values())
        )
        # Under a linear scaler, traffic that is merely different has wild cells too.
        comparable = config.scaler == "quantile" or config.partition == "iid"
        odd = np.asarray(peers.odd_columns(tails)) & comparable
        for (client, screen), marks in zip(screens.items(), odd, strict=True):
            findings[client] = _judge(
                screen.evidence, [columns[i] for i in marks.nonzero()[0].tolist()]
            )

    def told(client: int) -> tuple[Screen]:
        screen = screens.get(client, blank)
        suspected = np.array(findings[client].verdict == SUSPECTED)
        return (screen._replace(evidence=screen.evidence._replace(suspected=suspected)),)

    if repair := parts.build("repair", config):
        due = [c for c in honest if not repair.gated or findings[c].verdict == SUSPECTED]
        for client, (rows, info) in at_clients(repair.apply, cohort, due, key, extras=told):
            findings[client] = findings[client]._replace(
                changed_cells=cohort.overwrite(client, rows), repair=info or None
            )
    return findings


def _screen(_: PRNGKeyArray, rows: Rows) -> tuple[Screen, peers.Tails]:
    screen = cells.screen_cells(rows.numbers, rows.mask)
    return screen, peers.tails(rows.numbers, rows.mask)


def _judge(evidence: Evidence, odd_columns: list[str]) -> Finding:
    score = float(evidence.score)
    if evidence.suspected:
        why = f"in three columns of four, {score:.1%} of cells or more do not fit their row"
        return Finding(SUSPECTED, why, score)
    if odd_columns:
        more = f" and {len(odd_columns) - 3} more" if len(odd_columns) > 3 else ""
        why = f"far more wild cells than its peers in {', '.join(odd_columns[:3])}{more}"
        return Finding(SUSPECTED, why, score)
    if not evidence.conclusive:
        return Finding(UNSURE, "too few rows or number columns to rule noise out", score)
    return Finding(CLEAN, "no sign of noise in its cells", score)

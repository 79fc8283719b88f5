"""Clients repair their labels: each on its own, and then against the others."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fedjax_guard.defenses.repairs import Relabel, Relabelled
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort, at_clients
from fedjax_guard.workflow.preparing.cross_check import Overruled, cross_check
from fedjax_guard.workflow.preparing.memo import Memo
from fedjax_guard.workflow.preparing.repairing import build_repair, time_repeats
from fedjax_guard.workflow.preparing.screening import CLEAN, UNSURE, Finding, with_charge

_SPARE_ROWS, _FEW_ROWS = 100_000, 1_000_000


class Relabellings(NamedTuple):
    """What the repair of labels did.

    Attributes:
        changed: How many of each client's labels differ from those that it had.
        info: For each client that ran the repair, the figures that it reported.
        findings: Each client's finding, with the evidence of its labels added.
        seconds: The time of each repeat that `--time_repair` asked for.
    """

    changed: np.ndarray
    info: dict[int, dict[str, Any]]
    findings: list[Finding]
    seconds: list[float]

    def lowest_loss(self, sizes: np.ndarray, round_: int) -> float | None:
        """Gives the global loss after a round: the mean, by rows, of each client's lowest yet."""
        lowest = {
            client: np.nanmin(info["losses"][:round_])
            for client, info in self.info.items()
            if np.isfinite(info.get("losses", [])[:round_]).any()
        }
        return np.average(list(lowest.values()), weights=sizes[list(lowest)]) if lowest else None


def relabel(
    config: Config,
    cohort: Cohort,
    classes: Sequence[str],
    findings: Sequence[Finding],
    honest: Sequence[int],
    memo: Memo | None,
) -> Relabellings:
    """Repairs the labels of the honest clients in place."""
    repair, before, findings = build_repair(config, classes), cohort.labels.copy(), list(findings)
    info, seconds, reports = {}, [], {}
    if method := repair and repair.relabel:
        due = [c for c in honest if method.fewest_rows <= cohort.sizes[c] <= method.most_rows]
        for client in (c for c in honest if cohort.sizes[c] > method.most_rows):
            why = (
                f"with {len(classes)} classes, labels are repaired up to {method.most_rows:,} rows"
            )
            findings[client] = _with_doubt(findings[client], f"too large: {why}")
        seconds = time_repeats(config, lambda: _run(method, config, cohort, due, None))
        for client, done in _run(method, config, cohort, due, memo):
            cohort.rows(client).labels[:] = done.labels[: cohort.sizes[client]]
            reports[client] = done.info, with_evidence(findings[client], done)
    for client, (figures, finding) in hosts.by_client(reports).items():
        info[client], findings[client] = figures, Finding(*finding)
    for client, overruled in cross_check(config, cohort, honest, len(classes)).items():
        if client in cohort.holdings.clients:
            cohort.rows(client).labels[:] = overruled.labels
        findings[client] = with_charge(findings[client], _charge(overruled, classes))
    return Relabellings(cohort.sums(cohort.labels != before), info, findings, seconds)


def _run(
    method: Relabel, config: Config, cohort: Cohort, due: list[int], memo: Memo | None
) -> Iterator[tuple[int, Relabelled]]:
    key = randomness.key(config.seed, "relabel")
    if not method.compiled:
        own = (client for client in due if client in cohort.holdings.clients)
        return ((c, method.apply(jax.random.fold_in(key, c), cohort.rows(c))) for c in own)
    spare, hasty = _SPARE_ROWS * method.light, method.light and int(cohort.sizes.sum()) < _FEW_ROWS
    return at_clients(method.apply, cohort, due, key, memo=memo, spare_rows=spare, hasty=hasty)


def with_evidence(finding: Finding, done: Relabelled) -> Finding:
    """Adds the evidence of a table's labels."""
    if done.conclusive:
        return with_charge(finding, f"about {done.info['flip_rate']:.0%} of its labels are flipped")
    if done.suspected:
        why = "many labels do not fit their rows, from flips or from classes that overlap"
        return _with_doubt(finding, why)
    return finding


def _with_doubt(finding: Finding, why: str) -> Finding:
    unaccused = finding.verdict in (CLEAN, UNSURE)
    return finding._replace(verdict=UNSURE, reason=why) if unaccused else finding


def _charge(overruled: Overruled, classes: Sequence[str]) -> str:
    claims = sorted(overruled.claims, key=lambda claim: -claim.rows)
    named = ", ".join(f"{classes[each.truth]} as {classes[each.label]}" for each in claims[:2])
    more = f" and {len(claims) - 2} more classes" if len(claims) > 2 else ""
    return f"against the other clients, it labels {named}{more}"

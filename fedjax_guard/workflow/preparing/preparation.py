"""Everything between the table and the first round."""

import dataclasses
import time
from typing import Any, NamedTuple

import numpy as np
from jax.tree_util import Partial

from fedjax_guard import rpca
from fedjax_guard.data.duplicates import with_common_rows
from fedjax_guard.data.encoding import Encoding, fit_encoding
from fedjax_guard.data.scaling import Scaler
from fedjax_guard.data.table import Table
from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.dealing import Deal, deal
from fedjax_guard.workflow.preparing.histograms import Watch
from fedjax_guard.workflow.preparing.inputs import Inputs, unscaled
from fedjax_guard.workflow.preparing.memo import Memo
from fedjax_guard.workflow.preparing.poisoning import Victim, choose_victims, poison
from fedjax_guard.workflow.preparing.relabelling import Relabellings, relabel
from fedjax_guard.workflow.preparing.repairing import Repairs, repair
from fedjax_guard.workflow.preparing.rounding import without_cells
from fedjax_guard.workflow.preparing.screening import Finding, screen
from fedjax_guard.workflow.private import secrecy
from fedjax_guard.workflow.private.survey import Survey, survey
from fedjax_guard.workflow.settling import adversary
from fedjax_guard.workflow.settling.adapting import may_read_rows


class Prepared(NamedTuple):
    """Rows that are ready to train on, and what happened to them.

    Attributes:
        cohort: The clients' rows: poisoned, scaled and repaired.
        dealt_sizes: Each client's row count, without the copies of much-repeated rows.
        unattacked: If the attack leaves some rounds alone, the rows for those.
        root: The server's own rows, if its rule needs any.
        test_features: The test rows, scaled. They are never poisoned.
        projected_features: After a low-rank repair, the test rows' low-rank part.
        triggered: Under a backdoor, the test rows that it would hide, with its trigger and target.
        test_labels: Their classes.
        test_rows: Their places in the table.
        class_sizes: The training rows of each class, by the labels that clients hold.
        inputs: The table's columns that the model sees, with their scaler and encoding.
        attacks: The maker of each attack.
        victims: The clients chosen for them.
        poisoned: The clients that were really attacked.
        wrong_labels: How many of each client's labels are not the true ones, after repair.
        findings: The defences' view of each client.
        repairs: What the repair did to features.
        relabellings: What it did to labels.
        histograms: A few features at each stage, in the attacked rows if there are any.
        seconds: The time that each stage took.
        selection: The record of feature selection, if there was any.
        survey: Under privacy, the secret, and what may be known of the rows.
    """

    cohort: Cohort
    dealt_sizes: list[int]
    unattacked: Cohort | None
    root: tuple[np.ndarray, np.ndarray] | None
    test_features: np.ndarray
    projected_features: np.ndarray | None
    triggered: tuple[np.ndarray, np.ndarray] | None
    test_labels: np.ndarray
    test_rows: np.ndarray
    class_sizes: np.ndarray
    inputs: Inputs
    attacks: tuple[Partial, ...]
    victims: dict[int, Victim]
    poisoned: frozenset[int]
    wrong_labels: np.ndarray
    findings: list[Finding]
    repairs: Repairs
    relabellings: Relabellings
    histograms: list[dict[str, Any]]
    seconds: dict[str, float]
    selection: dict[str, Any] | None = None
    survey: Survey | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Names the table's columns that the model sees."""
        return self.inputs.columns


def prepare(
    config: Config,
    table: Table,
    memo: Memo | None = None,
    dealt: Deal | None = None,
    secret: bytes | None = None,
) -> Prepared:
    """Deals the rows, unless they are `dealt` already. Then poisons, scales, screens, repairs."""
    started, (classes, labels) = time.perf_counter(), table.labels
    test_rows, partition, root_rows = dealt or deal(config, table)
    dealt_sizes = [len(rows) for rows in partition.values()]
    partition = with_common_rows(table, partition) if may_read_rows(config) else partition
    train_rows = np.concatenate(list(partition.values()))
    sizes = np.array([len(rows) for rows in partition.values()], np.int32)
    known = None
    if config.privacy not in (None, "none"):
        known = survey(config, table, train_rows, sizes, secret or secrecy.draw(config, table))
    encoding = _fit_encoding(table, train_rows, known)
    features = unscaled(table, encoding, train_rows)
    cohort = Cohort(tuple(partition), sizes, features, labels[train_rows], len(table.names))
    numbers = features[:, : cohort.number_columns]

    attacks = adversary.attacks(config, table)
    victims = choose_victims(config, attacks, sizes)
    poisoned = poison(config, attacks, cohort, victims, raw=True)
    inputs = Inputs(table.names, _fit_scaler(config, cohort, known), encoding)
    inputs.scaler(numbers, out=numbers)
    poisoned += poison(config, attacks, cohort, victims, raw=False)

    reached = [cohort.starts[client] + np.arange(each.rows) for client, each in victims.items()]
    watch = Watch(np.concatenate(reached or [np.arange(len(features))]), table.names)
    watch.see("clean", inputs.scaler(table.numbers[train_rows[watch.rows]]))
    if poisoned:
        watch.see("attacked", numbers[watch.rows])

    scaled = time.perf_counter()
    honest = [c for c in range(len(sizes)) if c not in victims or not victims[c].malicious]
    findings, screens = screen(config, cohort, table.names, honest, memo)
    repairs = repair(config, cohort, classes, screens, honest, memo)
    if repairs.info:
        watch.see("repaired", numbers[watch.rows])
    inputs.fill(numbers)
    relabellings = relabel(config, cohort, classes, findings, honest, memo)
    defended = time.perf_counter()

    test = inputs(table, test_rows)
    intermittent = poisoned and config.attack_is_intermittent
    return Prepared(
        cohort=cohort,
        dealt_sizes=dealt_sizes,
        unattacked=_restored(cohort, reached, inputs, table, train_rows) if intermittent else None,
        root=(inputs(table, root_rows), labels[root_rows]) if len(root_rows) else None,
        test_features=test,
        projected_features=_projected(repairs.subspace, test, table, test_rows),
        triggered=adversary.triggered(config, table, attacks, test, labels[test_rows]),
        test_labels=labels[test_rows],
        test_rows=test_rows,
        class_sizes=np.bincount(cohort.labels, minlength=len(classes)),
        inputs=inputs,
        attacks=attacks,
        victims=victims,
        poisoned=frozenset([*poisoned, *(c for c, each in victims.items() if each.forges)]),
        wrong_labels=cohort.count(cohort.labels != labels[train_rows]),
        findings=relabellings.findings,
        repairs=repairs,
        relabellings=relabellings,
        histograms=watch.histograms(),
        seconds={"prepare": scaled - started, "defend": defended - scaled},
        survey=known,
    )


def _fit_encoding(table: Table, train_rows: np.ndarray, known: Survey | None) -> Encoding:
    encoding = known.encoding if known else fit_encoding(table, train_rows)
    if not table.names and not encoding.categories:
        raise InputError(f"{table.source} has no column to learn from: its text never repeats.")
    return encoding


def _fit_scaler(config: Config, cohort: Cohort, known: Survey | None) -> Scaler:
    if known and known.stand_in is not None:
        return parts.call("scaler", config, [known.stand_in], guarded=False)
    tables = np.split(cohort.features[:, : cohort.number_columns], cohort.starts[1:])
    scaler = parts.call("scaler", config, tables, guarded=config.scaler_guard)
    return without_cells(scaler, cohort.sizes)


def _restored(
    cohort: Cohort, spans: list[np.ndarray], inputs: Inputs, table: Table, train_rows: np.ndarray
) -> Cohort:
    """Copies the cohort, with the rows that an attack reached as they are in the table."""
    features, labels = cohort.features.copy(), cohort.labels.copy()
    for span in spans:
        rows = train_rows[span]
        features[span], labels[span] = inputs(table, rows), table.labels.codes[rows]
    return dataclasses.replace(cohort, features=features, labels=labels)


def _projected(
    subspace: rpca.Subspace | None, features: np.ndarray, table: Table, rows: np.ndarray
) -> np.ndarray | None:
    """Gives the low-rank part of some rows' features, if the repair found a subspace."""
    if subspace is None:
        return None
    numbers, indicators = np.hsplit(features, [len(table.names)])
    projection = rpca.project(subspace, numbers, observed=~np.isnan(table.numbers[rows]))
    return np.hstack([np.asarray(projection.low_rank), indicators])

"""Everything between the table and the first round."""

import dataclasses
import time
from typing import Any, NamedTuple

import numpy as np
from jax.tree_util import Partial

from fedjax_guard import rpca
from fedjax_guard.data.scaling import Scaler
from fedjax_guard.data.table import Table
from fedjax_guard.workflow import adversary, parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.dealing import Deal
from fedjax_guard.workflow.preparing.histograms import Watch
from fedjax_guard.workflow.preparing.inputs import Inputs
from fedjax_guard.workflow.preparing.memo import Memo
from fedjax_guard.workflow.preparing.poisoning import Victim, choose_victims, poison
from fedjax_guard.workflow.preparing.portions import Labelled, Portion, take_portion
from fedjax_guard.workflow.preparing.relabelling import Relabellings, relabel
from fedjax_guard.workflow.preparing.repairing import Repairs, repair
from fedjax_guard.workflow.preparing.rounding import without_cells
from fedjax_guard.workflow.preparing.screening import Finding, screen
from fedjax_guard.workflow.private.survey import Survey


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
    root: Labelled | None
    test_features: np.ndarray
    projected_features: np.ndarray | None
    triggered: Labelled | None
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
    config: Config, table: Table, dealt: Deal | None = None, secret: bytes | None = None
) -> Prepared:
    """Takes this host's portion of a table that the caller keeps, and prepares it."""
    return prepare_portion(config, take_portion(config, table, dealt, secret))


def prepare_portion(config: Config, portion: Portion, memo: Memo | None = None) -> Prepared:
    """Poisons, scales, screens and repairs a host's rows, in place."""
    started, header, cohort = time.perf_counter(), portion.header, portion.cohort
    classes, truth = header.labels.names, cohort.labels.copy()
    numbers = cohort.features[:, : cohort.number_columns]

    attacks = adversary.attacks(config, header)
    victims = choose_victims(config, attacks, cohort.sizes)
    reached = _reached(cohort, victims)
    watch = Watch(cohort, reached if victims else np.arange(cohort.sizes.sum()), header.names)
    places = cohort.holdings.places(reached if config.attack_is_intermittent else reached[:0])
    clean_cells, spared = watch.cells(), cohort.features[places]

    poisoned = poison(config, attacks, cohort, victims, raw=True)
    inputs = Inputs(header.names, _fit_scaler(config, cohort, portion.survey), portion.encoding)
    inputs.scaler(numbers, out=numbers)
    poisoned += poison(config, attacks, cohort, victims, raw=False)
    watch.see("clean", inputs.scaler.only(watch.columns)(clean_cells))
    if poisoned:
        watch.see("attacked")

    scaled = time.perf_counter()
    honest = [c for c in range(len(cohort.sizes)) if c not in victims or not victims[c].malicious]
    findings, screens = screen(config, cohort, header.names, honest, memo)
    repairs = repair(config, cohort, classes, screens, honest, memo)
    if repairs.info:
        watch.see("repaired")
    inputs.fill(numbers)
    relabellings = relabel(config, cohort, classes, findings, honest, memo)
    defended = time.perf_counter()

    unattacked = None
    if poisoned and config.attack_is_intermittent:
        unattacked = _restored(cohort, places, (inputs.finish(spared), truth[places]))
    (test, test_labels), root = portion.test, portion.root
    projected = _finish_test(inputs, test, repairs.subspace)
    return Prepared(
        cohort=cohort,
        dealt_sizes=portion.dealt_sizes,
        unattacked=unattacked,
        root=root and (inputs.finish(root[0]), root[1]),
        test_features=test,
        projected_features=projected,
        triggered=adversary.triggered(config, header, attacks, test, test_labels),
        test_labels=test_labels,
        test_rows=portion.test_rows,
        class_sizes=np.sum(hosts.gather(np.bincount(cohort.labels, minlength=len(classes))), 0),
        inputs=inputs,
        attacks=attacks,
        victims=victims,
        poisoned=frozenset([*poisoned, *(c for c, each in victims.items() if each.forges)]),
        wrong_labels=cohort.sums(cohort.labels != truth),
        findings=relabellings.findings,
        repairs=repairs,
        relabellings=relabellings,
        histograms=watch.histograms(),
        seconds={"prepare": portion.seconds + scaled - started, "defend": defended - scaled},
        survey=portion.survey,
    )


def _reached(cohort: Cohort, victims: dict[int, Victim]) -> np.ndarray:
    """Lists the rows that the attacks reach."""
    starts = cohort.holdings.starts
    spans = (starts[client] + np.arange(each.rows) for client, each in victims.items())
    return np.concatenate([np.zeros(0, int), *spans])


def _fit_scaler(config: Config, cohort: Cohort, known: Survey | None) -> Scaler:
    if known and known.stand_in is not None:
        return parts.call("scaler", config, [known.stand_in], guarded=False)
    numbers, holdings = cohort.features[:, : cohort.number_columns], cohort.holdings
    tables = np.split(numbers, holdings.offsets)[1:]
    scaler = parts.call(
        "scaler", config, tables, guarded=config.scaler_guard, collect=holdings.collect
    )
    return without_cells(scaler, cohort.sizes)


def _restored(cohort: Cohort, places: np.ndarray, clean: Labelled) -> Cohort:
    """Copies the cohort, with the rows that an attack reached as they were in the table."""
    features, labels = cohort.features.copy(), cohort.labels.copy()
    features[places], labels[places] = clean
    return dataclasses.replace(cohort, features=features, labels=labels)


def _finish_test(
    inputs: Inputs, test: np.ndarray, subspace: rpca.Subspace | None
) -> np.ndarray | None:
    """Finishes the test rows in place. If the repair found a subspace, gives their part in it."""
    numbers, indicators = np.hsplit(test, [len(inputs.numbers)])
    observed = ~np.isnan(numbers)
    inputs.finish(test)
    if subspace is None:
        return None
    projection = rpca.project(subspace, numbers, observed=observed)
    return np.hstack([np.asarray(projection.low_rank), indicators])

"""From a table to its repaired copy, and the list of changes."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fedjax_guard.data import writing
from fedjax_guard.data.sources import Source, open_source
from fedjax_guard.defenses.labels.repair import FEWEST_ROWS
from fedjax_guard.errors import InputError, inert, listed
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.cleaning.changes import LISTED, Change, patched_batches, patched_copy
from fedjax_guard.workflow.cleaning.labels import relabel
from fedjax_guard.workflow.cleaning.numbers import repair_numbers
from fedjax_guard.workflow.cleaning.rows import AllRows, read_all
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.relabelling import with_evidence
from fedjax_guard.workflow.preparing.screening import CLEAN, SUSPECTED, UNSURE, Finding, judge
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.settle import find_benign

_STAGES = 4


class Repaired(NamedTuple):
    """A table's verdict, and what was done about it.

    Attributes:
        verdict: `suspected`, `clean` or `cannot tell`.
        reason: Why, in words.
        rows: How many rows the table has.
        changed_cells: How many of its numbers changed.
        changed_labels: How many of its labels did.
        notes: What was read, and what was not looked at, as sentences.
        table: For a table in memory, its repaired copy, of the same type.
        changes: Without `out`, the `row` (from 0), `column`, `old` and `new` text of each change.
    """

    verdict: str
    reason: str
    rows: int
    changed_cells: int
    changed_labels: int
    notes: list[str]
    table: Any = None
    changes: dict[str, np.ndarray] | None = None

    @property
    def suspected(self) -> bool:
        """Whether the table looks tampered with."""
        return self.verdict == SUSPECTED


def repair(
    data: Any,
    label: str | None = None,
    out: str | os.PathLike | None = None,
    *,
    repair: str = "auto",
    drop: Any = (),
    benign: str | None = None,
    dataset: str | None = None,
    header: bool | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Repaired:
    """Does all that `fedjax-guard repair` does, without printing. `data` is never changed.

    Args:
        data: A path, a DataFrame, a dict of columns, or a pair (features, labels).
        label: The label column. With `repair="cells"`, the table need not have one.
        out: A CSV or Parquet file for the repaired table. The list of changes goes beside it.
        repair: `auto` repairs cells and labels, each only on conclusive evidence. `cells` leaves
            the labels alone. `labels` leaves the cells, and also acts where flips are only likely.
        drop: Columns that are neither looked at nor changed.
        benign: As for `Config`, like the next three.
        dataset: The recipe.
        header: Whether a text file's first row names the columns.
        seed: Decides the samples.
        progress: Hears which stage is under way.

    Raises:
        InputError: The data, an option or `out` cannot be used.
    """
    if repair not in ("auto", "cells", "labels"):
        raise InputError(f"--repair={repair}: must be auto, cells or labels.")
    config = Config(
        label=label, repair=repair, drop=drop, benign=benign, dataset=dataset, header=header
    ).replace(seed=seed)
    source, work = open_source(data, config.header, config.label or "label"), progress or Progress()
    paths = None if out is None else _paths(out, source)

    work.work("repairing", 0, _STAGES, "reading")
    rows = read_all(config, data, source)
    work.work("repairing", 1, _STAGES, "cells")
    finding, changes = _cells(config, rows)
    work.work("repairing", 2, _STAGES, "labels")
    finding, relabelled = _labels(config, rows, finding)
    work.work("repairing", 3, _STAGES, "writing")
    cells, labels = (sum(len(c.rows) for c in each.values()) for each in (changes, relabelled))
    places = np.flatnonzero(rows.held)
    changes = {name: c._replace(rows=places[c.rows]) for name, c in (changes | relabelled).items()}
    if paths:
        _write(source, changes, *paths)
    return Repaired(
        *finding[:2],
        rows=len(rows.held),
        changed_cells=cells,
        changed_labels=labels,
        notes=[*source.notes, *_notes(rows, source)],
        table=None if source.files else patched_copy(data, source, changes),
        changes=None if paths else _changes(source, changes),
    )


def changes_path(out: str | os.PathLike) -> Path:
    """Gives the file that lists the changes: `clean.changes.csv` for `clean.parquet`."""
    path = Path(out)
    return path.with_name(f"{Path(path.name.removesuffix('.gz')).stem}.changes.csv")


def _paths(out: str | os.PathLike, source: Source) -> tuple[Path, Path]:
    table = writing.output_path(out, source.files)
    return table, writing.output_path(changes_path(table), source.files)


def _cells(config: Config, rows: AllRows) -> tuple[Finding, dict[str, Change]]:
    if config.repair == "labels":
        return Finding(CLEAN, "no sign of flipped labels; its cells were not looked at"), {}
    if not rows.names:
        return Finding(UNSURE, "there are no number columns to look for noise in"), {}
    evidence, changes = repair_numbers(rows.numbers, randomness.generator(config.seed, "repair"))
    return judge(evidence, []), {rows.names[column]: each for column, each in changes.items()}


def _labels(config: Config, rows: AllRows, finding: Finding) -> tuple[Finding, dict[str, Change]]:
    if config.repair == "cells":
        return finding, {}
    if len(rows.classes) < 2 or np.count_nonzero(rows.labels >= 0) < FEWEST_ROWS:
        unsure = Finding(UNSURE, "too few classes or labelled rows to rule flips out")
        return unsure if finding.verdict == CLEAN else finding, {}
    names, donors, cells = zip(*rows.classes, strict=True)
    benign = find_benign(config.benign, tuple(sorted(names)))
    index, cautious = None if benign is None else names.index(benign), config.repair == "auto"
    done = relabel(rows.features, rows.labels, index, cautious, config.seed)
    at = np.flatnonzero(done.labels != rows.labels)
    new = np.asarray(done.labels)[at]
    change = Change(at, np.array(cells, object)[new], np.array(donors)[new])
    return with_evidence(finding, done), {str(rows.label): change} if len(at) else {}


def _notes(rows: AllRows, source: Source) -> list[str]:
    used = {*rows.names, *rows.text, rows.label}
    unused = [name for name in source.names if name not in used]
    unused += ["the row of totals"] * (not rows.held.all())
    derived = "No column was taken for the label, so none was checked. --label names one."
    return [f"Not looked at: {listed(unused)}."] * bool(unused) + [derived] * (rows.label is None)


def _write(source: Source, changes: dict[str, Change], table: Path, beside: Path) -> None:
    with (
        writing.writer(table, source.names, like=source) as write,
        writing.writer(beside, LISTED) as write_list,
    ):
        for batch, made in patched_batches(source, changes):
            write(batch)
            write_list({name: _inert(made[name].combine_chunks()) for name in LISTED})


def _inert(cells: pa.Array) -> pa.Array:
    if not pa.types.is_string(cells.type):
        return cells
    distinct = cells.dictionary_encode()
    return pa.array(map(inert, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)


def _changes(source: Source, changes: dict[str, Change]) -> dict[str, np.ndarray]:
    made = pa.concat_tables(each for _, each in patched_batches(source, changes))
    return {name: made[name].to_numpy() for name in LISTED}

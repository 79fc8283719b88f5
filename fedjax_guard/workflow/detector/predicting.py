"""Scores new rows with a detector, in bounded memory."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fedjax_guard.data import streaming, writing
from fedjax_guard.data.cells import Cells
from fedjax_guard.data.sources import Source, is_parquet, open_source
from fedjax_guard.data.table import Table, find_column
from fedjax_guard.errors import InputError, inert
from fedjax_guard.linalg import serial_lapack
from fedjax_guard.workflow.detector import Detector, Scored
from fedjax_guard.workflow.detector.finding import detector_path, load_detector
from fedjax_guard.workflow.detector.tally import Tally
from fedjax_guard.workflow.preparing.gathering import recipe_for
from fedjax_guard.workflow.progress import Progress

_COLUMNS = ("prediction", "confidence", "tampered")
_WORKERS = 2


class Predictions(NamedTuple):
    """What a detector made of a table. The last four are None if the rows went to a file.

    Attributes:
        counts: How many rows each class got.
        tampered_rows: How many look tampered with, or None if the detector cannot tell.
        metrics: As in `results.json`, without the areas under curves, if the rows have labels.
        notes: What was passed over or never seen in training, as sentences.
        prediction: Each row's class.
        confidence: That class's probability.
        tampered: Whether the row looks tampered with, if the detector can tell.
        probabilities: Each row's probability of each class, in the order of `counts`.
    """

    counts: dict[str, int]
    tampered_rows: int | None
    metrics: dict[str, Any] | None
    notes: list[str]
    prediction: np.ndarray | None = None
    confidence: np.ndarray | None = None
    tampered: np.ndarray | None = None
    probabilities: np.ndarray | None = None


@serial_lapack
def predict(
    model: Detector | str | os.PathLike,
    data: Any,
    out: str | os.PathLike | None = None,
    *,
    run: str | int | None = None,
    model_code: str | None = None,
    label: str | None = None,
    header: bool | None = None,
    progress: Progress | None = None,
) -> Predictions:
    """Does all that `fedjax-guard predict` does, without printing.

    Args:
        model: A folder of results, or a detector from `load_detector`.
        data: A path, a DataFrame, a dict of columns, a matrix, or a pair (features, labels).
        out: A CSV or Parquet file for the rows. Without it, they are returned.
        run: As for `load_detector`.
        model_code: As for `load_detector`.
        label: The column of true classes. By default the one trained on, if the table has it.
        header: Whether a text file's first row names the columns. By default it is inferred.
        progress: Hears how many rows are done.

    Raises:
        InputError: The detector, the data or `out` cannot be used.
    """
    read = []
    if not isinstance(model, Detector):
        read = [detector_path(model, run), Path(model).expanduser() / "results.json"]
        model = load_detector(model, run, model_code=model_code)
    source = open_source(_named(data, model), header, label or model.reading.label)
    tally, kept = Tally(model), list[Scored]()
    with contextlib.ExitStack() as stack:
        path = None if out is None else writing.output_path(out, [*source.files, *read])
        write = path and stack.enter_context(writing.writer(path, _COLUMNS))
        names = model.classes if path and is_parquet(path) else map(inert, model.classes)
        classes = pa.array(names, pa.string())
        for table, scored in scored_batches(model, source, label):
            tally.add(table, scored)
            if write:
                write(_cells(scored, classes))
            else:
                kept.append(scored)
            (progress or Progress()).work("predicting", tally.rows, None)
        if not tally.rows:
            raise InputError(f"{source.name} has no rows.")
        if tally.saw_no_number:  # every row would get the class of the centre, often the benign one
            raise InputError(f"{source.name}: none of the detector's columns holds a number.")
    summary = Predictions(
        counts=dict(zip(model.classes, tally.counts.tolist(), strict=True)),
        tampered_rows=None if model.limits is None else tally.tampered,
        metrics=tally.metrics(),
        notes=[*source.notes, *tally.notes()],
    )
    return _with_rows(summary, kept) if kept else summary


def scored_batches(
    detector: Detector, source: Source, label: str | None = None
) -> Iterator[tuple[Table, Scored]]:
    """Yields each batch with its scores. Some are scored while the next is parsed."""
    reading, (numbers, _, encoding) = detector.reading, detector.inputs
    recipe = recipe_for(reading.dataset, source.names)
    if label is not None and label != reading.label:
        label = find_column("label", label, (recipe and recipe.names) or source.names, source.name)
    batches = streaming.read_batches(
        source,
        numbers,
        list(encoding.categories),
        label=label or reading.label,
        label_map=reading.label_map,
        recipe=recipe,
        remove_leaks=reading.leaks == "remove",
    )
    score, running = detector.scorer(), []
    with ThreadPoolExecutor(_WORKERS) as pool:
        for table, _ in batches:
            running.append(pool.submit(lambda table: (table, score(table)), table))
            if len(running) > _WORKERS:
                yield running.pop(0).result()
        yield from (each.result() for each in running)


def _named(data: Any, detector: Detector) -> Any:
    """Takes a bare matrix that is as wide as the detector's columns to hold those, in order."""
    if isinstance(data, tuple) and len(data) == 2:
        return _named(data[0], detector), data[1]
    bare = hasattr(data, "shape") and not hasattr(data, "items")
    if bare and np.shape(data)[1:] == (len(detector.columns),) and not _nameless(detector):
        return dict(zip(detector.columns, np.asarray(data).T, strict=True))
    return data


def _nameless(detector: Detector) -> bool:
    return set(detector.columns) == {f"column{index}" for index in range(len(detector.columns))}


def _cells(scored: Scored, classes: pa.Array) -> Cells:
    unknown = scored.tampered is None
    marks = pa.nulls(len(scored.logits), pa.bool_()) if unknown else pa.array(scored.tampered)
    columns = classes.take(scored.logits.argmax(axis=1)), pa.array(scored.confidence), marks
    return dict(zip(_COLUMNS, columns, strict=True))


def _with_rows(summary: Predictions, batches: list[Scored]) -> Predictions:
    marks = [each.tampered for each in batches if each.tampered is not None]
    scored = Scored(np.vstack([each.logits for each in batches]), None)
    return summary._replace(
        prediction=np.array(list(summary.counts), object)[scored.logits.argmax(axis=1)],
        confidence=scored.confidence,
        tampered=np.concatenate(marks) if marks else None,
        probabilities=scored.probabilities,
    )

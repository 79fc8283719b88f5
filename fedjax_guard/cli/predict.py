"""`fedjax-guard predict`: a saved detector on new rows."""

import dataclasses
from typing import Any

from fedjax_guard.cli.flags import require
from fedjax_guard.workflow.config import like
from fedjax_guard.workflow.options import PATH, TEXT, option, read_fields

USAGE = """usage: fedjax-guard predict --model=RUN_FOLDER --data=FILE --out=FILE.csv

Writes each row's prediction, its confidence, and whether the row looks tampered with, in the order
of the rows. If they have labels, also says how good the predictions are."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Predicting."""

    model: str | None = option(None, PATH, "A folder that train, sweep, tune or a study wrote.")
    data: str | None = option(None, PATH, "A file, folder, glob or archive of any size.")
    out: str | None = option(None, PATH, "The CSV or Parquet file to write.")
    run: str | None = option(
        None, TEXT, "Which of several runs in the folder: its name, or its place from 0."
    )
    label: str | None = option(
        None, TEXT, "The column of true classes. Unset: the one trained on, if it is there."
    )
    header: bool | None = like("header")
    model_code: str | None = option(
        None, TEXT, "The module:name of a model of your own. It is imported only if named here."
    )

    def __post_init__(self) -> None:
        read_fields(self)


def predict(given: dict[str, Any], command: str) -> None:
    """Scores the rows, and prints what was found."""
    require(given, "model", "data", "out")
    options = Options(**given)

    from fedjax_guard.report import predictions
    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.detector import predicting

    with Terminal() as terminal:
        found = predicting.predict(**vars(options), progress=terminal)
        for note in found.notes:
            terminal.note(note)
        terminal.table(predictions.table(found))
        terminal.note(predictions.verdict(found))
        terminal.note(f"Wrote {options.out}")

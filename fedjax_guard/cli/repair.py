"""`fedjax-guard repair`: a table back as it came, without its noise and its flipped labels."""

import dataclasses
from typing import Any

from fedjax_guard.cli.flags import require
from fedjax_guard.workflow.config import like
from fedjax_guard.workflow.options import PATH, one_of, option, read_fields, whole

USAGE = """usage: fedjax-guard repair --data=FILE --label=COLUMN --out=FILE

Says whether a table looks tampered with, and writes it again with the flagged cells and labels
restored. Every other value comes out as it went in. A list of the changes goes beside it."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Repairing."""

    data: str | None = option(None, PATH, "A file, folder, glob or archive. It is never changed.")
    label: str | None = like("label")
    out: str | None = option(None, PATH, "The CSV or Parquet file to write.")
    repair: str = option(
        "auto",
        one_of("auto", "cells", "labels"),
        "auto repairs both, on conclusive evidence. labels also acts where flips are only likely.",
    )
    drop: tuple[str, ...] = like("drop")
    benign: str | None = like("benign")
    dataset: str | None = like("dataset")
    header: bool | None = like("header")
    seed: int = option(0, whole(0, 2**32 - 1), "Decides the rows that the models are fitted on.")

    def __post_init__(self) -> None:
        read_fields(self)


def repair(given: dict[str, Any], command: str) -> None:
    """Repairs the table, and prints its verdict."""
    require(given, "data", "out")
    options = Options(**given)

    from fedjax_guard.report.terminal import Terminal
    from fedjax_guard.workflow.cleaning import table

    with Terminal() as terminal:
        done = table.repair(**vars(options), progress=terminal)
        for note in done.notes:
            terminal.note(note)
        said = {
            "suspected": "The table looks tampered with",
            "clean": "The table looks clean",
            "cannot tell": "Cannot tell whether the table was tampered with",
        }
        terminal.note(f"{said[done.verdict]}: {done.reason}.")
        terminal.note(
            f"Changed {done.changed_cells:,} cells and {done.changed_labels:,} labels in "
            f"{done.rows:,} rows."
        )
        terminal.note(f"Wrote {options.out} and {table.changes_path(str(options.out))}")

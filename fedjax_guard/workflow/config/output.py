"""What is scored, and where it is written."""

import dataclasses

from fedjax_guard.workflow.options import (
    NOT_NEGATIVE,
    PATH,
    SWITCH,
    TEXT,
    option,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Output."""

    benign: str | None = option(
        None, TEXT, "The harmless class. Unset: the one named benign or normal, or 0 against 1."
    )
    score_clients: bool = option(
        False, SWITCH, "Also score each client's model on the test rows, each round. Slow."
    )
    score_train: bool = option(False, SWITCH, "Also score the last model on the training rows.")
    save_partition: str | None = option(
        None,
        PATH,
        "A CSV file to write: each row's number, and its client or that it is tested on.",
    )
    out: str | None = option(
        None, PATH, "The folder for results. Unset: one under runs/, named by config and data."
    )
    checkpoint_seconds: float = option(
        5.0, NOT_NEGATIVE, "The least time between checkpoints. 0 saves after every round."
    )

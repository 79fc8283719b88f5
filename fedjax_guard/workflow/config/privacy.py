"""What a run hides, and at what budget."""

import dataclasses

from fedjax_guard.workflow.options import (
    BETWEEN,
    NOT_NEGATIVE,
    PATH,
    POSITIVE,
    SOME,
    TEXT,
    many,
    one_of,
    option,
    whole,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PrivacyOptions:
    """Differential privacy."""

    privacy: str | None = option(
        None,
        one_of("none", "record", "client"),
        "What is hidden: any one row, or all of one client's. Unset: record with --epsilon, client "
        "with --noise_multiplier alone, else none.",
    )
    epsilon: float | None = option(
        None, POSITIVE, "The budget for all that the detector holds. Unset: 3 under --privacy."
    )
    delta: float | None = option(None, BETWEEN, "The budget's δ. Unset: 0.00001.")
    noise_multiplier: float | None = option(
        None,
        NOT_NEGATIVE,
        "The noise, over the clip. Without --epsilon nothing is promised, and any defence may run. "
        "Unset: the least that meets the budget.",
    )
    noise_at: str | None = option(
        None,
        one_of("server", "clients"),
        "Who adds noise under --privacy=client. Unset: server; clients if there is no budget.",
    )
    privacy_clip: float | None = option(
        None,
        POSITIVE,
        "The longest gradient of a row, or the first round's longest update. Unset: 1; 0.2.",
    )
    sample_rate: float | None = option(
        None, SOME, "Each row's chance to be in a private batch. Unset: by --batch_size, or 0.1."
    )
    local_steps: int | None = option(
        None,
        whole(1, 10**5),
        "Private batches in a round. Unset: by --local_epochs, or a tenth of a pass.",
    )
    public_data: str | None = option(
        None, PATH, "Rows that need no privacy. The scaler, categories and classes come from them."
    )
    classes: tuple[str, ...] = option(
        (), many(TEXT), "Declares the classes' names public. Unset: common ones are paid for."
    )
    noise_seed: str | None = dataclasses.field(
        default=None,
        repr=False,
        metadata={
            "kind": TEXT,
            "about": "Repeats the sampling and the noise. Whoever knows or guesses it can undo "
            "them. It is stored nowhere. Unset: fresh entropy.",
        },
    )

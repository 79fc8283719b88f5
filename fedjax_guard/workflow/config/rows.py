"""Which rows a run reads, and how they are dealt to clients."""

import dataclasses

from fedjax_guard.workflow.options import (
    BETWEEN,
    PATH,
    POSITIVE,
    SWITCH,
    TEXT,
    many,
    one_of,
    option,
    part,
    whole,
)

SYNTHETIC, DOWNLOAD = "synthetic", "download"
MAX_CLIENTS = 10**6


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Data."""

    data: str = option(
        SYNTHETIC,
        PATH,
        "A CSV, Parquet or Zeek file; a folder, glob or zip of them; download, for all of N-BaIoT.",
    )
    test_data: str | None = option(
        None, PATH, "A table of its own to test on. Unset: rows of --data are set aside."
    )
    dataset: str | None = option(
        None, part("dataset"), "The recipe for a known data set. Unset: recognised by its columns."
    )
    label: str | None = option(
        None, TEXT, "The label column, by name or position (from 0; -1 is the last). Unset: label."
    )
    drop: tuple[str, ...] = option((), many(TEXT), "Columns to ignore.")
    keep_columns: tuple[str, ...] = option(
        (), many(TEXT), "Columns to use although they seem to give the label away."
    )
    label_map: tuple[str, ...] = option(
        (), many(TEXT), "Merges classes by rules OLD=NEW, such as ddos*=flood; the first that fits."
    )
    header: bool | None = option(
        None, SWITCH, "Whether a CSV file's first row names its columns. Unset: inferred."
    )
    client_column: str | None = option(
        None, TEXT, "The column that names each row's client; never a feature. Unset: the recipe's."
    )
    time_column: str | None = option(
        None, TEXT, "The column that --split=time orders by; never a feature. Unset: file order."
    )
    max_rows: int | None = option(
        None, whole(2, 2**31 - 1), "Sample this many rows within device and class. Unset: all."
    )
    leaks: str = option(
        "remove", one_of("remove", "keep"), "Times, addresses, identifiers and copies of the label."
    )
    duplicates: str = option("drop", one_of("drop", "keep"), "Rows that repeat an earlier one.")
    partition_file: str | None = option(
        None, PATH, "Deal the rows as this file says; --save_partition writes one."
    )
    synthetic_rows: int = option(
        30_000,
        whole(100, 10**8),
        "The size of the synthetic traffic; 5 a client if the usual is too few.",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClientOptions:
    """Clients."""

    seed: int = option(0, whole(0, 2**32 - 1), "Decides the split, the attack and the training.")
    split: str | None = option(
        None, part("split"), "How test rows are set aside. Unset: random, stratified by class."
    )
    test_share: float = option(0.2, BETWEEN, "The share of rows set aside.")
    test_groups: tuple[str, ...] = option(
        (), many(TEXT), "The devices that --split=group tests on. Unset: random ones."
    )
    holdout: str | None = option(None, TEXT, "A class that is tested on but never trained on.")
    partition: str | None = option(
        None,
        part("partition"),
        "How rows are dealt. Unset: column if --client_column, dirichlet if --alpha, else iid.",
    )
    alpha: float | None = option(
        None, POSITIVE, "The smaller, the more skewed dirichlet and quantity are. Unset: 0.5."
    )
    shards_per_client: int = option(2, whole(1, 1000), "For --partition=shards.")
    clients: int | None = option(
        None,
        whole(1, MAX_CLIENTS),
        "How many clients. Unset: 10, or one for each value of the column.",
    )
    scaler: str = option("quantile", part("scaler"), "Fitted from clients' summaries.")
    root_rows: int | None = option(
        None, whole(1, 10**7), "Training rows moved to the server, for fltrust. Unset: 100 for it."
    )

"""Every option of a run. Flags, help, checks and `results.json` all derive from these fields."""

import dataclasses
import math
from typing import Any

from fedjax_guard.workflow.options import (
    BETWEEN,
    NOT_ALL,
    NOT_NEGATIVE,
    NUMBER,
    PATH,
    POSITIVE,
    SHARE,
    SOME,
    SWITCH,
    TEXT,
    many,
    mixture,
    one_of,
    option,
    part,
    read_fields,
    whole,
)

SYNTHETIC, DOWNLOAD = "synthetic", "download"
MAX_CLIENTS = 10**6
NO_BEARING_ON_RESULTS = ("data", "out", "chunk", "checkpoint_seconds", "save_partition")
ROUNDS = 20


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackOptions:
    """Attack."""

    attack: str | None = option(
        None, mixture(part("attack")), "What is done to clients, in turn if several. Unset: none."
    )
    attackers: float | None = option(
        None, SHARE, "The share of clients attacked. Unset: 0.2 if they forge updates, else 0.5."
    )
    poison_rate: float | None = option(
        None,
        SHARE,
        "The share of their cells or rows that is poisoned. Unset: 0.05 for sparse_noise, 0.25 for "
        "label_flip, 1 for targeted_flip, 0.5 for a backdoor.",
    )
    attack_scale: float | None = option(
        None, NOT_NEGATIVE, "The strength of an attack on updates. Unset: its own, or searched for."
    )
    attack_start: int = option(1, whole(1, 10**6), "The first round that is attacked.")
    attack_stop: int | None = option(None, whole(1, 10**6), "The last. Unset: the last of all.")
    noise_scale: float = option(5.0, POSITIVE, "The standard deviation of sparse noise.")
    noise_units: str = option(
        "scaled", one_of("scaled", "raw"), "Whether data is poisoned after scaling, or before."
    )
    flip_to: str = option("random", one_of("random", "next"), "The class that label_flip gives.")
    source_classes: tuple[str, ...] = option(
        (), many(TEXT), "What targeted_flip and the backdoors hide. Unset: all but the target."
    )
    target_class: str | None = option(None, TEXT, "What those pass for. Unset: the benign class.")
    trigger_columns: tuple[str, ...] = option(
        (), many(TEXT), "The columns that a backdoor's trigger sets. Unset: four, by the seed."
    )
    trigger_value: float = option(3.0, NUMBER, "What it sets them to, in scaled units.")
    threat: str | None = option(
        None,
        one_of("tampered", "malicious"),
        "A malicious client runs no defence. Unset: malicious if it forges updates, else tampered.",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class DefenseOptions:
    """Defences."""

    defenses: str = option(
        "on", one_of("on", "none"), "none turns every guard off, for a baseline."
    )
    repair: str | None = option(
        None,
        part("repair"),
        "What clients do to their rows. Unset: auto, or none with no defences.",
    )
    scaler_guard: bool | None = option(
        None, SWITCH, "Hold each client's summary within the others'. Unset: as --defenses."
    )
    cross_check: str | None = option(
        None,
        one_of("elm", "none"),
        "Check each client's labels against the others'. Unset: elm with --repair=auto or labels.",
    )
    neighbors: int = option(10, whole(1, 1000), "The neighbours that vote in kssd.")
    agreement: float = option(0.6, SOME, "The share of them that must agree on another label.")
    beta: float = option(0.5, NOT_ALL, "The momentum of momentum_ialm.")
    rpca_tol: float = option(1e-4, BETWEEN, "The residual at which ialm and momentum_ialm stop.")
    rpca_scope: str = option(
        "client", one_of("client", "pooled"), "Whether those two solve each client's rows, or all."
    )
    time_repair: int = option(0, whole(0, 1000), "Also time this many warm repeats of the repair.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelectionOptions:
    """Feature selection."""

    select_features: str = option(
        "none", part("select_features"), "Search for the columns to use, on validation rows."
    )
    selection_population: int = option(30, whole(1, 10**4), "The masks in each step of the search.")
    selection_steps: int = option(80, whole(1, 10**5), "Its steps.")
    error_weight: float = option(0.9, SOME, "How much the error counts against the share kept.")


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """Training."""

    model: str = option("mlp", part("model"), "The classifier. elm trains in one round.")
    hidden: tuple[int, ...] | None = option(
        None, many(whole(1, 2**16)), "The MLP's widths, or the ELM's. Unset: 128,64,32; 2048."
    )
    frequencies: int | None = option(
        None,
        whole(0, 16),
        "Sine waves of each rank that the MLP also reads. Unset: 8 on long, narrow tables.",
    )
    balance: float | None = option(
        None,
        SHARE,
        "A rarer class trains as if it had this share of the largest one's rows. Unset: 0.1.",
    )
    embedding: int = option(16, whole(2, 1024), "The Inception-Transformer's token width.")
    filters: int = option(8, whole(1, 1024), "The filters in each Inception branch.")
    heads: int = option(3, whole(1, 64), "The transformer's attention heads.")
    head_size: int = option(64, whole(1, 1024), "Their size.")
    dropout: float = option(0.0, NOT_ALL, "The share of units dropped in training.")
    rounds: int = option(  # None until it is settled
        None, whole(1, 10**6), "Rounds of training. Unset: 20; 400 or 200 under --privacy."
    )
    algorithm: str | None = option(
        None,
        one_of(
            "fedavg",
            "fedprox",
            "scaffold",
            "scaffold_momentum",
            "fedavgm",
            "fedadam",
            "fedyogi",
            "pooled",
            "local",
        ),
        "How to train; pooled and local are baselines. Unset: fedavgm under the guarded rule, else "
        "fedavg.",
    )
    local_epochs: int | None = option(
        None,
        whole(1, 1000),
        "A client's passes over its rows in a round. Unset: 3; 1 for the transformer.",
    )
    batch_size: int | None = option(
        None, whole(1, 10**7), "The most rows in a batch. Unset: 64; 32 for the transformer."
    )
    optimizer: str | None = option(
        None, part("optimizer"), "The clients' optimiser. Unset: adam; sgd for scaffold."
    )
    learning_rate: float | None = option(
        None, POSITIVE, "The clients' rate in the first round. Unset: 0.005; 0.1 for scaffold."
    )
    schedule: str = option("cosine", one_of("cosine", "constant"), "How it falls over the rounds.")
    proximal: float | None = option(
        None,
        NOT_NEGATIVE,
        "FedProx's pull to the global model. Unset: 0.001 for fedprox, else none.",
    )
    split_learning: str | None = option(
        None,
        one_of("none", "v1", "v2"),
        "SplitFed: edge servers train the MLP's last layers. Unset: none; v1 with the next two.",
    )
    cut_layer: int | None = option(
        None, whole(1, 1000), "The hidden layers that stay at the clients. Unset: 1."
    )
    edge_servers: int | None = option(
        None, whole(1, 10**6), "The servers between the clients and the cloud. Unset: 1."
    )
    chunk: int | None = option(
        None, whole(1, 10**6), "Clients that a device trains at once. Unset: 1 on a CPU, else 64."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoundOptions:
    """Who takes part in a round, and what they send."""

    select_clients: str | None = option(
        None,
        one_of("uniform", "poisson", "score"),
        "How clients are drawn; score is by accuracy, energy and latency. Unset: uniform.",
    )
    participation: float | None = option(
        None, SOME, "The share of clients in each round. Unset: 1; 0.5 with --select_clients."
    )
    drop_rate: float = option(0.0, NOT_ALL, "The chance that a drawn client fails to report.")
    score_weights: tuple[float, ...] | None = option(
        None, many(NOT_NEGATIVE), "The score's weights for those three. Unset: 0.5,0.25,0.25."
    )
    device_profile: str | None = option(
        None,
        PATH,
        "A table with a row for each client: client, energy (J), latency (s), and if known "
        "bandwidth (bytes/s), speed (rows/s) and power (W). Unset: simulated from the seed.",
    )
    tune_rates: str = option(
        "none", part("tune_rates"), "How each client searches for its learning rate, each round."
    )
    compress: str | None = option(
        None, part("compress"), "How updates are compressed. Unset: as --keep and --bits imply."
    )
    keep: float | None = option(None, SOME, "The share of weights that topk sends. Unset: 0.03.")
    bits: int | None = option(None, whole(2, 16), "The width of a quantised value. Unset: 8.")
    stop_below: float | None = option(
        None, POSITIVE, "Stop once a round moves the weights less than this far. Unset: never."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ElmOptions:
    """The ELM."""

    ridge: float | None = option(
        None, NOT_NEGATIVE, "The penalty on its output weights. Unset: by the size of its sums."
    )
    weight_scale: float | None = option(
        None, POSITIVE, "How steep its units are. Unset: 16, and less below 2,048 units."
    )
    activation: str | None = option(
        None,
        one_of("tanh", "sigmoid", "relu", "hard_tanh"),
        "Its units, or the MLP's. Unset: tanh; relu for an MLP without privacy.",
    )
    tune_elm: str = option(
        "none",
        part("tune_elm"),
        "Search for those three, and a width up to --hidden, on validation rows.",
    )
    tuning_population: int = option(10, whole(1, 10**4), "The settings in each step of the search.")
    tuning_steps: int = option(6, whole(1, 10**5), "Its steps.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """Server."""

    aggregator: str | None = option(
        None, part("aggregator"), "How updates are combined. Unset: guarded; mean with no defences."
    )
    pre_aggregators: tuple[str, ...] = option(
        (), many(part("pre_aggregators")), "Steps in front of that rule, in order."
    )
    tolerated: float | None = option(
        None,
        NOT_ALL,
        "The share of a round's attackers allowed for. Unset: 0.25, and up to twice that if only "
        "some clients take part; or the most the rule can.",
    )
    bucket_size: int = option(2, whole(1, 10**6), "The updates in a bucket, for bucketing.")
    clip_norm: float | None = option(
        None, POSITIVE, "The longest update, for clipping. Unset: each round's median."
    )
    backdoor_guard: str | None = option(
        None,
        one_of("cells", "every_row", "none"),
        "cells scores a row that is called benign again, without its odd cells; every_row, any. "
        "Unset: cells under the guarded rule, if there is a benign class.",
    )
    server_optimizer: str | None = option(
        None, part("server_optimizer"), "The server's optimiser. Unset: the algorithm's, or sgd."
    )
    server_learning_rate: float | None = option(
        None, POSITIVE, "Its learning rate. Unset: 1; 0.02 for fedadam and fedyogi."
    )
    server_momentum: float | None = option(
        None, NOT_ALL, "Its momentum, for fedavgm, fedadam and fedyogi. Unset: 0.7."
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


SECTIONS = (
    DataOptions,
    ClientOptions,
    AttackOptions,
    DefenseOptions,
    SelectionOptions,
    PrivacyOptions,
    TrainingOptions,
    RoundOptions,
    ElmOptions,
    ServerOptions,
    OutputOptions,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(
    OutputOptions,
    ServerOptions,
    ElmOptions,
    RoundOptions,
    TrainingOptions,
    PrivacyOptions,
    SelectionOptions,
    DefenseOptions,
    AttackOptions,
    ClientOptions,
    DataOptions,
):
    """One run. Each field is the flag of the same name; None adapts to the rest and to the data.

    Example:
        >>> Config(rounds="5", hidden="32,16").hidden
        (32, 16)
        >>> Config(attackers=2)
        Traceback (most recent call last):
        fedjax_guard.errors.InputError: --attackers=2: must be a number from 0 to 1.
    """

    def __post_init__(self) -> None:
        read_fields(self)

    def replace(self, **changes: Any) -> "Config":
        """Copies the config with some options changed."""
        return dataclasses.replace(self, **changes)

    @property
    def guaranteed(self) -> bool:
        """Whether a settled run promises an ε, so that rows may decide nothing unaccounted."""
        return self.epsilon is not None

    @property
    def attack_is_intermittent(self) -> bool:
        """Whether the attack leaves some rounds alone."""
        return self.attack_start > 1 or (self.attack_stop or math.inf) < (self.rounds or ROUNDS)

    def values(self, *sections: type) -> tuple:
        """Gives the options of some sections, as a key for the work that depends only on them."""
        return tuple(getattr(self, f.name) for part in sections for f in dataclasses.fields(part))


def like(name: str) -> Any:
    """Declares, for another command, an option that `Config` has too."""
    (field,) = (field for field in dataclasses.fields(Config) if field.name == name)
    return option(field.default, **field.metadata)


def fill(config: Config, **values: Any) -> Config:
    """Gives values to those of the options that are unset."""
    return config.replace(**{n: v for n, v in values.items() if getattr(config, n) is None})

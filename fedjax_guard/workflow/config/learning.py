"""The columns, the model, and how a client trains it."""

import dataclasses

from fedjax_guard.workflow.options import (
    NOT_ALL,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    SOME,
    many,
    one_of,
    option,
    part,
    whole,
)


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

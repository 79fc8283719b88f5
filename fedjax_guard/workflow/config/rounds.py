"""Who reports in a round, and what the server does with it."""

import dataclasses

from fedjax_guard.workflow.options import (
    NOT_ALL,
    NOT_NEGATIVE,
    PATH,
    POSITIVE,
    SOME,
    many,
    one_of,
    option,
    part,
    whole,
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

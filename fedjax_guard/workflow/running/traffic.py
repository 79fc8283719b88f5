"""Counts the bytes on each link under split learning."""

import operator

import jax
import numpy as np

from fedjax_guard.federated import Report, Split
from fedjax_guard.models import Variables
from fedjax_guard.workflow.config import Config

Tiers = dict[str, dict[str, int]]


def split_of(config: Config) -> Split | None:
    """Gives a settled config's split, if it has one."""
    return Split(config.cut_layer, config.edge_servers or 1) if config.cut_layer else None


def add_traffic(
    tiers: Tiers | None, config: Config, variables: Variables, sizes: np.ndarray, report: Report
) -> Tiers | None:
    """Adds a round's bytes to those on each link."""
    if (split := split_of(config)) is None:
        return None
    senders = np.asarray(report.clients[report.accepted | report.rejected])
    nodes = senders[senders < len(sizes)]
    more = split.traffic(
        variables,
        nodes,
        int(sizes[nodes].sum()) * (config.local_epochs or 1),
        in_turn=config.split_learning == "v2",
        averaged=config.defenses == "none" and config.aggregator == "mean",
    )
    return jax.tree.map(operator.add, tiers, more) if tiers else more


def uplink(tiers: Tiers | None) -> int:
    """Adds up what the clients sent."""
    return sum(tiers["node_to_edge"].values()) if tiers else 0

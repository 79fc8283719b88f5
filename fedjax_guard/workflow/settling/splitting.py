"""Settles the options of split learning, and counts its bytes."""

import operator

import jax
import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.federated import Split
from fedjax_guard.models import Variables
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.settling.server import BASELINES, SCAFFOLDS

Tiers = dict[str, dict[str, int]]


def settle_split(config: Config) -> Config:
    """Settles what does not depend on the data. A cut without a protocol means V1."""
    unset = config.cut_layer is None and config.edge_servers is None
    if config.split_learning == "none" or (config.split_learning is None and unset):
        return config.replace(split_learning="none", cut_layer=None, edge_servers=None)
    config = fill(config, split_learning="v1", cut_layer=1, edge_servers=1)
    flag, hidden = f"--split_learning={config.split_learning}", config.hidden or ()
    if config.model != "mlp":
        raise InputError(f"{flag} cuts the MLP between two layers, not --model={config.model}.")
    if config.algorithm in (*BASELINES, *SCAFFOLDS):
        raise InputError(f"{flag} does not combine with --algorithm={config.algorithm}. Drop one.")
    if (config.cut_layer or 0) > len(hidden):
        raise InputError(
            f"--cut_layer={config.cut_layer}: --hidden={as_text(hidden)} has only {len(hidden)} "
            "layers to leave at the edge nodes."
        )
    return config


def check_edge_servers(config: Config, clients: int) -> None:
    """Refuses edge servers that would have no node."""
    if (config.edge_servers or 0) > clients:
        raise InputError(f"--edge_servers={config.edge_servers}: there are only {clients} clients.")


def split_of(config: Config) -> Split | None:
    """Gives a settled config's split, if it has one."""
    return Split(config.cut_layer, config.edge_servers or 1) if config.cut_layer else None


def add_traffic(
    tiers: Tiers | None,
    config: Config,
    variables: Variables,
    sizes: np.ndarray,
    senders: np.ndarray,
) -> Tiers | None:
    """Adds a round's bytes to those on each link, given the clients that sent an update."""
    if (split := split_of(config)) is None:
        return None
    nodes = senders[senders < len(sizes)]
    more = split.traffic(
        variables,
        nodes,
        int(sizes[nodes].sum()) * (config.local_epochs or 1),
        in_turn=config.split_learning == "v2",
        averaged=config.defenses == "none" and config.aggregator == "mean",
    )
    return jax.tree.map(operator.add, tiers, more) if tiers else more

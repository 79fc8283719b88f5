"""Settles the options of split learning."""

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.settling.server import BASELINES, SCAFFOLDS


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

"""The engine: trains many clients at once, and combines what they send."""

from fedjax_guard.federated.clients import Clients, stack_clients
from fedjax_guard.federated.local import Trainer, batch_rows, local_sgd
from fedjax_guard.federated.rounds import Federation, Report, State, client_key, fedavg
from fedjax_guard.federated.selection import Selector, everyone, uniform

__all__ = [
    "Clients",
    "Federation",
    "Report",
    "Selector",
    "State",
    "Trainer",
    "batch_rows",
    "client_key",
    "everyone",
    "fedavg",
    "local_sgd",
    "stack_clients",
    "uniform",
]

"""The engine: trains many clients at once, and combines what they send."""

from fedjax_guard.federated.clients import Clients, stack_clients
from fedjax_guard.federated.controls import scaffold
from fedjax_guard.federated.hosting import host_clients
from fedjax_guard.federated.isolation import alone, in_turn
from fedjax_guard.federated.local import Trainer, batch_rows, local_sgd
from fedjax_guard.federated.ranking import Ranking, by_score
from fedjax_guard.federated.retuning import Tuner, swarm_tuner
from fedjax_guard.federated.rounds import Federation, Report, State, client_key, fedavg
from fedjax_guard.federated.routine import Protection
from fedjax_guard.federated.selection import Selector, everyone, poisson, uniform, unreliable
from fedjax_guard.federated.servers import fedadam, fedavgm, fedyogi
from fedjax_guard.federated.split import Split

__all__ = [
    "Clients",
    "Federation",
    "Protection",
    "Ranking",
    "Report",
    "Selector",
    "Split",
    "State",
    "Trainer",
    "Tuner",
    "alone",
    "batch_rows",
    "by_score",
    "client_key",
    "everyone",
    "fedadam",
    "fedavg",
    "fedavgm",
    "fedyogi",
    "host_clients",
    "in_turn",
    "local_sgd",
    "poisson",
    "scaffold",
    "stack_clients",
    "swarm_tuner",
    "uniform",
    "unreliable",
]

"""What a round costs when few of very many clients take part. Run as a module, it is a probe."""

import json
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import optax

import fedjax_guard
from experiments.benchmarks.probes import peak_bytes
from experiments.benchmarks.processes import gib, ours
from fedjax_guard import defenses, federated, models
from fedjax_guard.report.tables import Table
from fedjax_guard.workflow.progress import Progress

_CROWDS = ((1000, 10_000), (1000, 100_000), (100, 100_000))
_ROWS_A_CLIENT, _TRAINED_ON = 10, 8
_COLUMNS, _CLASSES = 115, 11


def crowds(data: str, scratch: Path, peers: bool, rounds: int = 20) -> Table:
    """Trains the default MLP behind the default guards, on synthetic rows whatever `data` is."""
    lines = []
    for way in ("engine", "train"):
        for senders, clients in _CROWDS:
            us = ours(scratch, way, senders, clients, rounds, module="crowds")
            lines.append(
                [
                    way,
                    f"{senders:,} of {clients:,}",
                    *(f"{us[name]:.2f}" for name in ("round_cpu", "round")),
                    f"{us['seconds']:.0f}",
                    gib(us),
                ]
            )
    header = ["through", "clients a round", "CPU s a round", "s a round", "s in all", "peak GiB"]
    caption = f"{_TRAINED_ON} training rows a client, and {rounds} rounds."
    return Table("crowds", "Many clients", header, lines, caption)


class _Stopwatch(Progress):
    """Notes the CPU and wall time at which each round ends."""

    def __init__(self) -> None:
        self._started, self._ends = time.perf_counter(), list[tuple[float, float]]()

    def work(self, what: str, done: int, total: int | None, status: str = "") -> None:
        if done:
            self._ends.append((time.process_time(), time.perf_counter()))

    def figures(self) -> dict[str, float]:
        """Leaves out the first round, which compiles, and the last, which overlaps no other."""
        cpu, wall = np.median(np.diff(self._ends[:-1], axis=0), axis=0)
        seconds = time.perf_counter() - self._started
        return {"round_cpu": cpu, "round": wall, "seconds": seconds, "peak": peak_bytes()}


def train(senders: int, clients: int, rounds: int) -> dict[str, float]:
    """Does all that `fedjax-guard train` does, from the data to the report."""
    fedjax_guard.use_all_cores()
    with tempfile.TemporaryDirectory() as out:
        config = fedjax_guard.Config(
            clients=clients,
            participation=senders / clients,
            synthetic_rows=_ROWS_A_CLIENT * clients,
            rounds=rounds,
            out=out,
        )
        fedjax_guard.run_study({"train": config}, progress=(watch := _Stopwatch()))
    return watch.figures()


def engine(senders: int, clients: int, rounds: int) -> dict[str, float]:
    """Steps a federation under the default rule, with no scoring."""
    fedjax_guard.use_all_cores()
    watch, random = _Stopwatch(), np.random.default_rng(0)
    features = random.standard_normal((_TRAINED_ON * clients, _COLUMNS), np.float32)
    labels = features[:, :_CLASSES].argmax(axis=1).astype(np.int32)
    rows = federated.host_clients(features, labels, np.full(clients, _TRAINED_ON))
    model = models.from_flax(models.MLP(num_classes=_CLASSES))
    federation = federated.fedavg(
        federated.local_sgd(model, optax.adam(5e-3), batch_size=_TRAINED_ON, epochs=3),
        aggregator=defenses.guarded(),
        selector=federated.uniform(senders / clients),
    )
    state = federation.init(model.init(jax.random.key(0), jax.numpy.asarray(features[:2])))
    for done in range(1, rounds + 1):
        state, _ = jax.block_until_ready(federation.step(state, rows, jax.random.key(1)))
        watch.work("", done, rounds)
    return watch.figures()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

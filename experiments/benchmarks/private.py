"""Times DP-SGD beside Opacus."""

import json
import sys
from pathlib import Path

import jax
import numpy as np
import optax

from experiments.benchmarks import inputs
from experiments.benchmarks.probes import timed
from experiments.benchmarks.processes import ours, peer
from fedjax_guard import Config, federated, models, privacy, use_all_cores
from fedjax_guard.report.tables import NOTHING, Table

_CLIENTS, _STEPS, _RATE = 10, 10, 0.1


def dp_sgd(data: str, scratch: Path, peers: bool) -> Table:
    """Times private steps on ten clients' rows, each with its own noise, at equal batch sizes."""
    inputs.training_rows(Config(data=data, defenses="none"), path := scratch / "rows.npz")
    rows = []
    for widths in ("64", "128,64,32"):
        us = ours(scratch, "steps", path, widths, module="private")
        theirs = [NOTHING] * 3
        if peers:
            hooks, ghost = peer("opacus", path, widths, us["batch"]).values()
            theirs = [f"{hooks:,.0f}", f"{ghost:,.0f}", f"{us['speed'] / max(hooks, ghost):.1f}×"]
        rows.append([widths, str(us["batch"]), f"{us['speed']:,.0f}", *theirs])
    header = ["widths", "batch", "rows/s", "Opacus rows/s", "with ghost clipping", "ours faster"]
    return Table("dp_sgd", "DP-SGD", header, rows, "Opacus: one model, and no averaging.")


def steps(path: str, widths: str) -> dict[str, float]:
    """Runs rounds of one pass, and gives the rows a second and the expected batch."""
    use_all_cores()
    with np.load(path) as data:
        features, labels = data["features"], data["labels"]
    clients = federated.stack_clients(*(np.array_split(a, _CLIENTS) for a in (features, labels)))
    hidden, batch = tuple(map(int, widths.split(","))), round(_RATE * len(labels) / _CLIENTS)
    model = models.from_flax(models.MLP(int(labels.max()) + 1, hidden, activation="tanh"))
    trainer = privacy.dp_sgd(
        model,
        optax.sgd(0.1),
        sample_rate=_RATE,
        steps=_STEPS,
        bound=1.0,
        noise_multiplier=1.0,
        expected_batch=batch,
        summed=privacy.dense_clipped_sum,
    )
    federation, key = federated.fedavg(trainer), jax.random.key(0)
    state = federation.init(model.init(key, features[:2]))
    seconds = timed(lambda: federation.step(state, clients, key))["seconds"]
    return {"speed": _STEPS * _RATE * len(labels) / seconds, "batch": batch}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

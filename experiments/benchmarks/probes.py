"""Our side of each benchmark. `python -m experiments.benchmarks.probes NAME JSON` prints JSON."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import fedjax_guard
from fedjax_guard import defenses, rpca


def timed(call: Callable[[], Any], patience: float = 10) -> dict[str, float]:
    """Gives the time of the first call, and the best of up to seven more in `patience` seconds."""
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 8 and sum(seconds[1:]) < patience):
        started = time.perf_counter()
        jax.block_until_ready(call())
        seconds.append(time.perf_counter() - started)
    return {"cold": seconds[0], "seconds": min(seconds[1:]), "peak": peak_bytes()}


def peak_bytes() -> int:
    """Gives the most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, `ru_maxrss` starts from the parent's
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def function(path: str, name: str, tolerance: float) -> dict[str, float]:
    """Times a solver as a script would call it: on a NumPy array, with JAX's settings untouched."""
    with np.load(path) as data:
        matrix = data["matrix"]
    if name == "repair_cells":
        return timed(lambda: defenses.repair_cells(matrix))
    if name == "project":
        subspace = rpca.fit_subspace(rpca.ialm(matrix[:5000]).low_rank)
        return timed(lambda: rpca.project(subspace, matrix))
    figures = timed(lambda: getattr(rpca, name)(matrix, tol=tolerance))
    low_rank, sparse, _ = getattr(rpca, name)(matrix, tol=tolerance)
    nuclear = np.linalg.norm(np.asarray(low_rank, float), "nuc")
    return figures | {
        "objective": nuclear + np.abs(sparse).sum(dtype=float) / max(matrix.shape) ** 0.5
    }


def full_solve(rows: int) -> dict[str, float]:
    """Solves a generated matrix once, cold. It is built on the device, so it is held only once."""

    @jax.jit
    def block(key: jax.Array) -> jax.Array:
        mix, (a, b, c) = jax.random.normal(jax.random.key(0), (20, 115)), jax.random.split(key, 3)
        clean = (jax.random.normal(a, (rows // 100, 20)) * 0.85 ** np.arange(20)) @ mix / 2
        return clean + 5 * jax.random.normal(b, clean.shape) * jax.random.bernoulli(
            c, 0.05, clean.shape
        )

    keys = jax.random.split(jax.random.key(1), 101)
    matrix = jax.lax.map(block, keys).reshape(-1, 115)[:rows].block_until_ready()
    started = time.perf_counter()
    info = rpca.ialm(matrix).info
    converged, seconds = bool(info.converged), time.perf_counter() - started
    return {
        "seconds": seconds,
        "peak": peak_bytes(),
        "bytes": matrix.nbytes,
        "iterations": int(info.iterations),
        "converged": converged,
    }


def extra_rounds(options: dict[str, Any], rounds: int) -> dict[str, float]:
    """Finds what `rounds` more rounds add to a run, scoring and all."""
    fedjax_guard.use_all_cores()

    def seconds(rounds: int) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as out:
            result = fedjax_guard.run(options | {"rounds": rounds, "out": out})
        return result.seconds["train"], result.data["train_rows"] * result.config["local_epochs"]

    cold, rows = seconds(1)
    extra = seconds(1 + rounds)[0] - seconds(1)[0]
    return {"rows_per_second": rows * rounds / extra, "cold": cold, "peak": peak_bytes()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

"""Times the robust aggregation rules beside ByzFL's and Flower's, and compares the results."""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmarks.probes import timed
from experiments.benchmarks.processes import gib, ours, peer
from fedjax_guard.defenses import Updates, combine, robust
from fedjax_guard.report.tables import NOTHING, Table

_CLIENTS = 100
_ATTACKERS = 24  # the most that Bulyan withstands
_PARAMS = (25_000, 1_000_000)
_ITERATIONS = 3
_CAPTION = (
    "Each side starts from its own array type, and the peer is the fastest of its forms. The"
    " difference is relative to the largest entry, from the peer's form that agrees best. Flower's"
    " Bulyan strategy selects in one step; its older function follows the paper, and runs at the"
    " smaller size only. So does ByzFL's NNM, which needs 28 GiB at the larger. Buckets are random."
    " Neither peer has FLTrust."
)


def aggregation(data: str, scratch: Path, peers: bool) -> Table:
    """Times each rule on generated updates, for a small model and a large one."""
    rows, path = [], scratch / "updates.npy"
    for params in _PARAMS:
        np.save(path, _updates(params))
        settings = {"f": _ATTACKERS, "iterations": _ITERATIONS, "radius": params**0.5}
        them = [
            way
            for name in ("byzfl", "flower")
            if peers
            for way in peer(name, path, scratch, json.dumps(settings))
        ]
        figures = ours(scratch, "rules", path, *settings.values(), module="aggregation")
        for rule, us in figures.items():
            versus = _versus(rule, us, [way for way in them if way["rule"] == rule])
            times = f"{us['cold']:.1f}", f"{1000 * us['seconds']:,.1f}", gib(us)
            rows.append([rule, f"{params:,}", *times, *versus])
    header = ["rule", "params", "cold s", "warm ms", "peak GiB so far"]
    header += ["peer", "its ms", "ours faster", "difference"]
    return Table("aggregation", f"Aggregating {_CLIENTS} updates", header, rows, _CAPTION)


def rules(path: str, f: int, iterations: int, radius: float) -> dict[str, dict[str, Any]]:
    """Times each rule through `combine`, with JAX's settings untouched, and saves its result."""
    vectors = jnp.asarray(np.load(path))
    ones, tolerated = jnp.ones(len(vectors)), f / len(vectors)
    updates = Updates(vectors, ones, ones > 0, jnp.arange(len(ones)), jax.random.key(0), vectors[0])
    median, trimmed_mean = robust.coordinate_median(), robust.trimmed_mean(tolerated)
    figures = {}
    for name, rule in {
        "median": median,
        "trimmed_mean": trimmed_mean,
        "krum": robust.krum(tolerated),
        "multi_krum": robust.multi_krum(tolerated),
        "bulyan": robust.bulyan(tolerated),
        "geometric_median": robust.geometric_median(iterations),
        "centered_clipping": robust.centered_clipping(radius, iterations),
        "fltrust": robust.fltrust(),
        "clipping + median": robust.chain(robust.clipping(radius), median),
        "bucketing + median": robust.chain(robust.bucketing(2), median),
        "arc + nnm + trimmed_mean": robust.chain(
            robust.arc(tolerated), robust.nnm(tolerated), trimmed_mean
        ),
    }.items():
        jax.clear_caches()
        call = functools.partial(jax.jit(combine, static_argnums=0), rule, updates)
        figures[name] = timed(call) | {"result": (saved := str(Path(path).with_stem(name)))}
        np.save(saved, call()[0])
    return figures


def _updates(params: int) -> np.ndarray:
    """Draws updates of unequal lengths, and shifts the attackers' to one side."""
    random = np.random.default_rng(0)
    updates = random.standard_normal((_CLIENTS, params), np.float32)
    updates *= random.uniform(0.5, 1.5, (_CLIENTS, 1)).astype(np.float32)
    updates[-_ATTACKERS:] += 2
    return updates


def _versus(rule: str, us: dict[str, Any], ways: list[dict[str, Any]]) -> list[str]:
    if not ways:
        return [NOTHING] * 4
    fastest, result = min(ways, key=lambda way: way["seconds"]), np.load(us["result"])
    gap = min(np.abs(np.load(way["result"]) - result).max() for way in ways)
    return [
        fastest["name"],
        f"{1000 * fastest['seconds']:,.1f}",
        f"{fastest['seconds'] / us['seconds']:.1f}×",
        NOTHING if "bucketing" in rule else f"{gap / np.abs(result).max():.0e}",
    ]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))

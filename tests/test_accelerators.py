"""Lowers the solvers and whole rounds for GPUs and TPUs. Nothing here runs on one."""

import functools
import re

import jax
import numpy as np
import pytest

from fedjax_guard import Config, defenses, elm, rpca, swarm
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running.feeding import feeder
from fedjax_guard.workflow.running.outset import set_out
from fedjax_guard.workflow.settling.planning import plan

KEY = jax.random.key(0)
ROWS, LABELS = jax.ShapeDtypeStruct((300, 8), np.float32), jax.ShapeDtypeStruct((300,), np.int32)
SOLVERS = {
    "momentum_ialm": (rpca.momentum_ialm, ROWS),
    "project": (lambda rows: rpca.project(rpca.fit_subspace(rows), rows), ROWS),
    "repair_cells": (defenses.repair_cells, ROWS),
    "repair_labels": (functools.partial(defenses.repair_labels, KEY, num_classes=3), ROWS, LABELS),
    "elm": (
        lambda rows, labels: elm.predict(
            elm.fit(KEY, rows, labels, num_classes=3, hidden=16), rows
        ),
        ROWS,
        LABELS,
    ),
    "swarm": (
        lambda upper: [
            swarm.minimize(make(6), lambda x: (x**2).sum(), KEY, -upper, upper, steps=3)
            for make in (swarm.pso_gwo, swarm.salp, swarm.aoa)
        ],
        jax.ShapeDtypeStruct((4,), np.float32),
    ),
}
ROUNDS = {
    "guarded": {"attack": "alie", "participation": 0.8},
    "compressed": {"compress": "topk_quantize", "select_clients": "score", "aggregator": "mean"},
    "private by record": {"privacy": "record", "noise_multiplier": 1, "aggregator": "mean"},
    "private by client": {"privacy": "client", "noise_multiplier": 1, "noise_at": "server"},
}


def lowered(function, *arguments):
    """Gives the code for both platforms, which must need neither float64 nor the host."""
    leaves = jax.jit(lambda *arguments: jax.tree.leaves(function(*arguments)))
    exported = jax.export.export(leaves, platforms=("cuda", "tpu"))(*arguments)
    code = exported.mlir_module()
    assert exported.platforms == ("cuda", "tpu")
    assert not re.search(r"[<x]f64>|callback|infeed|outfeed|stablehlo\.(send|recv)|@lapack", code)
    return code


def loose_products(code):
    """Counts the products of floats that an accelerator may round to TF32 or bfloat16."""
    products = re.findall(r"stablehlo\.dot_general.*f32>.*", code)
    return sum("[HIGHEST, HIGHEST]" not in product for product in products)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_lowers_with_every_product_at_full_precision(name):
    assert loose_products(lowered(*SOLVERS[name])) == 0


def test_a_plain_product_would_be_noticed():
    assert loose_products(lowered(lambda rows: rows.T @ rows, ROWS)) > 0


@pytest.mark.parametrize("name", ROUNDS)
def test_a_round_lowers_as_one_program(name, flows):
    config = Config(clients=5, hidden=8, chunk=2, repair="none", **ROUNDS[name])
    ((_, config, (table, source, _)),) = plan({name: config}, flows, Progress())
    prepared = prepare(config, table)
    clients, roles, step_size = feeder(config, prepared)(0)
    engine, state, key, *_ = set_out(config, prepared, source["classes"], clients)
    code = lowered(type(engine).step, engine, state, clients, key, step_size, roles)
    assert "stablehlo.while" in code

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn
from jax.tree_util import Partial

from fedjax_guard import attacks, elm, models
from fedjax_guard.cli.command import execute
from fedjax_guard.defenses import peers, repairs, robust
from fedjax_guard.models.adapter import with_offsets
from fedjax_guard.workflow import programs
from fedjax_guard.workflow.config import SECTIONS
from fedjax_guard.workflow.programs.signatures import UnknownCodeError, signature

ROWS, REAL = np.linspace(-9, 9, 12, dtype=np.float32).reshape(6, 2), np.ones(6, bool)


@pytest.fixture
def kept(tmp_path):
    with programs.kept_in(tmp_path / "traced"):
        yield lambda: sorted((tmp_path / "traced").glob("*/*"))


def test_a_trace_is_read_back_with_its_containers(kept, monkeypatch):
    first = programs.jit(peers.tails)(ROWS, REAL)
    monkeypatch.setattr(jax.export, "export", None)
    second = programs.jit(peers.tails)(ROWS, REAL)
    assert type(second) is peers.Tails and len(kept()) == 1
    for found in (first, second):
        jax.tree.map(np.testing.assert_array_equal, found, peers.tails(ROWS, REAL))


def test_shapes_types_static_arguments_and_settings_each_get_their_own(kept):
    def total(rows, axis):
        return programs.jit(jnp.sum, static_argnums=1)(rows, axis)

    for rows, axis in [(ROWS, 0), (ROWS, 1), (ROWS[:3], 1), (ROWS.astype(np.int32), 1)]:
        np.testing.assert_allclose(total(rows, axis), rows.sum(axis), atol=1e-5)
    with jax.default_matmul_precision("highest"):
        total(ROWS, 0)
    assert len(kept()) == 5


def test_a_damaged_file_is_written_again(kept):
    programs.jit(peers.tails)(ROWS, REAL)
    (path,) = kept()
    whole = path.read_bytes()
    renamed = whole.replace(b"outline", b"outlive")
    for damaged in (whole[: len(whole) // 2], whole[:200] + bytes(50) + whole[250:], renamed):
        path.write_bytes(damaged)
        assert programs.jit(peers.tails)(ROWS, REAL).rows == 6
        assert path.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_costs_only_the_tracing(kept, tmp_path):
    (tmp_path / "traced").touch()
    assert programs.jit(peers.tails)(ROWS, REAL).rows == 6 and not kept()


def test_a_users_code_is_never_kept(kept):
    assert programs.jit(lambda rows: rows.max())(ROWS) == 9 and not kept()


@pytest.mark.parametrize(("rule", "count"), [("median", 1), ("median,own:rule", 0)])
def test_a_command_with_a_users_part_keeps_no_trace(rule, count, tmp_path, monkeypatch):
    def act(*_):
        assert programs.jit(peers.tails)(ROWS, REAL).rows == 6

    monkeypatch.setenv("FEDJAX_GUARD_CACHE", str(tmp_path))
    assert execute("", "", SECTIONS, act, [f"--aggregator={rule}"]) == 0
    assert len([*tmp_path.rglob("*.zip")]) == count


def test_no_trace_is_kept_of_a_source_that_changes_during_a_command(tmp_path, monkeypatch):
    monkeypatch.setattr(programs.shelf, "_PACKAGE", tmp_path)
    (tmp_path / ".#code.py").symlink_to("an editor's lock")
    for version, expected in [("1", 0), ("1", 1), ("2", 1), ("2", 2)]:
        with programs.kept_in(tmp_path / "traced"):
            (tmp_path / "code.py").write_text(version)
            programs.jit(peers.tails)(ROWS, REAL)
        assert len([*tmp_path.rglob("*.zip")]) == expected


def test_a_dataclass_keeps_its_static_fields(kept):
    arguments = jax.random.key(0), ROWS, 8
    layer = programs.jit(elm.random_layer, static_argnums=2)(*arguments)
    jax.tree.map(np.testing.assert_allclose, layer, elm.random_layer(*arguments))
    assert layer.activation == "tanh" and len(kept()) == 1


def test_a_result_that_cannot_be_written_down_is_still_given(kept):
    found = programs.jit(jax.lax.stop_gradient)({7: ROWS})
    assert (found[7] == ROWS).all() and not kept()


def test_nothing_is_kept_outside_a_command(tmp_path, monkeypatch):
    monkeypatch.setattr(jax.export, "export", None)
    assert programs.jit(peers.tails)(ROWS, REAL).rows == 6


def test_signatures_see_into_closures_modules_and_pytrees():
    def things():
        return [
            repairs.auto(3, 0),
            repairs.auto(3, 1),
            repairs.labels(3, 0),
            repairs.ialm(),
            repairs.momentum_ialm(0.5),
            repairs.momentum_ialm(0.25),
            robust.trimmed_mean(0.1),
            robust.trimmed_mean(0.2),
            optax.adam(1.0),
            optax.adam(1.0, b1=0.8),
            models.from_flax(models.MLP(3)),
            models.from_flax(models.MLP(3, dropout=0.25)),
            with_offsets(models.from_flax(models.MLP(3)), np.zeros(3)),
            with_offsets(models.from_flax(models.MLP(3)), np.ones(3)),
            jax.tree.structure(Partial(attacks.sign_flip)),
            jax.tree.structure(Partial(attacks.alie)),
            functools.partial(jnp.sum, axis=0),
            functools.partial(jnp.sum, axis=False),
        ]

    first, second = ([signature(each) for each in things()] for _ in range(2))
    assert first == second and len(set(first)) == len(first)


def test_a_users_code_is_found_however_deep():
    class Own(nn.Module):
        def __call__(self, rows):
            return rows

    disguised = functools.wraps(peers.tails)(lambda *arguments: None)
    modules = [models.from_flax(kind()) for kind in (Own, nn.remat(Own), nn.jit(Own))]
    nameless = eval("lambda step: 0.1", {})
    for thing in (*modules, optax.adam(lambda step: 0.1), nameless, disguised, object()):
        with pytest.raises(UnknownCodeError):
            signature(thing)


def test_a_repeated_command_traces_no_round_and_gives_the_same(python, flows_csv, small, tmp_path):
    flags = [f"--data={flows_csv}", *(f"--{name}={value}" for name, value in small.items())]
    start = "import sys, jax; from fedjax_guard.cli.main import main; {} main(sys.argv[1:])"
    for out, patch in (("a", ""), ("b", "jax.export.export = None;")):
        done = python("-c", start.format(patch), "train", *flags, f"--out={out}")
        assert done.returncode == 0, done.stderr
    a, b = (json.loads((tmp_path / out / "results.json").read_text())["runs"][0] for out in "ab")
    assert a["metrics"] == b["metrics"] and a["clients"] == b["clients"]

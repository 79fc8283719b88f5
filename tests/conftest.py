import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import threadpoolctl

import fedjax_guard
from fedjax_guard.cli.main import main
from fedjax_guard.workflow.compiled import make_room

# Compiling is most of the suite's time, so XLA trades some of the code's speed for it.
HASTY = "--xla_backend_optimization_level=1"
if jax.__version_info__ < (0, 11):
    HASTY += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", HASTY)
jax.config.update("jax_num_cpu_devices", 2)
threadpoolctl.threadpool_limits(1, "blas")  # idle BLAS threads spin, and starve the other worker

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Gives all workers one cache in place of the user's, and starts the devices."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDJAX_GUARD_CACHE", str(shared / "cache"))
        fedjax_guard.use_all_cores()
        jax.devices()
        yield


@pytest.fixture(scope="module", autouse=True)
def room_for_compiled_code():
    make_room()


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def python():
    """Runs a fresh interpreter on this checkout."""

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def flows():
    """A small table that is easy to learn: 150 rows of each of three classes."""
    random = np.random.default_rng(0)
    classes = np.arange(450) % 3
    numbers = 4 * np.eye(3, 4)[classes] + random.normal(size=(450, 4))
    return {
        **{f"f{i}": column.round(3) for i, column in enumerate(numbers.T)},
        "label": np.array(["benign", "flood", "scan"], object)[classes],
    }


@pytest.fixture
def flows_csv(flows, tmp_path):
    path = tmp_path / "flows.csv"
    rows = [flows, *zip(*flows.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture
def small():
    """Options for `flows`. Tests that keep to these shapes share their compiled code."""
    return {"clients": 2, "rounds": 3, "hidden": "8", "learning_rate": 0.05, "defenses": "none"}


@pytest.fixture
def train(small, flows_csv, capsys):
    """Runs `fedjax-guard train` on `flows`, and gives its status, output and errors."""

    def train(*flags):
        options = [f"--{name}={value}" for name, value in small.items()]
        return main(["train", f"--data={flows_csv}", *options, *flags]), *capsys.readouterr()

    return train

import json
from pathlib import Path

import pytest

import experiments
import fedjax_guard
from experiments import command
from experiments.nbaiot.__main__ import main
from fedjax_guard.data import synthetic

QUICK = f"--flagfile={Path(experiments.__file__).parent / 'flags' / 'nbaiot_quick.flags'}"


def test_the_quick_study_runs_on_synthetic_traffic(python):
    smaller = ["--synthetic_rows=2500", "--clients=4", "--rounds=4", "--hidden=32", "--levels=0.5"]
    done = python("-m", "experiments.nbaiot", QUICK, *smaller, "--out=quick")
    assert done.returncode == 0, done.stderr
    runs = {run["name"]: run for run in json.loads(Path("quick/results.json").read_text())["runs"]}
    assert list(runs) == ["clean", "attacked@0.5", "ialm@0.5", "momentum_ialm@0.5", "default@0.5"]
    assert "synthetic" in done.stdout
    assert all(name in done.stdout for name in runs)
    assert runs["default@0.5"]["metrics"]["accuracy"] > 0.9
    for name, poisoned in [("clean", 0), ("default@0.5", 2)]:
        clients = runs[name]["clients"]
        assert sum(client["poisoned"] for client in clients) == poisoned
        assert all(c["suspected"] == c["poisoned"] == (c["changed_cells"] > 0) for c in clients)


def test_the_strict_study_leaves_out_each_device_and_each_attack(monkeypatch):
    designs = []
    monkeypatch.setattr(command, "_conduct", lambda _, design, __: designs.append(design))
    assert main([QUICK.replace("_quick.", "_strict."), "--synthetic_rows=200"]) == 0
    configs = designs[0][0].values()
    assert len({each.test_groups for each in configs if each.test_groups}) == 9
    assert {each.holdout for each in configs} == {None, *synthetic.CLASSES[1:]}


def test_bad_input_exits_2_without_a_traceback(python):
    done = python("-m", "experiments.nbaiot", QUICK, "--levels=2")
    assert done.returncode == 2
    assert done.stderr.startswith("error: --levels=2")
    assert done.stderr.count("\n") == 1


@pytest.mark.realdata
class TestOnTheSample:
    """N-BaIoT: Meidan et al., 2018, CC BY 4.0."""

    @pytest.fixture
    def sample(self, real_data):
        return real_data / "nbaiot" / "nbaiot_sample.parquet"

    @pytest.mark.parametrize(("attackers", "least"), [(0, 0.996), (0.5, 0.99), (1, 0.99)])
    def test_accuracy_holds_and_exactly_the_poisoned_are_suspected(self, sample, attackers, least):
        run = fedjax_guard.run({"attack": "sparse_noise", "attackers": attackers}, sample)
        assert run.metrics["accuracy"] >= least
        assert sum(client["poisoned"] for client in run.clients) == 10 * attackers
        assert all(client["suspected"] == client["poisoned"] for client in run.clients)

    def test_no_device_is_suspected_for_being_different(self, sample):
        run = fedjax_guard.run({"client_column": "device", "rounds": 1}, sample)
        assert [client["verdict"] for client in run.clients] == ["clean"] * 9

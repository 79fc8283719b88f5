import importlib
from pathlib import Path

import numpy as np
import pytest

import experiments
from fedjax_guard import api
from fedjax_guard.workflow.settling.planning import plan

FLAGFILES = sorted((Path(experiments.__file__).parent / "flags").glob("*.flags"))
# What must shrink with the table, and what is slow to plan.
SMALLER = {
    "algorithms": ["--client_column=device"],
    "fmodl_full": ["--crowd=20", "--epsilons=8"],
    "malicious_shares": ["--attackers=0.45"],
    "nbaiot_strict": ["--client_column=device"],
}


class Planned(Exception):
    pass


@pytest.fixture
def flows(flows):
    return {"device": np.arange(450) % 2, **flows}


@pytest.mark.parametrize("path", FLAGFILES, ids=lambda path: path.stem)
def test_every_run_of_a_shipped_flagfile_is_ready_to_start(path, flows_csv, monkeypatch):
    def only_plan(configs, data, progress):
        assert [each.name for each in plan(configs, data, progress)] == list(configs)
        raise Planned

    monkeypatch.setattr(api, "conduct", only_plan)
    flags = [f"--flagfile={path}", f"--data={flows_csv}", "--seeds=1", *SMALLER.get(path.stem, [])]
    if "fedjax-guard sweep" in path.read_text():
        module, flags = "fedjax_guard.cli.main", ["sweep", *flags]
    else:
        module = f"experiments.{path.stem.rpartition('_')[0]}.__main__"
    with pytest.raises(Planned):
        importlib.import_module(module).main(flags)

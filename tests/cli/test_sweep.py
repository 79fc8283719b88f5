import json
from pathlib import Path

import pytest

import fedjax_guard
from fedjax_guard.cli import flags
from fedjax_guard.cli.main import main
from fedjax_guard.workflow.config import SECTIONS, Config
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.sweeping.grid import cross

GRID = {"attack": "none,sparse_noise", "attackers": "0.5,1"}


@pytest.fixture
def sweep(small, flows_csv, capsys):
    def sweep(*given):
        options = [f"--{name}={value}" for name, value in small.items()]
        return main(["sweep", f"--data={flows_csv}", *options, *given]), *capsys.readouterr()

    return sweep


class StopsAtTheThirdRun(Progress):
    def work(self, what, done, total, status=""):
        if what.startswith("[3/"):
            raise KeyboardInterrupt


def test_the_command_finishes_a_stopped_sweep_and_trains_each_run_once(sweep, small, flows_csv):
    with pytest.raises(KeyboardInterrupt):
        fedjax_guard.sweep(
            small | {"out": "out"}, GRID, seeds=2, data=flows_csv, progress=StopsAtTheThirdRun()
        )
    lists = [f"--{flag}={values}" for flag, values in GRID.items()]
    status, shown, progress = sweep(*lists, "--seed=0,1", "--out=out", "--baseline=none")
    runs = json.loads(Path("out/results.json").read_text())["runs"]
    cells = ["attack=none", *(f"attack=sparse_noise attackers={share}" for share in (0.5, 1))]
    assert status == 0
    assert [run["name"] for run in runs] == [f"{cell}#{seed}" for seed in (0, 1) for cell in cells]
    assert [line.split()[0] for line in progress.splitlines()] == [f"[{n}/6]" for n in (3, 4, 5, 6)]
    assert all(words in shown for words in ("from attack=none", "worst case", "4 cells × 2 seeds"))


def test_a_cell_gives_what_train_gives(small, flows):
    swept = fedjax_guard.sweep(small, {"learning_rate": [0.05, 0.01]}, data=flows)
    alone = fedjax_guard.run(small | {"learning_rate": 0.01}, flows)
    first, second = swept.cells
    assert second.values == {"learning_rate": 0.01}
    assert first.runs[0].rounds != second.runs[0].rounds == alone.rounds
    assert (swept.folder / "figures" / "accuracy_by_learning_rate.pdf").exists()


def test_a_flagfile_for_train_makes_the_same_single_run():
    Path("a.flags").write_text("--drop=Bytes/s,f3\n--hidden=8,4\n--noscaler_guard\n--header\n")
    given = flags.parse(["--flagfile=a.flags"], SECTIONS)
    assert list(cross(Config(), given).configs.values()) == [Config(**given)]


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--scaler_guard=false,true", "In the run scaler_guard=true"),
        ("--header=true,maybe", "--header=maybe"),
        ("--aggregator=mean,krum", "In the run aggregator=krum"),
        ("--clients=2,9999", "In the run clients=9999"),
        ("--attack=", "--attack="),
        ("--seeds=0", "--seeds=0"),
        ("--baseline=mean", "--baseline=mean"),
    ],
)
def test_bad_input_exits_2_with_one_message_before_training(sweep, flag, named):
    status, _, errors = sweep(flag)
    (message,) = errors.splitlines()
    assert status == 2
    assert named in message
    assert not Path("runs").exists()


def test_train_takes_no_list_of_switches(train):
    status, _, errors = train("--header=true,false")
    assert (status, errors) == (2, "error: --header=true,false: must be true or false.\n")


def test_a_given_table_cannot_also_be_swept(flows):
    with pytest.raises(fedjax_guard.InputError, match="data is swept"):
        fedjax_guard.sweep(None, {"data": ["a.csv", "b.csv"]}, data=flows)


def test_help_needs_no_jax(python):
    code = "from fedjax_guard.cli.main import main; main(['sweep', '--help']); import sys;"
    shown = python("-c", f"{code} sys.exit('jax' in sys.modules)")
    assert shown.returncode == 0
    assert "--baseline" in shown.stdout

import json

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import Config
from fedjax_guard.cli.main import main
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running.metering import totals
from fedjax_guard.workflow.study import fit
from fedjax_guard.workflow.tuning import together
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.problem import pose
from fedjax_guard.workflow.tuning.scoreboard import Scoreboard

HELD = {"batch_size": 64, "participation": 1, "keep": 0.5, "bits": 8}


@pytest.fixture
def tune(small, flows_csv, capsys):
    def tune(*flags):
        options = small | HELD | {"compress": "none,topk", "population": 4, "steps": 2}
        options |= {"data": flows_csv, "learning_rate": "0.001..0.1", "out": "found"}
        status = main(["tune", *(f"--{n}={v}" for n, v in options.items()), *flags])
        return status, *capsys.readouterr()

    return tune


def test_a_stopped_search_resumes_and_its_flagfile_repeats_the_winner(tune, tmp_path, monkeypatch):
    trained, train = [], together.Arena.train

    def stop_in_the_second_step(arena, configs):
        trained.append(len(configs))
        if len(trained) == 3:
            raise KeyboardInterrupt
        return train(arena, configs)

    monkeypatch.setattr(together.Arena, "train", stop_in_the_second_step)
    assert tune()[0] == 130
    status, _, errors = tune("--bytes_weight=1")
    assert status == 2 and "holds another search" in errors
    status, printed, _ = tune()
    assert status == 0 and len(trained) == 4 and trained[2] == trained[3]
    assert "Pareto front" in printed and "--flagfile=found/winner.flags" in printed
    assert "Pareto front" in (tmp_path / "found/report.html").read_text()

    search = json.loads((tmp_path / "found/search.json").read_text())
    trials, raw = search["trials"], search["trials"][0]["uncompressed_bytes"]
    for trial in trials:
        expected = 0.9 * (1 - trial["accuracy"]) + 0.05 * trial["uplink_bytes"] / raw
        assert trial["objective"] == pytest.approx(expected)
    winner = trials[search["winner"]]
    assert winner["objective"] == min(trial["objective"] for trial in trials)

    assert main(["train", "--flagfile=found/winner.flags", "--out=again"]) == 0
    (tuned,), (again,) = (
        json.loads((tmp_path / folder / "results.json").read_text())["runs"]
        for folder in ("found", "again")
    )
    assert tuned["config"]["learning_rate"] == winner["flags"]["learning_rate"]
    assert tuned["config"] | {"out": "again"} == again["config"]
    assert tuned["metrics"] == again["metrics"] and tuned["data"]["train_rows"] == 360


def test_candidates_that_train_together_score_as_train_does(flows, small):
    config = Config(**small | HELD | {"compress": "topk", "stop_below": 0.1})
    ranges = {"learning_rate": [0.001, 0.02, 0.1], "local_epochs": [1, 3], "rounds": [2, 3]}
    problem = pose(config, ranges, TuneOptions(), flows, Progress())
    board = Scoreboard(problem.ground, problem.space, TuneOptions())
    chosen = [(0.001, 1, 3), (0.02, 3, 2), (0.1, 1, 3), (0.02, 3, 2)]
    objectives = board.score([dict(zip(ranges, each, strict=True)) for each in chosen], 1)
    assert len(board.trials) == 3 and objectives[1] == objectives[3]
    lengths = []
    for trial in board.trials:
        alone = problem.ground.settle(trial.flags)
        rounds = fit(alone, problem.ground.prepare(alone), ["benign", "flood", "scan"]).rounds
        assert trial.accuracy == rounds[-1]["global_accuracy"]
        assert trial.uplink_bytes == totals(rounds)["uplink_bytes"]
        lengths.append(len(rounds))
    assert lengths == [1, 2, 3]


def test_test_rows_have_no_say(flows, small, monkeypatch):
    monkeypatch.setattr("fedjax_guard.report.page.write_report", lambda *_: None)
    config = small | HELD | {"compress": "topk"}
    ranges, options = {"learning_rate": "0.001..0.1"}, {"population": 4, "steps": 1}
    first = fedjax_guard.tune(config, ranges, data=flows, **options)
    rows = np.load(first.folder / first.result.scores_file)["rows"]
    for name in ("f0", "f1"):
        flows[name][rows] *= -50
    second = fedjax_guard.tune(config, ranges, data=flows, **options)
    assert second.search.trials == first.search.trials
    assert second.result.metrics["accuracy"] < first.result.metrics["accuracy"] - 0.2
    assert "--data=YOUR_TABLE.csv" in first.flagfile.read_text()


def test_a_budget_refuses_a_search_of_private_rows(tune, tmp_path):
    status, printed, errors = tune("--epsilon=1..8")
    assert status == 2 and "--public_data" in errors and not printed
    assert not (tmp_path / "found").exists()


def test_under_a_budget_only_the_winner_sees_the_private_rows(flows, flows_csv, small, monkeypatch):
    monkeypatch.setattr("fedjax_guard.report.page.write_report", lambda *_: None)
    config = small | {"compress": "none", "participation": 1, "learning_rate": 0.5}
    config |= {"privacy": "client", "batch_size": 64, "public_data": flows_csv}
    config |= {"noise_seed": "hunter2"}
    first, second = (
        fedjax_guard.tune(config, data=flows | {"f0": factor * flows["f0"]}, population=3, steps=1)
        for factor in (2, -9)
    )
    assert first.search.space == {"epsilon": (0.75, 1.5, 3)}
    assert first.search.trials == second.search.trials and first.folder != second.folder
    raw = first.search.trials[0].uncompressed_bytes
    for _, _, accuracy, epsilon, sent, _, objective in first.search.trials:
        assert objective == pytest.approx(0.9 * (1 - accuracy) + 0.05 * (epsilon / 3 + sent / raw))
    assert 0.95 < first.result.privacy["epsilon"] / first.search.winner.epsilon <= 1
    files = [path for path in first.folder.rglob("*") if path.is_file()]
    assert first.flagfile in files and not any(b"hunter2" in path.read_bytes() for path in files)


def test_a_folder_of_other_files_is_refused_before_the_search(tune, tmp_path):
    (tmp_path / "found").mkdir()
    (tmp_path / "found/notes.txt").write_text("mine")
    status, printed, errors = tune()
    assert status == 2 and "holds other files" in errors and "Searching" not in printed
    assert [path.name for path in (tmp_path / "found").iterdir()] == ["notes.txt"]

import json
from pathlib import Path

import pytest

from fedjax_guard import InputError
from fedjax_guard.workflow.detector.finding import detector_path


@pytest.fixture(autouse=True)
def study():
    runs = [
        {"name": "mean", "detector_file": "detectors/0.npz"},
        {"name": "0", "detector_file": "detectors/1.npz"},
        {"name": "lost", "detector_file": "detectors/2.npz"},
        {"name": "alone", "detector_file": None, "config": {"algorithm": "local"}},
        {"name": "trees", "config": {"algorithm": "pooled", "model": "mine:Trees"}},
    ]
    Path("study/detectors").mkdir(parents=True)
    Path("study/results.json").write_text(json.dumps({"runs": runs}))
    for number in range(2):
        Path(f"study/detectors/{number}.npz").touch()


def test_a_run_is_picked_by_its_name_or_else_its_place():
    assert [detector_path("study", run).stem for run in ("mean", "0", 1)] == ["0", "1", "1"]


@pytest.mark.parametrize(
    ("model", "run", "said"),
    [
        ("study", None, "holds 5 runs. Pick one with --run.*'mean', '0'"),
        ("study", "maen", "Did you mean 'mean'"),
        ("study", 5, "no such run"),
        ("study", "lost", "detectors/2.npz is missing"),
        ("study", "alone", "one model a client"),
        ("study", "trees", "only a pickle"),
        ("study/detectors/0.npz", "mean", "is a file"),
        ("study/detectors", None, "no readable results.json"),
        ("mlp", None, "no such folder"),
    ],
)
def test_it_says_why_there_is_no_detector(model, run, said):
    with pytest.raises(InputError, match=said):
        detector_path(model, run)

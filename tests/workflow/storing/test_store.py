import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from fedjax_guard import InputError
from fedjax_guard.workflow.storing.fingerprints import Identity
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.storing.store import open_store

FOLDER = Path("out")


def add(store, numbers):
    blank = dict.fromkeys(field.name for field in dataclasses.fields(Result))
    for number in numbers:
        store.add(Result(**blank | {"name": str(number), "scores_file": f"{number}.npz"}), {})


def listed(folder):
    return [int(run["name"]) for run in json.loads((folder / "results.json").read_text())["runs"]]


def test_results_json_stays_near_complete_at_a_cost_in_proportion_to_the_runs():
    sizes = set()
    with open_store(FOLDER, Identity("study")) as store:
        for number in range(200):
            add(store, [number])
            sizes.add(held := len(listed(FOLDER)))
            assert held > 7 / 8 * (number + 1)
    assert sum(sizes) < 9 * 200
    assert listed(FOLDER) == list(range(200))
    assert not (FOLDER / ".pending").exists()


def test_an_interruption_leaves_every_finished_run_in_results_json():
    with pytest.raises(KeyboardInterrupt), open_store(FOLDER, Identity("study")) as store:
        add(store, range(42))
        assert len(listed(FOLDER)) < 42
        raise KeyboardInterrupt
    assert listed(FOLDER) == list(range(42))


def test_a_study_without_a_lineage_extends_no_other():
    with open_store(FOLDER, Identity("a search")) as store:
        add(store, [0])
    before = (FOLDER / "results.json").read_bytes()
    with pytest.raises(InputError, match="holds another run"), open_store(FOLDER, Identity("next")):
        pass
    assert (FOLDER / "results.json").read_bytes() == before


@pytest.fixture
def killed():
    """The folder as a kill would leave it, halfway through writing a run."""
    with open_store(FOLDER, Identity("study")) as store:
        add(store, range(42))
        folder = shutil.copytree(FOLDER, Path("killed"))
    (folder / ".pending" / ".1.partial.run-000000043.json").write_text('{"format')
    return folder


def test_a_kill_loses_no_finished_run(killed):
    assert len(listed(killed)) < 42
    with open_store(killed, Identity("study")) as store:
        assert list(map(int, store.runs)) == listed(killed) == list(range(42))


def test_an_emptied_folder_takes_nothing_from_its_former_study(killed):
    for path in killed.glob("[!.]*"):
        path.unlink()
    with open_store(killed, Identity("another")) as store:
        add(store, [0])
    with open_store(killed, Identity("another")) as store:
        assert list(store.runs) == ["0"]

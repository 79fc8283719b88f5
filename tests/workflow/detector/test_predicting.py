import csv
import dataclasses
import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fedjax_guard
from fedjax_guard import InputError
from fedjax_guard.cli.main import main
from fedjax_guard.data import sources
from fedjax_guard.workflow.detector import storage
from fedjax_guard.workflow.preparing import screening
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.study import conduct

CLASSES = np.array(["benign", "=flood()", "-1"], object)
NUMBERS = [f"f{i}" for i in range(8)]


def traffic(rows, seed):
    """Eight numbers that follow from three, so that a cell can be told from its row."""
    random, classes = np.random.default_rng(seed), np.arange(rows) % 3
    hidden = 2.5 * np.eye(3)[classes] + random.normal(size=(rows, 3))
    numbers = hidden[:, np.arange(8) % 3] + 0.05 * random.normal(size=(rows, 8))
    table = pd.DataFrame(numbers.astype(np.float32), columns=NUMBERS)
    return table.assign(proto=random.choice(["tcp", "udp"], rows), kind=CLASSES[classes])


def train(options, data=None):
    """Trains without drawing a report."""
    with conduct({"train": fedjax_guard.Config(**options)}, data, Progress()) as study:
        return study.runs[0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run with the second look, on a table with missing cells."""
    table, out = traffic(900, 0), tmp_path_factory.mktemp("run")
    table.loc[::97, "f3"] = np.nan
    options = {"clients": 2, "rounds": 3, "hidden": 8, "learning_rate": 0.05, "label": "-1"}
    guards = {"repair": "none", "aggregator": "mean", "backdoor_guard": "cells"}
    with pytest.MonkeyPatch.context() as patch:  # the screen is slow to compile, and not needed
        patch.setattr(screening.cells, "fewest_rows", lambda columns: np.inf)
        return out, table, train(options | guards | {"out": out}, table)


@pytest.fixture
def predict(trained, capsys):
    def predict(data, out="out.csv", *flags):
        words = ["predict", f"--model={trained[0]}", f"--data={data}", f"--out={out}", *flags]
        return main(words), *capsys.readouterr()

    return predict


def scored_in_training(folder):
    with np.load(Path(folder) / "scores/0.npz") as scores:
        return scores["rows"], scores["probabilities"]


def test_it_gives_what_training_scored_whatever_the_order_or_spelling_of_columns(trained):
    folder, table, result = trained
    rows, probabilities = scored_in_training(folder)
    shuffled = table.iloc[rows, ::-1].rename(columns=lambda name: f" {name.upper()}")
    found = fedjax_guard.predict(folder, shuffled.assign(extra="x"))
    np.testing.assert_allclose(found.probabilities, probabilities, atol=1e-5)
    np.testing.assert_allclose(found.confidence, probabilities.max(axis=1), atol=1e-5)
    assert found.metrics.items() <= result.metrics.items()


def test_the_second_look_undoes_a_trigger_and_the_row_is_marked(trained):
    detector, new = fedjax_guard.load_detector(trained[0]), traffic(600, 1)
    clean = fedjax_guard.predict(detector, new)
    assert clean.tampered_rows <= 3
    calm = (clean.prediction == "benign") & (new.f0 > 2).to_numpy()
    struck = new[calm].assign(f0=-50.0)
    guarded = fedjax_guard.predict(detector, struck)
    bare = fedjax_guard.predict(dataclasses.replace(detector, backdoor_guard="none"), struck)
    assert guarded.tampered.mean() > 0.95
    again = bare.prediction == "benign"
    errors = [abs(each.confidence - clean.confidence[calm])[again] for each in (guarded, bare)]
    assert errors[0].mean() < errors[1].mean() / 3
    np.testing.assert_array_equal(guarded.probabilities[~again], bare.probabilities[~again])
    gaps = fedjax_guard.predict(detector, new.assign(f0=np.nan))
    assert gaps.tampered_rows <= 3
    assert "f0 (600)" in gaps.notes[0]


def test_a_file_is_streamed_a_row_out_for_each_row_in(trained, predict, monkeypatch):
    new = traffic(700, 2)
    new.loc[5, NUMBERS], new.loc[6, "proto"], new.loc[7, "f1"] = np.nan, "sctp", np.inf
    expected = fedjax_guard.predict(trained[0], new)
    new.drop(columns="kind").to_parquet("new.parquet")
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    monkeypatch.setattr(sources, "_BATCH_CELLS", 900)

    status, said, _ = predict("new.parquet", "out.parquet")
    assert status == 0
    assert "proto (1)" in said
    assert "right class" not in said
    written = pd.read_parquet("out.parquet")
    assert list(written.prediction) == list(expected.prediction)
    assert list(written.tampered) == list(expected.tampered)

    assert "right class" in predict("new.csv", "out.csv.gz")[1]
    with gzip.open("out.csv.gz", "rt") as file:
        header, *rows = csv.reader(file)
    assert header == ["prediction", "confidence", "tampered"]
    inert = [name.replace("=", "'=") for name in expected.prediction]
    assert [row[0] for row in rows] == inert
    assert set(inert) == {"benign", "'=flood()", "-1"}
    np.testing.assert_allclose([float(row[1]) for row in rows], expected.confidence, atol=1e-5)


def test_labels_that_training_never_saw_are_errors_and_attacks(trained):
    new = traffic(600, 3).rename(columns={"kind": "truth"})
    new.loc[:49, "truth"], new.loc[50:59, "truth"] = "worm", None
    found = fedjax_guard.predict(trained[0], new.replace({"benign": " BENIGN"}), label="Truth")
    truth, called = new.truth.dropna(), found.prediction[new.truth.notna()]
    assert found.metrics["accuracy"] == pytest.approx(metrics.accuracy_score(truth, called))
    assert found.metrics["macro_f1"] == pytest.approx(
        metrics.f1_score(truth, called, average="macro")
    )
    assert found.metrics["detection_rate"] == pytest.approx(
        np.mean(called[truth != "benign"] != "benign")
    )
    assert "worm (50)" in found.notes[0]
    assert found.notes[1].endswith(": 10.")


def test_dicts_and_matrices_are_read_too(trained):
    detector, new = fedjax_guard.load_detector(trained[0]), traffic(30, 4)
    expected, matrix = fedjax_guard.predict(detector, new), new[list(detector.columns)].to_numpy()
    for data in (new.to_dict("list"), matrix, (matrix, new.kind)):
        found = fedjax_guard.predict(detector, data)
        np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)
    assert found.metrics == expected.metrics


def test_bad_input_leaves_every_file_as_it_was(trained, predict):
    new = traffic(30, 5)
    new.to_csv("new.csv", index=False)
    new.drop(columns="f2").to_csv("narrow.csv", index=False)
    new[:0].to_csv("empty.csv", index=False)
    new.assign(**dict.fromkeys(NUMBERS, "3 kB")).to_csv("words.csv", index=False)
    Path("ragged.csv").write_text(Path("new.csv").read_text() + "1,2\n")
    Path("out.csv").write_text("earlier")
    Path("soft.csv").symlink_to("new.csv")
    os.link("new.csv", "hard.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments, said in [
        (["narrow.csv"], "lacks 1 of the 9 columns that are needed: f2"),
        (["empty.csv"], "has no rows"),
        (["words.csv"], "none of the detector's columns holds a number"),
        (["ragged.csv"], "line 32"),
        (["new.csv", "out.csv", "--label=knid"], "Did you mean 'kind'"),
        (["new.csv", "out.csv", "--model_code=mine:Net"], "is our mlp"),
        (["new.csv", "./new.csv"], "would replace the input"),
        (["new.csv", "soft.csv"], "would replace the input"),
        (["n?w.csv", "hard.csv"], "would replace the input"),
        (["new.csv", "."], "is not a file"),
        (["new.csv", "new.csv/out.csv"], "cannot write there"),
        (["new.csv", trained[0] / "results.json"], "cannot write .json"),
    ]:
        status, _, errors = predict(*arguments)
        assert (status, said in errors) == (2, True), errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert main(["predict", "--data=new.csv"]) == 2


def test_a_users_model_is_imported_only_when_named(flows, small, monkeypatch, tmp_path):
    Path("own_detector.py").write_text(
        "from flax import nnx\n"
        "class Net(nnx.Module):\n"
        "    def __init__(self, num_classes, *, rngs):\n"
        f"        self.layer = nnx.Linear({len(flows) - 1}, num_classes, rngs=rngs)\n"
        "    def __call__(self, rows): return self.layer(rows)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    train(small | {"model": "own_detector:Net", "out": "run"}, flows)
    with pytest.raises(InputError, match="--model_code"):
        fedjax_guard.predict("run", flows)
    rows, probabilities = scored_in_training("run")
    found = fedjax_guard.predict("run", flows, model_code="own_detector:Net")
    np.testing.assert_allclose(found.probabilities[rows], probabilities, atol=1e-5)
    assert (found.tampered, found.tampered_rows) == (None, None)


def test_the_file_holds_no_row_of_a_small_table(trained):
    folder, table, _ = trained
    with np.load(folder / "detectors/0.npz") as arrays:
        stored = np.concatenate([array.ravel() for array in arrays.values()]).astype(np.float32)
    assert np.isin(table[NUMBERS], stored).sum(axis=1).max() <= 2


def test_results_name_no_detector_that_was_not_written_whole(flows, small, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(storage.np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        train(small | {"out": "run"}, flows)
    assert json.loads(Path("run/results.json").read_text())["runs"] == []
    assert not list(Path("run/detectors").iterdir())


@pytest.mark.realdata
def test_a_recipe_mends_new_rows_as_it_did_the_training_rows(real_data, small):
    path = real_data / "medical" / "pima-indians-diabetes.csv"
    train(small | {"dataset": "diabetes", "scaler": "zscore", "out": "run"}, path)
    rows, probabilities = scored_in_training("run")
    pd.read_csv(path, header=None).iloc[:, :-1].to_csv("new.csv", header=False, index=False)
    found = fedjax_guard.predict("run", "new.csv")
    np.testing.assert_allclose(found.probabilities[rows], probabilities, atol=1e-5)

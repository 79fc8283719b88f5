"""`stored/detectors_1/` was written by the release that brought in that format.

Each model was trained on `rows()`. `scored.json` has the probabilities that training gave some of
its test rows.
"""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import InputError
from fedjax_guard.workflow.detector import storage

STORED = Path(__file__).parents[1] / "stored" / "detectors_1"
MODELS = ["mlp", "elm", "inception_time", "inception_transformer"]


def rows():
    index = np.arange(240)
    kind = index % 3
    return {
        "bytes": np.exp(kind + index * 0.618 % 1),
        "packets": 3.0 * kind + index * 0.414 % 2,
        "gap": index * 0.732 % 1,
        "idle": np.where(index % 11, kind - index * 0.236 % 1, np.nan),
        "proto": np.array(["tcp", "udp"], object)[index % 5 % 2],
        "label": np.array(["benign", "flood", "scan"], object)[kind],
    }


def rewritten(description=(), **arrays):
    with np.load(STORED / "mlp.npz") as stored:
        contents = dict(stored)
    text = json.dumps(json.loads(contents["description"].tobytes()) | dict(description))
    contents |= {"description": np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez("changed.npz", **{name: a for name, a in contents.items() if a is not None})
    return "changed.npz"


@pytest.mark.parametrize("model", MODELS)
def test_a_detector_of_the_first_format_scores_as_its_training_did(model):
    scored = json.loads((STORED / "scored.json").read_text())[model]
    found = fedjax_guard.predict(STORED / f"{model}.npz", rows())
    np.testing.assert_allclose(
        found.probabilities[scored["rows"]], scored["probabilities"], atol=1e-4
    )


@pytest.mark.parametrize("model", MODELS)
def test_saving_loses_nothing(model):
    detector = pickle.loads(pickle.dumps(fedjax_guard.load_detector(STORED / f"{model}.npz")))
    storage.save(detector, Path("again.npz"))
    with np.load("again.npz") as again, np.load(STORED / f"{model}.npz") as first:
        assert set(again) == set(first)
        for name in set(first) - {"description"}:
            np.testing.assert_array_equal(again[name], first[name], strict=True)
    assert repr(fedjax_guard.load_detector("again.npz")) == repr(detector)


@pytest.mark.parametrize(
    ("description", "arrays", "said"),
    [
        ({"format_version": 2}, {}, "format 2, of a later release"),
        ({"classes": ["benign", "flood"]}, {}, "damaged"),
        ({"classes": "abc"}, {}, "damaged"),
        ({"benign": "calm"}, {}, "damaged"),
        ({"numbers": ["bytes"]}, {}, "damaged"),
        ({"categories": {}}, {}, "weights do not fit"),
        ({"backdoor_guard": "other"}, {}, "damaged"),
        ({}, {"cells/mean": None}, "damaged"),
        ({}, {"limits": np.ones(9)}, "damaged"),
        ({}, {"variables/params/Dense_0/bias": None}, "weights do not fit"),
        ({}, {"scaler/fill": np.array([{}, {}, {}, {}])}, "damaged"),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(description, arrays, said):
    with pytest.raises(InputError, match=said):
        fedjax_guard.load_detector(rewritten(description, **arrays))


def test_weights_that_diverged_call_nothing_benign():
    diverged = rewritten(**{"variables/params/Dense_2/bias": np.full(3, np.nan, np.float32)})
    with pytest.raises(InputError, match="diverged"):
        fedjax_guard.predict(diverged, rows())


def test_a_cut_or_garbled_file_is_refused():
    whole, archive = (STORED / "mlp.npz").read_bytes(), io.BytesIO()
    zipfile.ZipFile(archive, "w").close()
    garbled = whole[:200] + bytes(50) + whole[250:]
    for content in (b"", b"bytes,label\n", whole[:-100], garbled, archive.getvalue()):
        Path("broken.npz").write_bytes(content)
        with pytest.raises(InputError, match=r"broken\.npz is damaged or not a detector"):
            fedjax_guard.load_detector("broken.npz")


def test_code_that_a_file_names_is_not_imported(monkeypatch, tmp_path):
    Path("named.py").write_text("open('imported', 'w').close()\ndef make(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    reading = {"dataset": "named:make", "leaks": "remove", "label": "label", "label_map": []}
    with pytest.raises(InputError, match=r"'named:make'.*--model_code"):
        fedjax_guard.predict(rewritten({"model": "named:make"}), rows())
    with pytest.raises(InputError, match="damaged"):
        fedjax_guard.predict(rewritten({"reading": reading}), rows())
    assert not Path("imported").exists()


def test_a_folder_of_an_earlier_release_says_to_train_again():
    Path("old").mkdir()
    Path("old/results.json").write_bytes((STORED.parent / "format_1.json").read_bytes())
    with pytest.raises(InputError, match=r"earlier, saved no detector.*new --out"):
        fedjax_guard.load_detector("old")

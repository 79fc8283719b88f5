import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fedjax_guard
from fedjax_guard.estimators import FederatedClassifier


@pytest.fixture
def frame(flows):
    return pd.DataFrame(flows)


@pytest.fixture
def training(frame):
    """As many rows as `train` keeps of `flows`, so that its compiled code serves."""
    return frame.drop(columns="label")[:360], frame["label"][:360]


def test_it_is_train_on_the_same_rows(frame, small, tmp_path, capsys):
    result = fedjax_guard.run(small | {"seed": 3}, data=frame)
    scores = np.load(Path(result.config["out"]) / result.scores_file)
    X, files = frame.drop(columns="label"), set(tmp_path.rglob("*"))
    model = clone(FederatedClassifier(**small, random_state=3))
    model.fit(X.drop(scores["rows"]), frame["label"].drop(scores["rows"]))
    found = pickle.loads(pickle.dumps(model)).predict_proba(X.iloc[scores["rows"]])
    assert np.allclose(found, scores["probabilities"], atol=1e-4)
    assert list(model.feature_names_in_) == list(X) and model.config_.benign == "benign"
    assert sum(client["rows"] for client in model.clients_) == 360
    assert set(tmp_path.rglob("*")) == files and capsys.readouterr() == ("", "")


def test_clients_are_named_by_an_argument_or_a_column(training, small):
    (X, y), sites = training, np.repeat(["north", "south"], 180)
    X = X.rename(columns={"f0": "Label", "f1": "client"})
    by_argument = FederatedClassifier(**small).fit(X, y, client_ids=sites)
    by_column = FederatedClassifier(**small, client_column="site").fit(X.assign(site=sites), y)
    assert [client["name"] for client in by_argument.clients_] == ["north", "south"]
    assert by_argument.detector_.columns == by_column.detector_.columns == tuple(X)
    assert np.allclose(by_argument.predict_proba(X), by_column.predict_proba(X.assign(site="new")))
    with pytest.raises(ValueError, match="Drop one"):
        by_column.fit(X.assign(site=sites), y, client_ids=sites)


def test_classes_come_back_as_they_were_given(training, small):
    X, y = training
    numbers = y.map({"benign": 2, "flood": 10, "scan": -1}).to_numpy()
    model = FederatedClassifier(**small).fit(X.to_numpy(), numbers)
    assert model.classes_.tolist() == [-1, 2, 10] and model.score(X.to_numpy(), numbers) > 0.9


def test_a_class_may_be_spelt_as_a_missing_label_is(training, small):
    X, y = training
    odd = y.map({"benign": "", "flood": "?", "scan": "scan"})
    assert FederatedClassifier(**small).fit(X, odd).score(X, odd) > 0.9


def test_a_bad_option_is_refused_by_its_name(training):
    with pytest.raises(ValueError, match="--rounds=0"):
        FederatedClassifier(rounds=0).fit(*training)

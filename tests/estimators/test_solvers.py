import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fedjax_guard import elm
from fedjax_guard.estimators import BSSASelector, CellRepair, ELMClassifier, RobustPCA


@pytest.fixture(scope="module")
def tables():
    """A table of rank 2 in mixed units, the same with noise in 5% of its cells, and those cells."""
    random = np.random.default_rng(0)
    clean = random.normal(size=(500, 2)) @ random.normal(size=(2, 24))
    hit = random.random(clean.shape) < 0.05
    noisy = clean + hit * random.choice([-1, 1], clean.shape) * random.uniform(8, 16, clean.shape)
    return *(pd.DataFrame(each).add_prefix("f") for each in (clean, noisy)), hit


@pytest.fixture
def labelled(flows):
    frame = pd.DataFrame(flows)
    return frame.drop(columns="label"), frame["label"]


def test_robust_pca_recovers_new_rows_and_their_missing_cells(tables):
    clean, noisy, _ = tables
    fitted = RobustPCA().set_output(transform="pandas").fit(noisy[:400])
    new = noisy[400:].copy()
    new.iloc[::7, 3] = np.nan
    found = pickle.loads(pickle.dumps(fitted)).transform(new)
    assert found.columns.equals(clean.columns) and found.index.equals(new.index)
    assert np.linalg.norm(found - clean[400:]) < 0.03 * np.linalg.norm(clean[400:])
    assert fitted.components_.shape == (2, 24)
    assert np.allclose(fitted.singular_values_, np.linalg.svdvals(clean[:400])[:2], rtol=0.02)
    assert np.allclose(fitted.low_rank_ + fitted.sparse_, noisy[:400], atol=0.02)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        RobustPCA(max_iter=2).fit(noisy[:400])


def test_cell_repair_mends_noise_in_the_columns_own_units(tables):
    clean, noisy, hit = tables
    units = np.geomspace(1e-3, 1e6, 24)
    repair = CellRepair().set_output(transform="pandas").fit(noisy * units)
    found = pickle.loads(pickle.dumps(repair)).transform(noisy * units)
    changed = (found != noisy * units).to_numpy()
    assert repair.suspected_ and found.columns.equals(clean.columns)
    assert changed[hit].mean() > 0.85 and hit[changed].mean() > 0.85
    assert np.median(np.abs(found / units - clean).to_numpy()[changed]) < 0.5
    row = int(changed.any(axis=1).argmax())
    assert np.allclose(repair.transform((noisy * units)[row : row + 1]), found[row : row + 1])


def test_cell_repair_fitted_on_clean_rows_acts_only_without_its_gate(tables):
    clean, noisy, hit = tables
    gated = CellRepair().fit(clean)
    assert gated.conclusive_ and np.array_equal(gated.transform(noisy), noisy)
    changed = CellRepair(gate=False).fit(clean).transform(noisy) != noisy.to_numpy()
    assert changed[hit].mean() > 0.8 and changed[~hit].mean() < 0.01
    with pytest.raises(ValueError, match="needs 50 rows"):
        CellRepair(gate=False).fit(clean[:20])


def test_the_elm_is_ridge_regression_on_its_layer_however_the_rows_arrive(labelled):
    X, y = labelled
    model = ELMClassifier(16, ridge=1.0).partial_fit(X[:200], y[:200], classes=y.unique())
    model.partial_fit(X[200:], y[200:])
    hidden = np.asarray(elm.hidden_features(model.model_.layer, X), float)
    expected = Ridge(alpha=1.0).fit(hidden, pd.get_dummies(y))
    assert np.allclose(model.model_.readout.weights, expected.coef_.T, atol=1e-3)
    assert (model.predict(X) == model.classes_[expected.predict(hidden).argmax(axis=1)]).all()
    with pytest.raises(ValueError, match="worm, which is not one of the classes"):
        model.partial_fit(X[:1], ["worm"])


def test_a_grid_search_finds_the_weight_of_a_class(labelled):
    weights = [{"benign": 1e-4}, "balanced"]
    search = GridSearchCV(ELMClassifier(16), {"class_weight": weights}, cv=2).fit(*labelled)
    assert search.best_params_ == {"class_weight": "balanced"} and search.best_score_ > 0.95
    assert search.cv_results_["mean_test_score"][0] < 0.8


def test_the_selector_drops_noise_and_keeps_names_in_a_pipeline(labelled, tmp_path, capsys):
    X, y = labelled
    steps = make_pipeline(BSSASelector(population=8, steps=6, hidden=16))
    kept = steps.set_output(transform="pandas").fit_transform(X, y)
    assert len(kept.columns) >= 2 and set(kept) <= {"f0", "f1", "f2"}
    assert kept.equals(X[steps.get_feature_names_out()])
    assert not list(tmp_path.iterdir()) and capsys.readouterr() == ("", "")

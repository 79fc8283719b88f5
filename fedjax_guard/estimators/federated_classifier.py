"""The pipeline of `fedjax-guard train` as a classifier."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fedjax_guard.data.categories import Categories
from fedjax_guard.data.sources import open_source
from fedjax_guard.estimators.conventions import Estimator, RandomState, encode, seed_of
from fedjax_guard.workflow.config import SECTIONS, Config
from fedjax_guard.workflow.detector.predicting import scored_batches
from fedjax_guard.workflow.whole_table import train_on_all

# These concern files, test rows or the label, for which scikit-learn has ways of its own.
_NOT_PARAMETERS = """
    data test_data synthetic_rows header label label_map time_column split test_share test_groups
    holdout partition_file save_partition seed time_repair score_clients score_train
    checkpoint_seconds out
"""
_Parameters: Any = dataclasses.make_dataclass(
    "_Parameters",
    [
        (field.name, field.type, field.default)
        for section in SECTIONS
        for field in dataclasses.fields(section)
        if field.name not in _NOT_PARAMETERS.split()
    ]
    + [("random_state", RandomState, 0)],
    kw_only=True,
    eq=False,
    repr=False,
)


class FederatedClassifier(ClassifierMixin, _Parameters, Estimator):
    """Deals the rows to clients and trains them as `fedjax-guard train` does, guards included.

    It trains on every row that it is given. Its parameters are the flags of `train`, such as
    `clients`, `rounds`, `hidden` and `aggregator`, and `random_state` stands for `--seed`. A
    DataFrame may hold text columns.

    Attributes:
        classes_: The classes, in the order of `predict_proba`'s columns.
        detector_: The trained `Detector`. Its `columns` are those in use.
        config_: The options, with each unset one as it was settled.
        clients_: Each client's name, rows and verdict, as in `results.json`.
        privacy_: The budget that was spent, or None.
        communication_: The bytes that were sent.
        notes_: What was left out or changed on the way, as sentences.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, client_ids: ArrayLike | None = None) -> Self:
        """Trains.

        Args:
            X: The features.
            y: The classes, as text or whole numbers.
            client_ids: The client that holds each row. Or name a column with `client_column`. With
                neither, the rows are dealt as `partition` says.
        """
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        columns, labels = self._columns(X, reset=True), column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_consistent_length(X, labels, client_ids)
        classes, codes = encode(labels)
        names = np.array(list(map(_name, classes)), object)
        options = self.get_params(deep=False)
        options["seed"] = seed_of(options.pop("random_state"))
        options["label"] = _add(columns, "label", names[codes])
        if client_ids is not None:
            if self.client_column is not None:
                raise ValueError("Both client_ids and client_column name the clients. Drop one.")
            options["client_column"] = _add(columns, "client", column_or_1d(client_ids))

        self.detector_, result = train_on_all(Config(**options), columns)
        self.classes_, self.notes_ = classes, result.data["notes"]
        self.config_, self.clients_ = Config(**result.config), result.clients
        self.privacy_, self.communication_ = result.privacy, result.communication
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Gives each row's probability of each class, behind the detector's backdoor guard."""
        check_is_fitted(self)
        batches = scored_batches(self.detector_, open_source(self._columns(X, reset=False)))
        logits = np.concatenate([scored.logits for _, scored in batches])
        # Under privacy the detector may lack a class of y's, or have one that was only declared.
        places = _places(self.detector_.classes, list(map(_name, self.classes_)))
        probabilities, known = np.zeros((len(logits), len(self.classes_))), places >= 0
        probabilities[:, places[known]] = special.softmax(logits[:, known].astype(float), axis=1)
        return probabilities

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Gives each row's likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """Checks the features, and gives them under the names that they were fitted with."""
        if hasattr(X, "iloc") and X.ndim == 2 and X.size:
            validate_data(self, X, skip_check_array=True, reset=reset)
            cells = [column for _, column in X.items()]
        else:
            cells = validate_data(self, X, ensure_all_finite=False, reset=reset).T
        numbered = [f"x{index}" for index in range(len(cells))]
        names = getattr(self, "feature_names_in_", numbered)
        if len(set(names)) < len(names):
            raise ValueError("X has two columns of one name. Rename one.")
        return dict(zip(names, cells, strict=True))


def _name(label: Any) -> str:
    """Writes a class as a table would, so that the benign one is recognised."""
    name = str(int(label) if isinstance(label, float | np.floating) else label).strip()
    return f"({name})" if name in ("", "?") else name  # which a table would take for no label


def _places(learnt: tuple[str, ...], names: list[str]) -> np.ndarray:
    """Finds each learnt class among the names, by its own spelling if there is a choice."""
    alike = Categories(learnt, np.arange(len(learnt))).among(names)
    return np.array([names.index(n) if n in names else alike[at] for at, n in enumerate(learnt)])


def _add(columns: dict[str, Any], name: str, cells: np.ndarray) -> str:
    """Adds a column under a name that no feature has, and gives that name."""
    while name in (taken.strip().casefold() for taken in columns):
        name += "_"
    columns[name] = cells
    return name

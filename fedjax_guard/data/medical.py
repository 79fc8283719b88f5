"""Two small medical tables, on which defences against flipped labels are often measured."""

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.recipes import Recipe, by_position

_HEART = (
    *("age", "sex", "cp", "trestbps", "chol", "fbs", "restecg"),
    *("thalach", "exang", "oldpeak", "slope", "ca", "thal", "target"),
)
_DIABETES = (
    *("Pregnancies", "Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"),
    *("DiabetesPedigreeFunction", "Age", "Outcome"),
)
_NEVER_ZERO = _DIABETES[1:6]


def heart(columns: tuple[str, ...] = ()) -> Recipe:
    """The Cleveland table, or the popular file of 1,025 rows that repeats it."""
    recipe = Recipe(
        columns=_HEART,
        label="diagnosis",
        labels=("diagnosis", "target"),
        tidy=_diagnose,
        credit="The heart data is UCI's Heart Disease, from the Cleveland Clinic (CC BY 4.0).",
    )
    return by_position(recipe, columns, features=len(_HEART) - 1)


def diabetes(columns: tuple[str, ...] = ()) -> Recipe:
    """The Pima Indians table, with or without a header."""
    recipe = Recipe(
        columns=_DIABETES,
        label="Outcome",
        tidy=_blank_zeros,
        credit="The diabetes data is the NIDDK's Pima Indians table.",
    )
    return by_position(recipe, columns, features=len(_DIABETES) - 1)


def _diagnose(columns: Columns) -> tuple[Columns, list[str]]:
    """Reads grades 1 to 4 as disease. The copy that counts chest pain from 0 has it backwards."""
    if "target" not in columns:
        return columns, []
    grades, inverted = cells.as_numbers(columns["target"]), 0 in columns.get("cp", ())
    diagnosis = np.where((grades > 0) != inverted, "disease", "normal").astype(object)
    diagnosis[~np.isfinite(grades)] = ""
    meaning = "0, as this copy is inverted" if inverted else "above 0"
    return columns | {"diagnosis": diagnosis}, [
        f"The diagnosis is disease where target is {meaning}."
    ]


def _blank_zeros(columns: Columns) -> tuple[Columns, list[str]]:
    measured = {name: cells.as_numbers(columns[name]) for name in _NEVER_ZERO if name in columns}
    zeros = sum(np.count_nonzero(column == 0) for column in measured.values())
    blanked = {name: np.where(column == 0, np.nan, column) for name, column in measured.items()}
    return columns | blanked, [f"Took {zeros:,} zeros in {', '.join(_NEVER_ZERO)} as missing."]

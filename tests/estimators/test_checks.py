"""scikit-learn's own checks. Each new shape compiles, so by default only the cheap ones run.

FEDJAX_GUARD_ALL_CHECKS=1 runs them all, in about five minutes.
"""

import os

import pytest
from sklearn.utils import estimator_checks

from fedjax_guard import estimators

ESTIMATORS = [
    estimators.RobustPCA(),
    estimators.CellRepair(),
    estimators.ELMClassifier(64),
    estimators.BSSASelector(population=4, steps=3, hidden=16),
    estimators.FederatedClassifier(),
]
CHEAP = """
    cloneable tags_renamed valid_tag_types estimator_repr no_attributes_set_in_init mixin_order
    unfitted do_not_raise_errors complex_data empty_data_messages sparse default_constructible
    get_params_invariance check_set_params fit1d requires_y_none regression_target y_no_nan
    names_out_error
"""
OF_NAMES = ["dataframe_column_names_consistency"]
OF_OUTPUT_NAMES = """
    transformer_get_feature_names_out transformer_get_feature_names_out_pandas set_output_transform
    set_output_transform_pandas global_output_transform_pandas get_feature_names_out_error
"""


def cases():
    for estimator in ESTIMATORS:
        name = type(estimator).__name__
        checks = estimator_checks.estimator_checks_generator(estimator)
        named = [(getattr(check, "func", check), check) for _, check in checks]
        for extra in OF_NAMES + OF_OUTPUT_NAMES.split() * hasattr(estimator, "transform"):
            check = getattr(estimator_checks, f"check_{extra}")
            named.append((check, lambda estimator, check=check, name=name: check(name, estimator)))
        for function, check in named:
            is_cheap = any(word in function.__name__ for word in CHEAP.split())
            if is_cheap or os.environ.get("FEDJAX_GUARD_ALL_CHECKS"):
                yield pytest.param(estimator, check, id=f"{name}-{function.__name__}")


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(("estimator", "check"), list(cases()))
def test_scikit_learn_accepts(estimator, check):
    check(estimator)

"""The solvers and the pipeline as scikit-learn estimators. They write and print nothing."""

from fedjax_guard.estimators.bssa_selector import BSSASelector
from fedjax_guard.estimators.cell_repair import CellRepair
from fedjax_guard.estimators.elm_classifier import ELMClassifier
from fedjax_guard.estimators.federated_classifier import FederatedClassifier
from fedjax_guard.estimators.robust_pca import RobustPCA

__all__ = ["BSSASelector", "CellRepair", "ELMClassifier", "FederatedClassifier", "RobustPCA"]

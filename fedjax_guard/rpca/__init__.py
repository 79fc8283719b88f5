"""Robust PCA: splits a matrix into a low-rank part and a sparse one."""

from fedjax_guard.rpca.pursuit import Decomposition, Info
from fedjax_guard.rpca.solver import ialm, momentum_ialm
from fedjax_guard.rpca.subspace import Projection, Subspace, fit_subspace, project

__all__ = [
    "Decomposition",
    "Info",
    "Projection",
    "Subspace",
    "fit_subspace",
    "ialm",
    "momentum_ialm",
    "project",
]

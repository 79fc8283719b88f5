"""Robust PCA: splits a matrix into a low-rank part and a sparse one."""

from fedjax_guard.rpca.solver import Decomposition, Info, ialm, momentum_ialm

__all__ = ["Decomposition", "Info", "ialm", "momentum_ialm"]

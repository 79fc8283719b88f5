"""Differential privacy: the noise of a round, the summaries before it, and their accounting."""

from fedjax_guard.privacy.gradients import clipped_sum, dense_clipped_sum
from fedjax_guard.privacy.noise import central_noise, clip, gaussian, local_noise, noisy_accuracy
from fedjax_guard.privacy.sgd import dp_sgd

__all__ = [
    "central_noise",
    "clip",
    "clipped_sum",
    "dense_clipped_sum",
    "dp_sgd",
    "gaussian",
    "local_noise",
    "noisy_accuracy",
]

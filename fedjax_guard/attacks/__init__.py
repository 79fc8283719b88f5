"""What an adversary does to a client."""

from fedjax_guard.attacks.base import Attack
from fedjax_guard.attacks.noise import sparse_noise

__all__ = ["Attack", "sparse_noise"]

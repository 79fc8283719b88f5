"""The multilayer perceptron."""

import jax.numpy as jnp
from flax import linen as nn
from jax.scipy.special import ndtr
from jaxtyping import Array, Float

from fedjax_guard.models.dropout import Dropout


class MLP(nn.Module):
    """Dense layers of the `hidden` widths, with Xavier weights and optional dropout.

    With `frequencies`, the first layer also reads sin and cos of 2ᵏπ·Φ(x) for each k below that;
    Φ(x) is the rank of a standard normal feature. ReLU layers are slow to learn the fine steps in
    a column that trees find at once, and such waves give them those (Tancik et al., 2020).
    """

    num_classes: int
    hidden: tuple[int, ...] = (128, 64, 32)
    dropout: float = 0.0
    frequencies: int = 0
    activation: str = "relu"

    @nn.compact
    def __call__(
        self, rows: Float[Array, "rows features"], train: bool = False
    ) -> Float[Array, "rows classes"]:
        """Gives each row's logits."""
        if self.frequencies:
            rates = jnp.pi * 2 ** jnp.arange(self.frequencies, dtype=rows.dtype)
            angles = (ndtr(rows)[:, :, None] * rates[None, None]).reshape(len(rows), -1)
            rows = jnp.concatenate([rows, jnp.sin(angles), jnp.cos(angles)], axis=1)
        xavier, unit = nn.initializers.xavier_uniform(), getattr(nn, self.activation)
        for width in self.hidden:
            rows = Dropout(self.dropout)(unit(nn.Dense(width, kernel_init=xavier)(rows)), train)
        return nn.Dense(self.num_classes, kernel_init=xavier)(rows)

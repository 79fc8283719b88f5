"""The multilayer perceptron."""

from flax import linen as nn
from jaxtyping import Array, Float

from fedjax_guard.models.dropout import Dropout


class MLP(nn.Module):
    """Dense ReLU layers of the `hidden` widths, with Xavier weights and optional dropout."""

    num_classes: int
    hidden: tuple[int, ...] = (128, 64, 32)
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self, rows: Float[Array, "rows features"], train: bool = False
    ) -> Float[Array, "rows classes"]:
        """Gives each row's logits."""
        xavier = nn.initializers.xavier_uniform()
        for width in self.hidden:
            rows = Dropout(self.dropout)(nn.relu(nn.Dense(width, kernel_init=xavier)(rows)), train)
        return nn.Dense(self.num_classes, kernel_init=xavier)(rows)

"""InceptionTime (Ismail Fawaz et al., 2020), reading a row's features as a series."""

import functools

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float

from fedjax_guard.models.convolution import Convolution, batch_norm, max_pool

_TAPS = (10, 20, 40)


class InceptionTime(nn.Module):
    """Six Inception modules, with a shortcut round each three, and global average pooling.

    This is one network; the original averages five.

    Attributes:
        num_classes: The number of logits.
        filters: The filters in each of a module's four branches, and in its bottleneck. The
            original has 32.
    """

    num_classes: int
    filters: int = 8

    @nn.compact
    def __call__(
        self,
        rows: Float[Array, "rows features"],
        train: bool = False,
        mask: Bool[Array, " rows"] | None = None,
    ) -> Float[Array, "rows classes"]:
        """Gives each row's logits. Rows outside `mask` do not count in BatchNorm."""
        normalise = functools.partial(batch_norm, train=train, mask=mask)

        def module(series: Array) -> Array:
            narrow = nn.Dense(self.filters)(series) if series.shape[2] > 1 else series
            branches = [Convolution(self.filters, taps)(narrow) for taps in _TAPS]
            pooled = nn.Dense(self.filters)(max_pool(series))
            return nn.relu(normalise(jnp.concatenate([*branches, pooled], axis=2)))

        series = rows[..., None]
        for _ in range(2):
            shortcut = normalise(nn.Dense(4 * self.filters)(series))
            series = nn.relu(shortcut + module(module(module(series))))
        return nn.Dense(self.num_classes)(series.mean(axis=1))

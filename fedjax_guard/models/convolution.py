"""Long one-dimensional convolutions as plain matrix products.

A few neighbouring outputs read nearly the same window of inputs. Computing them together, against
a banded copy of the kernel, turns a convolution with few filters into one wide product. That also
stays a product under `vmap`, where a native convolution becomes a slow grouped one.
"""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float

_PRODUCT_WIDTH = 64


def convolve(
    signal: Float[Array, "rows length channels"], kernel: Float[Array, "taps channels filters"]
) -> Float[Array, "rows length filters"]:
    """Cross-correlates with zero padding that keeps the length, as `flax.linen.Conv` does."""
    (rows, length, channels), (taps, _, filters) = signal.shape, kernel.shape
    together = min(-(-_PRODUCT_WIDTH // filters), taps)
    groups, window = -(-length // together), together + taps - 1
    pieces, before = -(-window // together), (taps - 1) // 2

    after = (groups + pieces - 1) * together - length - before
    padded = jnp.pad(signal, ((0, 0), (before, after), (0, 0))).reshape(
        rows, -1, together * channels
    )
    windows = jnp.concatenate(
        [padded[:, i : i + groups, : (window - i * together) * channels] for i in range(pieces)],
        axis=2,
    )
    shifted = [jnp.pad(kernel, ((i, together - 1 - i), (0, 0), (0, 0))) for i in range(together)]
    band = jnp.stack(shifted, axis=2).reshape(window * channels, together * filters)
    return (windows.reshape(rows * groups, -1) @ band).reshape(rows, -1, filters)[:, :length]


def max_pool(signal: Float[Array, "rows length channels"]) -> Float[Array, "rows length channels"]:
    """Takes the largest of each position and its two neighbours."""
    edged = jnp.pad(signal, ((0, 0), (1, 1), (0, 0)), constant_values=-jnp.inf)
    return jnp.maximum(signal, jnp.maximum(edged[:, :-2], edged[:, 2:]))


class Convolution(nn.Module):
    """A layer of `filters` kernels, each `taps` long, with a bias."""

    filters: int
    taps: int

    @nn.compact
    def __call__(
        self, signal: Float[Array, "rows length channels"]
    ) -> Float[Array, "rows length filters"]:
        """Convolves each row."""
        shape = self.taps, signal.shape[2], self.filters
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros_init(), (self.filters,))
        return convolve(signal, kernel) + bias[None, None]


def batch_norm(series: Array, train: bool, mask: Bool[Array, " rows"] | None) -> Array:
    """Normalises each channel, inside a module. Rows outside `mask` do not count."""
    real = None if mask is None else mask[:, None, None]
    return nn.BatchNorm(use_running_average=not train, momentum=0.9)(series, mask=real)

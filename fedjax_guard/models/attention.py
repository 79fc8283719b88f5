"""Self-attention for tokens that are narrower than its heads."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float


def attend(
    tokens: Float[Array, "rows length width"],
    query: Float[Array, "width heads size"],
    key: Float[Array, "width heads size"],
    value: Float[Array, "width heads size"],
    output: Float[Array, "heads size width"],
) -> Float[Array, "rows length width"]:
    """Computes multi-head attention without ever widening a token to a head's size.

    Wq·Wkᵀ and Wv·Wo are multiplied out first. Every head then attends over the tokens themselves,
    so the heads are only more queries of one product.
    """
    (rows, length, width), size = tokens.shape, query.shape[2]
    match = jnp.einsum("ahs,bhs->ahb", query, key).reshape(width, -1) / size**0.5
    mix = jnp.einsum("ahs,hsb->hab", value, output).reshape(-1, width)

    @jax.checkpoint
    def one_row(pair: tuple[Array, Array]) -> Array:
        queries, tokens = pair
        scores = queries @ tokens.T
        weights = jnp.exp(scores - lax.stop_gradient(scores.max(axis=1, keepdims=True)))
        # A column of ones sums the weights in the same product, and the division stays narrow.
        sums = weights @ jnp.pad(tokens, ((0, 0), (0, 1)), constant_values=1)
        return sums[:, :-1] / sums[:, -1:]

    pairs = (tokens @ match).reshape(rows, -1, width), tokens
    # On a CPU, one row's scores fit in cache and a batch's do not.
    attended = lax.platform_dependent(
        pairs, cpu=lambda pairs: lax.map(one_row, pairs), default=jax.vmap(one_row)
    )
    return attended.reshape(rows, length, -1) @ mix


class SelfAttention(nn.Module):
    """`heads` heads of `head_size`, with the parameters of Flax's attention less its biases."""

    heads: int
    head_size: int

    @nn.compact
    def __call__(
        self, tokens: Float[Array, "rows length width"]
    ) -> Float[Array, "rows length width"]:
        """Lets each token of a row look at all the others."""
        width, lecun = tokens.shape[2], nn.initializers.lecun_normal
        inward = (width, self.heads, self.head_size)
        query, key, value = (
            self.param(name, lecun(in_axis=0, out_axis=(1, 2)), inward)
            for name in ("query", "key", "value")
        )
        output = self.param("output", lecun(in_axis=(0, 1), out_axis=2), (*inward[1:], width))
        return attend(tokens, query, key, value, output)

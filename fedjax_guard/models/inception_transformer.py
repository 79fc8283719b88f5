"""The Inception-Transformer of the momentum-IALM paper."""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float

from fedjax_guard.models.attention import SelfAttention
from fedjax_guard.models.convolution import Convolution, batch_norm, max_pool
from fedjax_guard.models.dropout import Dropout


class InceptionBlock(nn.Module):
    """Four branches (k10; k10→k30; k10→k50; max-pool→k1), concatenated, normalised, rectified."""

    filters: int

    @nn.compact
    def __call__(self, tokens: Array, train: bool, mask: Bool[Array, " rows"] | None) -> Array:
        """Maps (rows, length, channels) to (rows, length, 4·filters)."""
        # Three branches begin with a k10 of the same input, which is one convolution.
        short, medium, long = jnp.split(Convolution(3 * self.filters, 10)(tokens), 3, axis=2)
        branches = [
            short,
            Convolution(self.filters, 30)(medium),
            Convolution(self.filters, 50)(long),
            nn.Dense(self.filters)(max_pool(tokens)),
        ]
        return nn.relu(batch_norm(jnp.concatenate(branches, axis=2), train, mask))


class InceptionTransformer(nn.Module):
    """Attention over the features, with three Inception blocks in place of its feed-forward part.

    The paper gives no widths, and read literally makes each feature a token of one channel, which
    LayerNorm would turn into a constant. Here each feature has a learnt embedding instead.

    Attributes:
        num_classes: The number of logits.
        embedding: The width of a token.
        filters: The filters in each branch of a block.
        heads: The number of attention heads.
        head_size: Their size.
        dropout: The rate after the blocks, and before the last layer.
    """

    num_classes: int
    embedding: int = 16
    filters: int = 8
    heads: int = 3
    head_size: int = 64
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self,
        rows: Float[Array, "rows features"],
        train: bool = False,
        mask: Bool[Array, " rows"] | None = None,
    ) -> Float[Array, "rows classes"]:
        """Gives each row's logits. Rows outside `mask` do not count in BatchNorm."""
        shape, normal = (1, rows.shape[1], self.embedding), nn.initializers.normal(1.0)
        slope, offset = self.param("slope", normal, shape), self.param("offset", normal, shape)
        tokens = rows[..., None] * slope + offset
        tokens = nn.LayerNorm()(tokens + SelfAttention(self.heads, self.head_size)(tokens))
        local = tokens
        for _ in range(3):
            local = InceptionBlock(self.filters)(local, train, mask)
        local = nn.Dense(self.embedding)(Dropout(self.dropout)(local, train))
        summary = nn.LayerNorm()(tokens + local).mean(axis=1)
        return nn.Dense(self.num_classes)(
            Dropout(self.dropout)(nn.relu(nn.Dense(32)(summary)), train)
        )

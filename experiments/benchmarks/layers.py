"""Times the ways to compute the Inception-Transformer's convolutions and attention.

`python -m experiments.benchmarks.layers` prints milliseconds for a forward and backward pass of
each client's batch, with clients taken one at a time and five at once.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from experiments.benchmarks.probes import timed
from fedjax_guard import use_all_cores
from fedjax_guard.federated.mesh import all_devices, map_over
from fedjax_guard.models.attention import attend
from fedjax_guard.models.convolution import convolve

_CLIENTS, _BATCH, _LENGTH = 10, 32, 115


def _native(signal: Array, kernel: Array) -> Array:
    return lax.conv_general_dilated(
        signal, kernel, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC")
    )


def _fourier(signal: Array, kernel: Array) -> Array:
    spectra = jnp.fft.rfft(signal, 192, axis=1), jnp.fft.rfft(kernel[::-1], 192, axis=0)
    whole = jnp.fft.irfft(jnp.einsum("rnc,ncf->rnf", *spectra), 192, axis=1)
    return whole[:, len(kernel) // 2 :][:, :_LENGTH]


def _textbook(tokens: Array, query: Array, key: Array, value: Array, output: Array) -> Array:
    query, key, value = (jnp.einsum("rtw,whs->rths", tokens, each) for each in (query, key, value))
    return jnp.einsum("rths,hsw->rtw", jax.nn.dot_product_attention(query, key, value), output)


def _milliseconds(layer: Callable[..., Array], shapes: list[tuple[int, ...]], chunk: int) -> float:
    mesh = all_devices()
    clients = -(-_CLIENTS // mesh.size) * mesh.size
    inputs = [0.1 * jax.random.normal(jax.random.key(0), (clients, *shape)) for shape in shapes]
    gradient = jax.grad(lambda inputs: jnp.sum(layer(*inputs) ** 2))
    step = jax.jit(lambda inputs: map_over(mesh, lambda _, each: gradient(each), (), inputs, chunk))
    return 1000 * timed(lambda: step(inputs))["seconds"] / clients


def main() -> None:
    """Prints a line for each way to compute each layer."""
    use_all_cores()
    convolutions: dict[str, Callable] = {
        "banded product": convolve,
        "native": _native,
        "FFT": _fourier,
    }
    layers: dict[str, tuple[dict[str, Callable], list]] = {
        f"k{taps}, {channels} to {filters}": (
            convolutions,
            [(_BATCH, _LENGTH, channels), (taps, channels, filters)],
        )
        for taps, channels, filters in ((10, 32, 24), (30, 8, 8), (50, 8, 8))
    }
    weights = [(16, 3, 64)] * 3 + [(3, 64, 16)]
    layers["attention"] = (
        {"folded": attend, "textbook": _textbook},
        [(_BATCH, _LENGTH, 16), *weights],
    )
    for name, (ways, shapes) in layers.items():
        for way, layer in ways.items():
            one, five = (_milliseconds(layer, shapes, chunk) for chunk in (1, 5))
            print(f"{name:<16}{way:<16}{one:8.2f}{five:8.2f}")


if __name__ == "__main__":
    main()

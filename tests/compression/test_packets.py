import jax
import numpy as np
import pytest

from fedjax_guard import compression

VECTOR = np.random.default_rng(0).normal(size=600).astype("f") * np.repeat([1, 100], [256, 344])
VECTOR = VECTOR.astype("f")


def decoded(compressor, vector=VECTOR, draws=1):
    def send(key):
        return compressor.compress(key, vector).expand(len(vector))

    return np.asarray(jax.jit(jax.vmap(send))(jax.random.split(jax.random.key(0), draws)))


def test_topk_keeps_the_largest_exactly():
    expected = np.where(np.abs(VECTOR) >= np.sort(np.abs(VECTOR))[-18], VECTOR, 0)
    np.testing.assert_array_equal(decoded(compression.topk(0.03))[0], expected)


def test_rounding_is_unbiased_and_within_a_step_of_its_own_block():
    draws = decoded(compression.quantize(4), draws=400)
    steps = np.repeat([np.abs(block).max() / 7 for block in np.split(VECTOR, [256, 512])], 256)
    errors = (draws - VECTOR) / steps[:600]
    assert np.abs(errors).max() <= 1 + 1e-5
    assert np.abs(errors.mean(axis=0)).max() < 5 * 0.5 / 400**0.5


def test_even_two_bits_err_by_less_than_the_signal_as_error_feedback_needs():
    errors = decoded(compression.quantize(2), draws=400) - VECTOR
    assert np.mean(errors**2) < 0.7 * np.mean(VECTOR**2)


def test_zero_stays_zero_and_what_is_not_finite_stays_so():
    compressor = compression.topk_quantize(0.03, 8)
    send = jax.jit(lambda vector: compressor.compress(jax.random.key(0), vector).expand(600))
    assert not send(np.zeros(600, "f")).any()
    for broken in (np.nan, -np.nan, -np.inf):
        assert not np.isfinite(
            send(np.where(np.arange(600) == 5, np.float32(broken), VECTOR))
        ).all()


@pytest.mark.parametrize("options", [{"keep": 0}, {"keep": 1.5}, {"bits": 1}, {"bits": 2.5}])
def test_refuses_what_cannot_be_sent(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        compression.topk_quantize(**options)

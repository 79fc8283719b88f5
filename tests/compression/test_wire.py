import jax
import numpy as np
import pytest

from fedjax_guard.compression import Compressor, Message, Packet, decode, encode, message_bytes

RANDOM = np.random.default_rng(0)


def any_message(compressor, size):
    kept, most = compressor.kept(size), 2 ** ((compressor.bits or 1) - 1) - 1
    indices = np.sort(RANDOM.choice(size, kept, replace=False)) if kept < size else None
    packet = Packet(indices, RANDOM.normal(size=kept).astype("f"), None)
    if compressor.bits:
        levels = RANDOM.integers(-most, most + 1, kept)
        packet = Packet(indices, levels, RANDOM.random(-(-kept // 256)).astype("f"))
    return Message(2**31 + 5, packet, np.array([np.nan, -1e-40, 3], "f"))


@pytest.mark.parametrize("size", [1, 2, 257, 4096])
@pytest.mark.parametrize("keep", [1e-4, 0.03, 0.3, 0.9, 1.0])
def test_any_message_comes_back_whole_at_the_counted_length(size, keep):
    for bits in (None, 2, 5, 16):
        compressor = Compressor(keep, bits)
        data = encode(compressor, size, message := any_message(compressor, size))
        assert len(data) == message_bytes(compressor, size, statistics=3)
        np.testing.assert_equal(decode(compressor, size, data, statistics=3), message)


def test_the_server_decodes_exactly_what_the_engine_uses():
    compressor, vector = Compressor(0.03, 8), RANDOM.standard_t(2, 25_547).astype("f")

    @jax.jit
    def send(vector):
        packet = compressor.compress(jax.random.key(0), vector)
        return packet, packet.expand(len(vector))

    packet, used = send(vector)
    data = encode(compressor, len(vector), Message(100, packet))
    indices, levels, steps = decode(compressor, len(vector), data).packet
    found = np.zeros(len(vector), "f")
    found[indices] = levels.astype("f") * steps[np.arange(766) // 256]
    np.testing.assert_array_equal(found, used)
    assert len(data) == -(-(32 + 3 * 32 + 766 * 8 + 766 * 5 + 766 + 798) // 8) < vector.nbytes / 70


def test_a_message_worked_by_hand():
    message = Message(1, Packet(np.array([1, 3]), np.array([-1, 1]), np.ones(1, "f")))
    assert encode(Compressor(0.5, 2), 4, message).hex() == "01000000" + "0000803f" + "ad"


@pytest.mark.parametrize(
    ("indices", "change", "fault"),
    [
        ([5, 900], lambda data: data[:-1], "bytes"),
        ([5, 900], lambda data: bytes(len(data)), "marks 0"),
        ([7, 5], bytes, "do not rise"),
        ([5, 1001], bytes, "pass the model"),
    ],
)
def test_bytes_that_are_no_message_are_refused(indices, change, fault):
    compressor = Compressor(0.002)
    data = encode(compressor, 1000, Message(1, Packet(np.array(indices), np.ones(2, "f"), None)))
    with pytest.raises(ValueError, match=fault):
        decode(compressor, 1000, change(data))

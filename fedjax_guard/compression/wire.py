"""The bytes that a client sends. Their number depends on the model's size alone.

A message is a stream of bits, least significant first, padded to a whole byte:

| Field      | Bits                                                                          |
|------------|-------------------------------------------------------------------------------|
| rows       | 32                                                                            |
| statistics | 32 each                                                                       |
| steps      | 32 for each block, under quantisation                                         |
| values     | `bits` each, offset so that none is negative; 32 each without quantisation    |
| indices    | under top-k, the low bits of each, then a bit map of the rest (Elias and Fano) |
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

from fedjax_guard.compression.packets import BLOCK, Compressor, Packet


class Message(NamedTuple):
    """A client's upload.

    Attributes:
        rows: The row count that it claims.
        packet: The change in the model's weights.
        statistics: The change in statistics such as BatchNorm's, which is sent whole.
    """

    rows: int
    packet: Packet
    statistics: Float[ArrayLike, " statistics"] = np.zeros(0, np.float32)


def message_bytes(compressor: Compressor, size: int, statistics: int = 0) -> int:
    """Gives the length of every message about a model of `size` weights."""
    return -(-sum(count * width for count, width in _fields(compressor, size, statistics)) // 8)


def encode(compressor: Compressor, size: int, message: Message) -> bytes:
    """Writes a message about a model of `size` weights."""
    listed, values, steps = message.packet
    statistics = _words(message.statistics)
    fields = _fields(compressor, size, len(statistics))
    (_, low), (places, _) = fields[-2:]
    marks, indices = np.zeros(places, int), np.asarray(() if listed is None else listed, int)
    marks[(indices >> low) + _spacing(len(indices), low)] = 1
    values = _words(values) if steps is None else np.asarray(values) + _offset(compressor)
    numbers = [message.rows], statistics, _words(() if steps is None else steps), values, indices
    bits = [
        (np.asarray(field, np.int64)[:, None] >> np.arange(width) & 1).ravel()
        for field, (_, width) in zip((*numbers, marks), fields, strict=True)
    ]
    return np.packbits(np.concatenate(bits), bitorder="little").tobytes()


def decode(compressor: Compressor, size: int, data: bytes, statistics: int = 0) -> Message:
    """Reads what `encode` wrote, bit for bit. Bytes that are no such message raise ValueError."""
    if len(data) != (expected := message_bytes(compressor, size, statistics)):
        raise ValueError(f"The message has {len(data):,} bytes, not {expected:,}.")
    fields = _fields(compressor, size, statistics)
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").astype(np.int64)
    pieces = np.split(bits, np.cumsum([count * width for count, width in fields]))
    rows, watched, steps, values, lows, marks = (
        piece.reshape(shape) @ (1 << np.arange(shape[1]))
        for piece, shape in zip(pieces[:-1], fields, strict=True)
    )
    if marks.sum() != len(lows):
        raise ValueError(f"The message marks {marks.sum():,} indices, not {len(lows):,}.")
    low = fields[-2][1]
    indices = (np.flatnonzero(marks) - _spacing(len(lows), low)) << low | lows
    if (np.diff(indices, append=size) <= 0).any():
        raise ValueError(f"The message's indices do not rise, or pass the model's {size:,}.")
    packet = Packet(
        indices.astype(np.int32) if len(indices) else None,
        (values - _offset(compressor)).astype(np.int32) if len(steps) else _floats(values),
        _floats(steps) if len(steps) else None,
    )
    return Message(int(rows[0]), packet, _floats(watched))


def _fields(compressor: Compressor, size: int, statistics: int) -> list[tuple[int, int]]:
    """Gives how many numbers each field holds, and their width in bits."""
    kept = compressor.kept(size)
    listed = kept if kept < size else 0

    def places(low: int) -> int:
        return listed and ((size - 1) >> low) + (listed if low else 1)

    low = min(range(32), key=lambda low: listed * low + places(low))
    blocks = -(-kept // BLOCK) if compressor.bits else 0
    values = kept, compressor.bits or 32
    return [(1, 32), (statistics, 32), (blocks, 32), values, (listed, low), (places(low), 1)]


def _spacing(count: int, low: int) -> np.ndarray | int:
    """Moves apart the marks of indices whose high bits are equal. With no low bits, none are."""
    return np.arange(count) if low else 0


def _offset(compressor: Compressor) -> int:
    return 2 ** (compressor.bits or 1) // 2


def _words(floats: ArrayLike | tuple) -> np.ndarray:
    return np.asarray(floats, np.float32).view(np.uint32)


def _floats(words: np.ndarray) -> np.ndarray:
    return words.astype(np.uint32).view(np.float32)

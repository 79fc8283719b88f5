"""Makes updates smaller: which numbers are sent, how coarsely, and as which bytes."""

from fedjax_guard.compression.packets import Compressor, Packet, quantize, topk, topk_quantize
from fedjax_guard.compression.wire import Message, decode, encode, message_bytes

__all__ = [
    "Compressor",
    "Message",
    "Packet",
    "decode",
    "encode",
    "message_bytes",
    "quantize",
    "topk",
    "topk_quantize",
]

"""Streams a log that has one JSON object a line, as Zeek can write it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from fedjax_guard.data.delimited import open_bytes
from fedjax_guard.errors import InputError

_BLOCK_BYTES = 2**22
_START = re.compile(rb'(\xef\xbb\xbf)?\{ *"')


def is_json(path: Path) -> bool:
    """Tells such a log by its first line."""
    with open_bytes(path) as stream:
        return bool(_START.match(stream.read(16)))


def read_names(path: Path) -> list[str]:
    """Lists the fields of all rows, since a row leaves out those that it has no value for."""
    return list(dict.fromkeys(name for block in _blocks(path) for name in block.column_names))


def read_cells(path: Path, names: Sequence[str]) -> Iterator[list[pa.Array]]:
    """Yields some fields as strings, spelt as in Zeek's default format."""
    for block in _blocks(path):
        own = dict(zip(map(str.strip, block.column_names), block.columns, strict=True))
        yield [
            _strings(own[n].combine_chunks() if n in own else pa.nulls(len(block))) for n in names
        ]


def _blocks(path: Path) -> Iterator[pa.Table]:
    """Parses each block alone. Arrow's own stream refuses a field that the first block lacks."""
    rest, options = b"", json.ReadOptions(use_threads=False, block_size=2 * _BLOCK_BYTES)
    with open_bytes(path) as stream:
        while block := rest + (fresh := stream.read(_BLOCK_BYTES)):
            lines, _, rest = block.rpartition(b"\n") if fresh else (block, b"", b"")
            if len(rest) > _BLOCK_BYTES:
                raise InputError("a row is longer than 4 MiB. Write one JSON object a line.")
            if lines.strip():
                yield json.read_json(pa.BufferReader(lines), options)


def _strings(cells: pa.Array) -> pa.Array:
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "T", "F")
    if pa.types.is_list(cells.type) and not pa.types.is_nested(cells.type.value_type):
        return pc.binary_join(cells.cast(pa.list_(pa.string())), ",")
    return (pa.nulls(len(cells)) if pa.types.is_nested(cells.type) else cells).cast(pa.string())

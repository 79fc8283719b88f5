"""Streams a log that has one JSON object a line, as Zeek can write it."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from fedjax_guard.data.delimited import open_bytes
from fedjax_guard.errors import InputError

_BLOCK_BYTES = 2**22
_START = re.compile(rb'(\xef\xbb\xbf)?\{ *"')
_NAME = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)


def is_json(path: Path) -> bool:
    """Tells such a log by its first line or, unless it is empty, by its name."""
    with open_bytes(path) as stream:
        start = stream.read(16)
    return bool(_START.match(start) or (start.strip() and _NAME.search(path.name)))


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
    rest, line = b"", 1
    with open_bytes(path) as stream:
        while block := rest + (fresh := stream.read(_BLOCK_BYTES)):
            lines, _, rest = block.rpartition(b"\n") if fresh else (block, b"", b"")
            if len(rest) > _BLOCK_BYTES:
                raise InputError("a row is longer than 4 MiB. Write one JSON object a line.")
            if lines.strip():
                yield _parse(lines, line)
            line += block.count(b"\n")


def _parse(lines: bytes, first: int) -> pa.Table:
    """Arrow is fast, but refuses NaN and a field of mixed types, and names no faulty line."""
    options = arrow_json.ReadOptions(use_threads=False, block_size=2 * _BLOCK_BYTES)
    try:
        return arrow_json.read_json(pa.BufferReader(lines), options)
    except pa.ArrowInvalid:
        numbered = enumerate(lines.split(b"\n"), first)
        rows = [_row(line, number) for number, line in numbered if line.strip()]
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: pa.array([row.get(name) for row in rows], "str") for name in names})


def _row(line: bytes, number: int) -> dict[str, bytes | None]:
    try:
        fields = json.loads(line, parse_float=str, parse_int=str, parse_constant=str).items()
        # Encoding refuses half of a surrogate pair, which JSON can spell and Arrow cannot hold.
        return {name.encode().decode(): _cell(value) for name, value in fields}
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"line {number:,} is no JSON object: {line[:60].decode(errors='replace')!r}. Write one "
            "object a line."
        ) from error


def _cell(value: Any) -> bytes | None:
    """Spells one value as `_strings` does a column."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = ",".join(value)
    if isinstance(value, bool):
        value = "T" if value else "F"
    return value.encode() if isinstance(value, str) else None


def _strings(cells: pa.Array) -> pa.Array:
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "T", "F")
    if pa.types.is_list(cells.type) and not pa.types.is_nested(cells.type.value_type):
        return pc.binary_join(cells.cast(pa.list_(pa.string())), ",")
    return (pa.nulls(len(cells)) if pa.types.is_nested(cells.type) else cells).cast(pa.string())

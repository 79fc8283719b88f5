"""Writes a table batch by batch, as text or Parquet. It appears whole or not at all."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from fedjax_guard.data.cells import Cells, holds
from fedjax_guard.data.layout import ZEEK_GAP, Layout
from fedjax_guard.data.sources import Source, is_parquet
from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically

Write = Callable[[Cells], None]
_UNWRITTEN = ".zip .rar .bz2 .xz .zst .xls .xlsx .json .jsonl .ndjson .npz .html"


def output_path(out: str | os.PathLike, inputs: Iterable[Path]) -> Path:
    """Refuses to write over an input, through whatever link, or over anything but a file."""
    path = Path(out).expanduser()
    if path.suffix.lower() in _UNWRITTEN.split():
        raise InputError(f"{out}: cannot write {path.suffix}. End --out in .csv or .parquet.")
    resolved = Path(os.path.realpath(path))
    if resolved.exists():
        if not resolved.is_file():
            raise InputError(f"{out} is not a file. Give --out a file's name, such as out.csv.")
        if same := next(
            (each for each in inputs if each.exists() and resolved.samefile(each)), None
        ):
            raise InputError(f"Writing {out} would replace the input {same}. Name another --out.")
    return path


@contextlib.contextmanager
def writer(path: Path, names: Sequence[str], like: Source | None = None) -> Iterator[Write]:
    """Gives the function that adds rows.

    Args:
        path: Parquet, or else text, gzipped if its name says so.
        names: The columns.
        like: The table whose title, header, delimiter and line ends, or whose schema, to keep.
    """
    with contextlib.ExitStack() as stack:
        try:
            scratch = stack.enter_context(atomically(Path(os.path.realpath(path))))
            file = stack.enter_context(scratch.open("wb"))
        except OSError as error:
            raise InputError(f"{path}: cannot write there ({error.strerror}).") from error
        stream = pa.output_stream(file, "gzip" if path.suffix.lower() == ".gz" else None)
        stack.enter_context(stream)
        try:
            if is_parquet(path):
                yield stack.enter_context(_parquet(stream, names, like))
            else:
                yield _text(stream, (like and like.layout) or _plain_layout(names, path))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise InputError(
                f"{path}: its format cannot hold one of the columns ({str(error)[:200]})."
            ) from error


@contextlib.contextmanager
def _parquet(stream: pa.NativeFile, names: Sequence[str], like: Source | None) -> Iterator[Write]:
    with contextlib.ExitStack() as stack:
        opened: list[parquet.ParquetWriter] = []

        def write(cells: Cells) -> None:
            batch = pa.record_batch([cells[name] for name in names], list(names))
            if not opened:
                model = like and like.files and like.files[0]
                schema = parquet.read_schema(model) if model and is_parquet(model) else batch.schema
                opened.append(stack.enter_context(parquet.ParquetWriter(stream, schema)))
            schema = opened[0].schema
            _refuse_rounding(batch, schema)
            opened[0].write_batch(batch.rename_columns(schema.names).cast(schema))

        yield write
        if not opened:
            write(dict.fromkeys(names, pa.array([], pa.string())))


def _refuse_rounding(batch: pa.RecordBatch, schema: pa.Schema) -> None:
    """Of Arrow's casts, only that to a shorter float loses digits without an error."""
    for own, kept in zip(batch.schema, schema, strict=True):
        floats = pa.types.is_floating(own.type) and pa.types.is_floating(kept.type)
        if floats and own.type.bit_width > kept.type.bit_width:
            raise InputError(
                f"Column {own.name!r} is {kept.type} in the first file and {own.type} in a later "
                "one, which would be rounded. End --out in .csv, or repair each file alone."
            )


def _plain_layout(names: Sequence[str], path: Path) -> Layout:
    delimiter = "\t" if ".tsv" in path.name.lower() else ","
    header = delimiter.join(_quoted(pa.array(names), delimiter).to_pylist())
    return Layout(delimiter, 0, True, list(names), [f"{header}\n"], len(names), row_length=0)


def _text(stream: pa.NativeFile, layout: Layout) -> Write:
    top = "".join(layout.above)
    stream.write(top.encode())
    end = next((mark for mark in ("\r\n", "\r") if top.endswith(mark)), "\n")
    end = layout.delimiter * (layout.width - len(layout.names)) + end

    def write(cells: Cells) -> None:
        columns = [column.cast(pa.string()).fill_null("") for column in cells.values()]
        if not layout.zeek:
            columns = [_quoted(column, layout.delimiter) for column in columns]
        if added := columns[layout.width :]:  # a labelled Zeek log has them inside its last cell
            last = pc.binary_join_element_wise(columns[layout.width - 1], *added, ZEEK_GAP)
            columns = [*columns[: layout.width - 1], last]
        lines = pc.binary_join_element_wise(*columns, layout.delimiter)
        whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), end)[0]
        if len(lines):
            stream.writelines([whole.as_buffer(), end.encode()])

    return write


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    """Quotes the cells that need it. One that was read with a space and its quotes keeps those."""
    if not any(holds(cells, mark) for mark in f'{delimiter}"\r\n'):
        return cells
    needed = pc.match_substring_regex(cells, rf'[{re.escape(delimiter)}\r\n]|^([^ ].*)?"')
    doubled = pc.replace_substring(cells, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', doubled, '"', ""), cells)

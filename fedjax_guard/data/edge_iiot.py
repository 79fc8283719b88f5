"""Edge-IIoTset (Ferrag et al., 2022): its packet tables, and Zeek flows of its captures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from fedjax_guard.data import cells, reading
from fedjax_guard.data.categories import categories
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.recipes import Recipe
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.table import Table, members
from fedjax_guard.errors import InputError

PAPER_CLASSES = (
    *("Normal", "DDoS_UDP", "SQL_injection", "DDoS_TCP"),
    *("Password", "Port_Scanning", "Ransomware"),
)
_PAPER_ROWS = 1500
_FILE_ROWS = 100_000
_CREDIT = "Edge-IIoTset is by Ferrag et al., 2022 (CC BY-NC-SA 4.0)."
_WORDS = (
    *("http.request.method", "http.referer", "http.request.version"),
    *("mqtt.protoname", "mqtt.topic"),
)


def edge_iiot(columns: tuple[str, ...] = ()) -> Recipe:
    """Draws the ACDIIOT-BSSA paper's seven classes from a table that has them all."""
    return edge_iiot_all(columns)._replace(draw=_draw_paper_classes)


def edge_iiot_all(columns: tuple[str, ...] = ()) -> Recipe:
    """Keeps every class. The table's `columns` tell whether it holds packets or flows."""
    return _PACKETS if _FLOWS.missing(columns) else _FLOWS


def _tidy(columns: Columns) -> tuple[Columns, list[str]]:
    """Gives an absent field one spelling: `0` against `0.0` tells normal traffic from attacks."""
    tidied, notes = dict(columns), []
    for name, column in columns.items():
        if name.casefold() in _WORDS:
            names, codes = categories(column)
            words = [word if cells.is_word(word) else "absent" for word in (*names, "")]
            tidied[name] = np.array(words, object)[codes]
        if name.casefold() == "frame.time" and column.dtype.kind in "Of":
            shifted = sum(":" not in str(cell) for cell in column)
            notes += [
                f"{shifted:,} rows have no time in frame.time: the publisher's columns are shifted "
                "there, which may give their class away."
            ] * (shifted > 0)
    return tidied, notes


_PACKETS = Recipe(
    columns=("arp.opcode", "icmp.checksum", "tcp.ack_raw", "mqtt.hdrflags", "mbtcp.unit_id"),
    label="Attack_type",
    labels=("Attack_type", "Attack_label"),
    # The publisher's own list.
    leaking=(
        *("frame.time", "ip.src_host", "ip.dst_host", "arp.src.proto_ipv4", "arp.dst.proto_ipv4"),
        *("http.file_data", "http.request.full_uri", "icmp.transmit_timestamp"),
        *("http.request.uri.query", "tcp.options", "tcp.payload", "tcp.srcport", "tcp.dstport"),
        *("udp.port", "mqtt.msg"),
    ),
    text=_WORDS,
    tidy=_tidy,
    credit=_CREDIT,
)
_FLOWS = Recipe(
    columns=("orig_port", "resp_port", "conn_state", "history", "orig_ip_bytes", "Sub_Label"),
    label="Sub_Label",
    labels=("Sub_Label", "Label"),
    leaking=("timestamp", "unique_id", "orig_host", "resp_host"),
    credit=f"These are a third party's Zeek flows, not the publisher's packet rows. {_CREDIT}",
)


def _draw_paper_classes(table: Table) -> Table:
    names, codes = table.labels
    wanted = {name.casefold() for name in PAPER_CLASSES}
    if not wanted <= {name.casefold() for name in names}:
        return table.take(slice(None), "Not all of the paper's seven classes are here: using all.")
    shuffled = np.random.default_rng(0).permutation(len(table))
    drawn = [
        rows[:_PAPER_ROWS]
        for rows in members(codes, shuffled)
        if names[codes[rows[0]]].casefold() in wanted
    ]
    note = (
        f"Drew up to {_PAPER_ROWS:,} rows of each of the paper's seven classes. "
        "--dataset=edge_iiot_all keeps every row."
    )
    return table.take(np.sort(np.concatenate(drawn)), note)


def packet_files(folder: Path) -> list[Path]:
    """Finds the publisher's tables in a folder, by their header.

    Its ML and DNN tables are samples of the others, so they count only where there are no others.
    """
    found = list(filter(_has_packet_header, _tables(folder)))
    captures = [path for path in found if "edgeiiot-dataset" not in path.name.casefold()]
    return captures or found[:1]


def _tables(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*.[cC][sS][vV]") if path.is_file())


def _has_packet_header(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(2**12).lower()
    return all(name.encode() in header for name in _PACKETS.columns)


def read_folder(
    folder: Path, max_rows: int | None, on_work: Callable[[str, int, int], None]
) -> tuple[Columns, list[str]]:
    """Joins a folder's packet tables, with at most `max_rows` (or 100,000) random rows of each."""
    most, random = max_rows or _FILE_ROWS, np.random.default_rng(0)
    paths, parts = packet_files(folder), list[Columns]()
    total = 0
    for number, path in enumerate(paths):
        on_work("reading files", number, len(paths))
        columns = reading.read_columns(open_source(path, header=True), verbatim=_WORDS)
        if parts and (odd := sorted(columns.keys() ^ parts[0].keys())):
            raise InputError(f"{path} and {paths[0]} differ in their columns, such as {odd[0]!r}.")
        rows = len(next(iter(columns.values())))
        kept = np.sort(random.permutation(rows)[:most])
        parts.append({name: column[kept] for name, column in columns.items()})
        total += rows
    joined = {name: reading.join([part[name] for part in parts]) for name in parts[0]}
    note = f"Read {len(paths):,} Edge-IIoTset files of {total:,} rows, at most {most:,} from each."
    others = [path.name for path in _tables(folder) if path not in paths]
    return joined, [note, *[f"Passed over: {', '.join(others)}."] * bool(others)]

"""N-BaIoT's published layouts, filled with made-up numbers."""

import ctypes.util
import functools
import hashlib
import http.server
import io
import struct
import threading
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.data import archives, nbaiot_files
from fedjax_guard.data.download import Remote
from fedjax_guard.data.recipes import NBAIOT_COLUMNS
from fedjax_guard.workflow.preparing.loading import load
from fedjax_guard.workflow.progress import Progress

DANMINI, ENNIO, SAMSUNG = "Danmini_Doorbell", "Ennio_Doorbell", "Samsung_SNH_1011_N_Webcam"
KAGGLE_NUMBERS = {DANMINI: 1, ENNIO: 3, SAMSUNG: 7}
FILES = [
    *((DANMINI, label) for label in ("benign", "gafgyt.scan", "mirai.scan", "mirai.udp")),
    (ENNIO, "gafgyt.udp"),
    (SAMSUNG, "benign"),
]
RANDOM = np.random.default_rng(0)
CELLS = {key: RANDOM.integers(4000, size=(5 + i, 115)) / 4 for i, key in enumerate(FILES)}
HEADER = ",".join(NBAIOT_COLUMNS).encode() + b"\n"
pytestmark = pytest.mark.skipif(not ctypes.util.find_library("archive"), reason="needs libarchive")

BENIGN, MIRAI = f"{DANMINI}/benign_traffic.csv", f"{DANMINI}/mirai_attacks.rar"


def as_csv(cells, header=HEADER):
    return header + "".join(",".join(map(str, row)) + "\n" for row in cells).encode()


def as_rar(files):
    """Writes RAR 4 with the files stored: a marker, a main block, a block a file, an end block."""

    def block(kind, flags, body=b""):
        rest = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(rest) & 0xFFFF) + rest

    blocks = [b"Rar!\x1a\x07\x00", block(0x73, 0, bytes(6))]
    for name, data in files.items():
        fields = len(data), len(data), 3, zlib.crc32(data), 0x4C210000, 20, 0x30, len(name)
        body = struct.pack("<IIBIIBBHI", *fields, 0o100644) + name.encode()
        blocks += [block(0x74, 0x8000, body), data]
    return b"".join([*blocks, block(0x7B, 0x4000)])


def as_zip(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def uci(packed=True):
    files, families = {"demonstrate_structure.csv": HEADER}, {}
    for (device, label), cells in CELLS.items():
        family, _, attack = label.partition(".")
        if attack:
            families.setdefault(f"{device}/{family}_attacks", {})[f"{attack}.csv"] = as_csv(cells)
        else:
            files[f"{device}/benign_traffic.csv"] = as_csv(cells)
    for stem, members in families.items():
        loose = {f"{stem}/{name}": data for name, data in members.items()}
        files |= {f"{stem}.rar": as_rar(members)} if packed else loose
    return files


def kaggle():
    return {
        **{f"{KAGGLE_NUMBERS[d]}.{label}.csv": as_csv(c) for (d, label), c in CELLS.items()},
        **dict.fromkeys(["features.csv", "device_info.csv", "README.md"], b"name,about\na,b\n"),
    }


def folder(files):
    for name, data in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_bytes(data)
    return Path("set")


def saved(data, name="set.zip"):
    Path(name).write_bytes(data)
    return Path(name)


def linked():
    Path("links").mkdir()
    for child in folder(uci()).iterdir():
        Path("links", child.name).symlink_to(child.resolve())
    return Path("links")


class Listener(Progress):
    def __init__(self):
        self.heard = set()

    def work(self, what, done, total, status=""):
        self.heard.add(what)


def work_to_load(data):
    load(Config(data=data), progress=(listener := Listener()))
    return listener.heard


def assert_whole(table):
    devices, labels = zip(*(key for key in FILES for _ in CELLS[key]), strict=True)
    assert table.names == NBAIOT_COLUMNS
    np.testing.assert_array_equal(table.numbers, np.vstack(list(CELLS.values())))
    assert tuple(np.array(table.groups.names)[table.groups.codes]) == devices
    assert tuple(np.array(table.labels.names)[table.labels.codes]) == labels


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDJAX_GUARD_CACHE", str(tmp_path / "cache"))


LAYOUTS = {
    "uci zip": lambda: saved(as_zip(uci())),
    "uci folder": lambda: folder(uci()),
    "unpacked": lambda: folder(uci(packed=False)),
    "unpacked beside the archives": lambda: folder(uci() | uci(packed=False)),
    "linked folders": linked,
    "kaggle folder": lambda: folder(kaggle()),
    "kaggle zip": lambda: saved(as_zip(kaggle() | {"__MACOSX/._1.benign.csv": b"\0"})),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_table(layout):
    loaded = load(Config(data=LAYOUTS[layout]()))
    assert_whole(loaded.table)
    assert loaded.settled == {"dataset": "nbaiot", "label": "label", "client_column": "device"}
    # Of 11 classes at Danmini, and 6 each at Ennio and Samsung, which have no Mirai.
    assert any(f"lack {23 - len(FILES)} published" in note for note in loaded.table.notes)


def test_converts_once_and_again_when_a_file_changes_or_the_cache_loses_one():
    path = folder({name: data for name, data in kaggle().items() if name[0] in "37"})
    assert "converting files" in work_to_load(path)
    assert "converting files" not in work_to_load(path)
    next(Path("cache").rglob("*.parquet")).unlink()
    assert "converting files" in work_to_load(path)
    (path / "7.benign.csv").write_bytes(as_csv(np.full((1, 115), 0.5)))
    assert load(Config(data=path)).table.numbers[-1].tolist() == [0.5] * 115


def test_columns_are_matched_by_name():
    header = ",".join(NBAIOT_COLUMNS[::-1]).encode() + b"\n"
    turned = {"1.benign.csv": as_csv(CELLS[FILES[0]][:, ::-1], header)}
    assert_whole(load(Config(data=folder(kaggle() | turned))).table)


def test_max_rows_samples_within_each_file():
    table = load(Config(data=folder(kaggle()), max_rows=20)).table
    keys = [
        (table.groups.names[group], table.labels.names[label])
        for group, label in zip(table.groups.codes, table.labels.codes, strict=True)
    ]
    places = [
        CELLS[key].tolist().index(row)
        for key, row in zip(keys, table.numbers.tolist(), strict=True)
    ]
    assert len(table) == 20
    assert set(keys) == set(FILES)
    assert any(place >= keys.count(key) for key, place in zip(keys, places, strict=True))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x04]) + data[at + 1 :]


def with_file(name, change):
    files = uci()
    return folder(files | {name: change(files.get(name))})


BAD = {
    "cut zip": (lambda: saved(as_zip(uci())[:-900]), "set.zip"),
    "flipped zip": (lambda: saved(flipped(as_zip(uci()), 1000)), "set.zip"),
    "no zip": (lambda: saved(b"<html>Not found</html>"), "set.zip"),
    "empty rar": (lambda: with_file(MIRAI, lambda _: b""), MIRAI),
    "cut rar": (lambda: with_file(MIRAI, lambda data: data[:3000]), MIRAI),
    "flipped rar": (lambda: with_file(MIRAI, lambda data: flipped(data, 3000)), MIRAI),
    "other column": (lambda: with_file(BENIGN, lambda d: d.replace(b"H_L5", b"X", 1)), BENIGN),
    "fewer columns": (lambda: with_file(BENIGN, lambda _: b"a,b\n1,2\n"), BENIGN),
    "cut row": (lambda: with_file(BENIGN, lambda data: data[:-200]), BENIGN),
    "no rows": (lambda: with_file(BENIGN, lambda _: HEADER), BENIGN),
    "word": (lambda: with_file(BENIGN, lambda data: data[:-1] + b"x\n"), BENIGN),
    "no family": (lambda: with_file(f"{ENNIO}/udp.csv", lambda _: HEADER), f"{ENNIO}/udp.csv"),
    "half unpacked": (
        lambda: with_file(f"{MIRAI[:-4]}/udp.csv", lambda _: as_csv(CELLS[FILES[3]][:2])),
        "mirai_attacks/udp.csv",
    ),
    "other data": (lambda: folder({"flows.csv": HEADER}), "no N-BaIoT files"),
}


@pytest.mark.parametrize("case", BAD)
def test_damage_is_refused_by_name_and_leaves_no_cache(train, case):
    make, named = BAD[case]
    status, _, errors = train(f"--data={make()}")
    (message,) = errors.splitlines()
    assert status == 2
    assert named in message
    assert not list(Path("cache").rglob("*.parquet"))


@pytest.mark.parametrize(("pack", "name"), [(as_rar, "a.rar"), (as_zip, "a.zip")])
def test_no_cut_or_flipped_bit_silently_loses_or_changes_a_file(pack, name):
    files = {"scan.csv": b"a,b\n1,2\n", "udp.csv": b"a,b\n3,4\n"}

    def unpack(data):
        try:
            found = archives.walk(saved(data, name), (".csv",), Path())
            return {member.name: file.read_bytes() for member, file in found}
        except InputError as error:
            return str(error).partition(":")[0]

    whole = pack(files)
    assert unpack(whole) == files
    for at in range(len(whole)):
        assert unpack(whole[:at]) in (files, name), f"cut at {at}"
        assert unpack(flipped(whole, at)) in (files, name), f"flipped at {at}"


def test_a_rar_with_all_five_attacks_needs_no_end_block():
    files = {f"{attack}.csv": b"a\n1\n" for attack in ("ack", "scan", "syn", "udp", "udpplain")}
    found = archives.walk(saved(as_rar(files)[:-7], "a.rar"), (".csv",), Path())
    assert [member.name for member, _ in found] == list(files)


def test_a_members_name_never_becomes_a_path(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    found = archives.walk(saved(as_zip({"../../up.csv": b"a\n1\n"})), (".csv",), scratch)
    assert [file.resolve().parents[1] for _, file in found] == [scratch.resolve()]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        if self.server.length:
            self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Stands in for the publisher, on loopback."""
    body = as_zip(uci())
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.length, server.status, server.requests = body, len(body), 200, 0
        url = f"http://127.0.0.1:{server.server_port}/nbaiot.zip"
        remote = Remote(url, len(body), hashlib.sha256(body).hexdigest())
        monkeypatch.setattr(nbaiot_files, "PUBLISHED", remote)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=functools.partial(server.serve_forever, 0.01), daemon=True).start()
        yield server
        server.shutdown()


def downloads():
    return list(Path("cache/downloads").iterdir())


def test_downloads_once_with_progress(server):
    assert "downloading (MB)" in work_to_load("download")
    assert work_to_load("download") == {"reading files"}
    assert_whole(load(Config(data="download")).table)
    assert server.requests == 1


def test_a_cached_download_that_was_cut_is_fetched_again(server):
    path = nbaiot_files.fetch(Progress().work)
    path.write_bytes(server.body[:100])
    assert nbaiot_files.fetch(Progress().work).read_bytes() == server.body


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda body: {"body": body[:-9]}, "truncated"),
        (lambda body: {"body": body[:-9], "length": None}, "truncated"),
        (lambda body: {"body": flipped(body, 50)}, "wrong checksum"),
        (lambda body: {"body": body + b"more", "length": None}, "wrong checksum"),
        (lambda body: {"status": 404}, "404"),
    ],
)
def test_a_bad_download_is_refused_and_not_kept(server, train, change, named):
    vars(server).update(change(server.body))
    status, _, errors = train("--data=download")
    assert status == 2
    assert named in errors
    assert "nbaiot.zip" in errors
    assert not downloads()


def test_an_interrupted_or_killed_download_leaves_no_file(server):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nbaiot_files.fetch(interrupt)
    assert not downloads()
    Path("cache/downloads/.1.partial.nbaiot.zip").touch()
    path = nbaiot_files.fetch(Progress().work)
    assert [file.name for file in downloads()] == [path.name]

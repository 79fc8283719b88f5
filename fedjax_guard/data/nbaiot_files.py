"""N-BaIoT as it is published: one CSV file for each device and class, named by its path.

The files are converted once, to a folder of Parquet files in the cache.
"""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

import filelock
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fedjax_guard.data import archives, capacity
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.download import Remote, download
from fedjax_guard.data.reading import read_columns
from fedjax_guard.data.recipes import NBAIOT_COLUMNS
from fedjax_guard.data.sampling import note_on_sample, sample_strata
from fedjax_guard.data.sources import open_source
from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically, cache_folder

PUBLISHED = Remote(
    "https://archive.ics.uci.edu/static/public/442/detection+of+iot+botnet+attacks+n+baiot.zip",
    size=1_772_922_927,
    sha256="64929678b081d8e579a8d7c488cf11cc588403f282d5fb065b4156edbd55de9b",
)

DEVICES = (
    "Danmini_Doorbell",
    "Ecobee_Thermostat",
    "Ennio_Doorbell",
    "Philips_B120N10_Baby_Monitor",
    "Provision_PT_737E_Security_Camera",
    "Provision_PT_838_Security_Camera",
    "Samsung_SNH_1011_N_Webcam",
    "SimpleHome_XCS7_1002_WHT_Security_Camera",
    "SimpleHome_XCS7_1003_WHT_Security_Camera",
)

_WITHOUT_MIRAI = ("Ennio_Doorbell", "Samsung_SNH_1011_N_Webcam")
_GAFGYT = tuple(f"gafgyt.{attack}" for attack in ("combo", "junk", "scan", "tcp", "udp"))
_MIRAI = tuple(f"mirai.{attack}" for attack in ("ack", "scan", "syn", "udp", "udpplain"))
CLASSES = ("benign", *_GAFGYT, *_MIRAI)
_ATTACKS = "|".join(sorted({name.partition(".")[2] for name in (*_GAFGYT, *_MIRAI)}))
_KAGGLE = re.compile(rf"([1-9])\.(benign|(?:gafgyt|mirai)\.(?:{_ATTACKS}))\.csv")
_FAMILY = re.compile(r"(gafgyt|mirai)_attacks.*")
_INDEX = "index.json"
_CSV = (".csv",)
_LARGEST_DESCRIPTION = 2**16  # in bytes, of the files that lie beside the data

OnWork = Callable[[str, int, int | None], None]
"""Told what is being done, how much of it is done, and how much there is if that is known."""


def is_collection(path: Path) -> bool:
    """Tells N-BaIoT's folder or archive from any other, by the header of its first table."""
    if not path.is_dir() and not (path.is_file() and path.suffix.lower() in archives.SUFFIXES):
        return False
    if _is_whole(_cached(path)):
        return True
    with contextlib.closing(archives.walk(path.resolve(), _CSV)) as files:
        for _, file in files:
            with file.open("rb") as lines:
                header = lines.readline(_LARGEST_DESCRIPTION).lower()
            if NBAIOT_COLUMNS[0].lower().encode() in header:
                return header.count(b",") < len(NBAIOT_COLUMNS)  # or it has labels of its own
            if file.stat().st_size > _LARGEST_DESCRIPTION:
                break
    return False


def fetch(on_work: OnWork) -> Path:
    """Downloads the publisher's zip into the cache, unless it is there."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache_folder() / "download.lock"):
        for stale in (cache_folder() / "downloads").glob(".*"):  # left by a process that was killed
            stale.unlink()
        return download(
            PUBLISHED,
            cache_folder() / "downloads" / f"nbaiot-{PUBLISHED.sha256[:12]}.zip",
            lambda done, total: on_work("downloading (MB)", done // 10**6, total // 10**6),
        )


def read_collection(path: Path, max_rows: int | None, on_work: OnWork) -> tuple[Columns, list[str]]:
    """Reads the UCI zip or folder, or the Kaggle layout, with a `device` and a `label` column.

    Only one file's rows are ever held beside those that `max_rows` keeps.
    """
    folder = _converted(path, on_work)
    index = json.loads((folder / _INDEX).read_bytes())
    parts, notes = index["parts"], index["notes"]
    sizes = np.array([part["rows"] for part in parts])
    picks = sample_strata(sizes, max_rows)
    counts = [len(rows) for rows in picks]
    capacity.require_room(str(path), sum(counts), len(NBAIOT_COLUMNS), capacity.free_bytes())
    cells = np.empty((len(NBAIOT_COLUMNS), sum(counts)), np.float32)
    for number, (part, rows, stop) in enumerate(zip(parts, picks, np.cumsum(counts), strict=True)):
        on_work("reading files", number, len(parts))
        columns = read_columns(open_source(folder / part["file"]))
        for whole, column in zip(cells, columns.values(), strict=True):
            whole[stop - len(rows) : stop] = column if len(rows) == len(column) else column[rows]
    if sum(counts) < sizes.sum():
        notes.append(note_on_sample(sum(counts), sizes.sum()))
    named = {
        name: np.array([part[name] for part in parts], object).repeat(counts)
        for name in ("device", "label")
    }
    return dict(zip(NBAIOT_COLUMNS, cells, strict=True)) | named, notes


def _cached(path: Path) -> Path:
    """Names the Parquet folder. Its name changes with any file's size or time."""
    found = archives.listing(path.resolve(), _CSV)
    files = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in found]
    return cache_folder() / "nbaiot" / hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def _converted(path: Path, on_work: OnWork) -> Path:
    """Finds or makes the Parquet folder."""
    folder = _cached(path)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                _convert(path, folder, on_work)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return folder


def _is_whole(folder: Path) -> bool:
    """Trusts the index, which is written last, unless a cache cleaner has taken some files."""
    if not (folder / _INDEX).exists():
        return False
    parts = json.loads((folder / _INDEX).read_bytes())["parts"]
    return all((folder / part["file"]).exists() for part in parts)


def _convert(path: Path, folder: Path, on_work: OnWork) -> None:
    parts: dict[tuple[str, str], dict] = {}
    origins: dict[tuple[str, str], tuple[PurePosixPath, int]] = {}
    others, twice = [], 0
    for name, file in archives.walk(path.resolve(), _CSV, folder):
        on_work("converting files", len(parts), None)
        if (identity := _identify(name)) is None:
            others.append(name.name)
        elif identity in parts:
            first, size = origins[identity]
            if size != file.stat().st_size:
                raise InputError(
                    f"{first} and {name} are both {identity[1]} of {identity[0]}, but differ in "
                    "size. One may be cut short; remove it."
                )
            twice += 1
        else:
            origins[identity] = name, file.stat().st_size
            target = folder / f"{len(parts)}.parquet"
            rows = _to_parquet(name, file, target)
            parts[identity] = {
                "device": identity[0],
                "label": identity[1],
                "file": target.name,
                "rows": rows,
            }
    if not parts:
        raise InputError(
            f"--data={path}: holds no N-BaIoT files, such as DEVICE/benign_traffic.csv or "
            "1.benign.csv."
        )
    notes = [
        f"Read {len(parts)} N-BaIoT files, from {len({device for device, _ in parts})} devices."
    ]
    notes += [f"Passed over other files: {', '.join(sorted(set(others)))}."] if others else []
    notes += [f"Passed over {twice} second copies of a device's class."] if twice else []
    if absent := _absent(parts.keys()):
        notes.append(f"These devices lack {len(absent)} published files, such as {absent[0]}.")
    with atomically(folder / _INDEX) as scratch:
        scratch.write_text(
            json.dumps({"parts": [parts[key] for key in sorted(parts)], "notes": notes})
        )


def _absent(found: Collection[tuple[str, str]]) -> list[str]:
    """Lists the classes that were published for the devices found, and are not there."""
    return [
        f"{label} of {device}"
        for device in sorted({device for device, _ in found} & set(DEVICES))
        for label in ("benign", *_GAFGYT, *(() if device in _WITHOUT_MIRAI else _MIRAI))
        if (device, label) not in found
    ]


def _identify(name: PurePosixPath) -> tuple[str, str] | None:
    """Reads a file's device and class off its path."""
    file = name.name.lower()
    if kaggle := _KAGGLE.fullmatch(file):
        return DEVICES[int(kaggle[1]) - 1], kaggle[2]
    folders = [folder for folder in name.parent.parts if not _FAMILY.fullmatch(folder.lower())]
    if file == "benign_traffic.csv":
        return folders[-1], "benign"
    if not re.fullmatch(rf"({_ATTACKS})\.csv", file):
        return None
    if family := _FAMILY.fullmatch(name.parent.name.lower()):
        return folders[-1], f"{family[1]}.{name.stem.lower()}"
    raise InputError(
        f"{name}: cannot tell Gafgyt from Mirai, as both have a scan.csv and a udp.csv. Unpack "
        "each archive into a folder of its own name, gafgyt_attacks or mirai_attacks."
    )


def _to_parquet(name: PurePosixPath, file: Path, target: Path) -> int:
    """Converts one file, with its columns put in the usual order, and counts its rows."""
    try:
        columns = read_columns(open_source(file))
    except InputError as error:
        raise InputError(f"{name}: {str(error).removeprefix(str(file)).lstrip(': ')}") from error
    found = {column.casefold(): cells for column, cells in columns.items()}
    if odd := sorted(found.keys() ^ {column.casefold() for column in NBAIOT_COLUMNS}):
        verb = "has the extra" if odd[0] in found else "lacks the"
        raise InputError(f"{name}: its columns are not N-BaIoT's 115; it {verb} column {odd[0]!r}.")
    rows = len(next(iter(found.values())))
    numbers = {}
    for column in NBAIOT_COLUMNS:
        cells = found[column.casefold()]
        if cells.dtype.kind != "f" or not np.isfinite(cells).all():
            raise InputError(
                f"{name}: column {column} has cells that are not numbers; is it damaged?"
            )
        numbers[column] = cells.astype(np.float32)
    parquet.write_table(pa.table(numbers), target, use_dictionary=False)
    return rows

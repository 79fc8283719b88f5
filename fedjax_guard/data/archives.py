"""Walks the tables of a folder or an archive, through the archives inside it."""

import functools
import glob
import lzma
import re
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path, PurePosixPath

from fedjax_guard.errors import InputError

SUFFIXES = (".zip", ".rar")
_MAX_DEPTH = 3
_MAX_MEMBER_BYTES = 32 * 2**30
_BLOCK_BYTES = 2**20
_RAR_END = re.compile(rb"\x7b..[\x07-\x14]\x00|\x1d\x77\x56\x51\x03\x05", re.DOTALL)  # 4 or 5
_FILES_IN_WHOLE_RAR = 5  # each of N-BaIoT's holds five attacks

Files = Generator[tuple[PurePosixPath, Path], None, None]
_Entries = Iterator[tuple[str, Iterator[bytes]]]


def listing(path: Path, endings: tuple[str, ...]) -> list[Path]:
    """Lists the files with one of the `endings` and then the archives that a path holds, or is."""
    files = [path]
    if path.is_dir():  # Path.rglob would pass over folders that are links
        files = sorted(path / n for n in glob.glob("**", root_dir=path, recursive=True))  # noqa: PTH207
    wanted = [f for f in files if f.is_file() and _wanted(f.parts[-2:], endings)]
    return sorted(wanted, key=lambda file: file.suffix.lower() in SUFFIXES)


def walk(path: Path, endings: tuple[str, ...], scratch: Path | None = None) -> Files:
    """Yields each such file's name, as if archives were folders, and a path that holds it for now.

    Members are unpacked one at a time under `scratch`. Their names never become paths on disk.
    """

    def visit(name: PurePosixPath, file: Path, depth: int) -> Files:
        if name.suffix.lower() not in SUFFIXES:
            yield name, file
            return
        if depth == _MAX_DEPTH:
            raise InputError(f"{name}: archives are nested more than {_MAX_DEPTH} deep.")
        for member, unpacked in _members(name, file, endings, scratch):
            yield from visit(member, unpacked, depth + 1)

    for file in listing(path, endings):
        yield from visit(PurePosixPath(file.as_posix()), file, 0)


def _wanted(parts: tuple[str, ...], endings: tuple[str, ...]) -> bool:
    hidden = parts[-1].startswith(".") or "__MACOSX" in parts
    return not hidden and parts[-1].lower().endswith((*endings, *SUFFIXES))


def _members(
    name: PurePosixPath, file: Path, endings: tuple[str, ...], scratch: Path | None
) -> Files:
    with file.open("rb") as start:
        entries = _rar_entries if start.read(4) == b"Rar!" else _zip_entries
    for inner, blocks in entries(name, file):
        member = name / inner.replace("\\", "/").lstrip("/")
        if not _wanted(member.parts, endings):
            continue
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            unpacked = Path(folder) / f"member{member.suffix.lower()}"
            with unpacked.open("wb") as out:
                for block in blocks:
                    out.write(block)
                    if out.tell() > _MAX_MEMBER_BYTES:
                        raise InputError(f"{member}: unpacks to more than 32 GiB. Unpack it first.")
            yield member, unpacked


def _damaged(name: PurePosixPath, cause: object) -> InputError:
    return InputError(f"{name}: the archive is damaged or unsupported ({cause}).")


def _zip_entries(name: PurePosixPath, file: Path) -> _Entries:
    """Goes by the zip's index. libarchive does without one, and so can miss that files are gone."""
    damage = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError

    def blocks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
        try:
            with archive.open(entry) as member:
                yield from iter(functools.partial(member.read, _BLOCK_BYTES), b"")
        except damage as error:
            raise _damaged(name, error) from error

    try:
        with zipfile.ZipFile(file) as archive:
            end = _tail(file, 22 + len(archive.comment))
            listed = len(archive.infolist()), 0xFFFF  # the latter leaves the count to ZIP64
            if end.startswith(b"PK\5\6") and int.from_bytes(end[10:12], "little") not in listed:
                raise _damaged(name, "its index has lost files")
            for entry in archive.infolist():
                archive.open(entry).close()  # checks its name, before it is passed over by name
                if not entry.is_dir():
                    yield entry.filename, blocks(archive, entry)
    except (*damage, UnicodeDecodeError) as error:
        raise _damaged(name, error) from error


def _rar_entries(name: PurePosixPath, file: Path) -> _Entries:
    try:
        import libarchive  # needs a system library, which nothing else does
    except (OSError, AttributeError, TypeError) as error:
        raise InputError(
            f"{name}: reading RAR archives needs the libarchive library. Install it (Debian: "
            "libarchive13; macOS: brew install libarchive), or unpack the files yourself."
        ) from error

    def blocks(entry: libarchive.ArchiveEntry, expected: int | None) -> Iterator[bytes]:
        checksum = 0
        try:
            for block in entry.get_blocks(_BLOCK_BYTES):
                checksum = 0 if expected is None else zlib.crc32(block, checksum)
                yield block
        except libarchive.ArchiveError as error:
            raise _damaged(name, error.msg) from error
        if expected not in (None, checksum):
            raise _damaged(name, f"wrong checksum of {entry.pathname}")

    count, checksums = 0, _stored_checksums(file)
    try:
        with libarchive.file_reader(str(file)) as archive:
            for number, entry in enumerate(archive):
                if entry.isfile:
                    count += 1
                    yield str(entry.pathname), blocks(entry, checksums.get(number))
    except libarchive.ArchiveError as error:
        raise _damaged(name, error.msg) from error
    # libarchive takes a cut between two files for the end. The end mark alone cannot decide, as
    # the format lets a writer leave it out.
    if count < _FILES_IN_WHOLE_RAR and not _RAR_END.search(_tail(file, 20)):
        raise _damaged(name, f"it breaks off after {count} files")


def _stored_checksums(file: Path) -> dict[int, int]:
    """Gives the CRC of each uncompressed member of a RAR 4, which libarchive does not check."""
    layout, members = struct.Struct("<2xBHHI5xI5xB"), []
    with file.open("rb") as rar:
        if rar.read(7) != b"Rar!\x1a\x07\x00":
            return {}
        while len(head := rar.read(layout.size)) == layout.size:
            kind, flags, size, packed, checksum, method = layout.unpack(head)
            if kind == 0x74:
                members.append(checksum if method == 0x30 else None)
            has_data = kind == 0x74 or flags & 0x8000
            rar.seek(max(size, 7) + (packed if has_data else 0) - layout.size, 1)
    return {number: checksum for number, checksum in enumerate(members) if checksum is not None}


def _tail(file: Path, count: int) -> bytes:
    with file.open("rb") as end:
        end.seek(max(file.stat().st_size - count, 0))
        return end.read()

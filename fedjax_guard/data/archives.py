"""Walks the CSV files of a folder or an archive, through the archives inside it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from fedjax_guard.errors import InputError

SUFFIXES = (".zip", ".rar")
_MAX_DEPTH = 3
_MAX_MEMBER_BYTES = 8 * 2**30


def listing(path: Path) -> list[Path]:
    """Lists the CSV files and then the archives that a path holds, or is."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    wanted = [f for f in files if f.is_file() and _wanted(f.relative_to(path.parent).parts[-2:])]
    return sorted(wanted, key=lambda file: file.suffix.lower() in SUFFIXES)


def csv_files(path: Path, scratch: Path) -> Iterator[tuple[PurePosixPath, Path]]:
    """Yields each CSV file's name, as if archives were folders, and a path that holds it for now.

    Members are unpacked one at a time under `scratch`. Their names never become paths on disk.
    """
    for file in listing(path):
        yield from _walk(PurePosixPath(file.as_posix()), file, scratch, 0)


def _wanted(parts: tuple[str, ...]) -> bool:
    hidden = parts[-1].startswith(".") or "__MACOSX" in parts
    return not hidden and parts[-1].lower().endswith((".csv", *SUFFIXES))


def _walk(
    name: PurePosixPath, file: Path, scratch: Path, depth: int
) -> Iterator[tuple[PurePosixPath, Path]]:
    if name.suffix.lower() not in SUFFIXES:
        yield name, file
        return
    if depth == _MAX_DEPTH:
        raise InputError(f"{name}: archives are nested more than {_MAX_DEPTH} deep.")
    for member, unpacked in _members(name, file, scratch):
        yield from _walk(member, unpacked, scratch, depth + 1)


def _members(
    name: PurePosixPath, file: Path, scratch: Path
) -> Iterator[tuple[PurePosixPath, Path]]:
    try:
        import libarchive  # needs a system library, which nothing else does
    except (OSError, AttributeError, TypeError) as error:
        raise InputError(
            f"{name}: reading archives needs the libarchive library. Install it (Debian: "
            "libarchive13; macOS: brew install libarchive), or unpack the files yourself."
        ) from error
    try:
        with libarchive.file_reader(str(file)) as archive:
            for entry in archive:
                member = name / str(entry.pathname).replace("\\", "/").lstrip("/")
                if not entry.isfile or not _wanted(member.parts):
                    continue
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    unpacked = Path(folder) / f"member{member.suffix.lower()}"
                    with unpacked.open("wb") as out:
                        for block in entry.get_blocks(2**20):
                            out.write(block)
                            if out.tell() > _MAX_MEMBER_BYTES:
                                raise InputError(f"{member}: unpacks to more than 8 GiB.")
                    yield member, unpacked
    except libarchive.ArchiveError as error:
        raise InputError(f"{name}: the archive is damaged or unsupported ({error.msg}).") from error

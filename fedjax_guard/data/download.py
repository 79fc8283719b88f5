"""Fetches a large file once, whole and checked."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically

_TIMEOUT_SECONDS = 60


class Remote(NamedTuple):
    """A published file: its address, its size in bytes and its SHA-256."""

    url: str
    size: int
    sha256: str


def download(remote: Remote, path: Path, on_bytes: Callable[[int, int], None]) -> Path:
    """Gives `path`, after fetching it if it is not there. Only a verified file ever is.

    Args:
        remote: What to fetch.
        path: Where it is kept.
        on_bytes: Told the bytes so far and the bytes in all.
    """
    if path.exists() and path.stat().st_size == remote.size:
        return path

    import requests  # here, as few runs download

    digest, received = hashlib.sha256(), 0
    advice = "Try again, or fetch the file yourself and pass its path as --data."
    try:
        with (
            atomically(path) as scratch,
            scratch.open("wb") as out,
            requests.get(remote.url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
        ):
            response.raise_for_status()
            for block in response.iter_content(2**20):
                digest.update(block)
                received += out.write(block)
                on_bytes(received, remote.size)
                if received > remote.size:
                    break
            if received < remote.size:
                raise InputError(
                    f"{remote.url}: the download is truncated, {received:,} bytes of "
                    f"{remote.size:,}. {advice}"
                )
            if digest.hexdigest() != remote.sha256:
                raise InputError(f"{remote.url}: wrong checksum, not {remote.sha256}. {advice}")
    except requests.exceptions.ChunkedEncodingError as error:
        raise InputError(f"{remote.url}: the download is truncated. {advice}") from error
    except requests.RequestException as error:
        raise InputError(f"{remote.url}: cannot be downloaded ({error}). {advice}") from error
    return path

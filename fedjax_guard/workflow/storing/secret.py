"""A private run's secret on disk. It lies with the checkpoints, and goes when they do."""

import hmac

from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.private.secrecy import SECRET_BYTES
from fedjax_guard.workflow.storing.checkpoints import Checkpoints

_SECRET, _SEAL = "secret", "seal"


def keep_secret(checkpoints: Checkpoints, secret: bytes, noise_seed: str | None) -> None:
    """Stores the secret, in a folder that only its owner can read."""
    if not hosts.is_first():
        return
    checkpoints.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, content in ((_SECRET, secret), (_SEAL, _seal(secret, noise_seed))):
        with atomically(checkpoints.folder / name) as scratch:
            scratch.write_bytes(content)


def recall_secret(checkpoints: Checkpoints, noise_seed: str | None) -> bytes | None:
    """Gives the secret of a stopped run. With another, its summaries would be paid for twice.

    The seed must be the one that it began with, or its record would misstate who knows its noise.
    """

    def read() -> str:
        path, seal = checkpoints.folder / _SECRET, checkpoints.folder / _SEAL
        if not path.is_file() or len(secret := path.read_bytes()) != SECRET_BYTES:
            raise InputError(f"{path}: missing or damaged, so the run cannot resume. Start anew.")
        # Release 0.3 left no seal.
        if seal.is_file() and (sealed := seal.read_bytes()) != _seal(secret, noise_seed):
            began = "without one" if sealed == _seal(secret, None) else "with one"
            raise InputError(
                f"--noise_seed differs from that of the stopped run in {checkpoints.folder}, which "
                f"began {began}. Resume it as it began, or name another --out."
            )
        return secret.hex()

    return bytes.fromhex(hosts.from_first(read)) if checkpoints.rounds_done else None


def _seal(secret: bytes, noise_seed: str | None) -> bytes:
    """Lets a seed be recognised without being stored."""
    return hmac.digest(secret, ascii(noise_seed).encode(), "sha256")

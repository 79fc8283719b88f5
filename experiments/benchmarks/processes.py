"""Starts the processes that are measured, ours and the peers'."""

import hashlib
import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fedjax_guard.errors import InputError
from fedjax_guard.files import cache_folder

_HERE = Path(__file__).parent
# The wheel carries the folder inside this package; a checkout has it at the top.
_ADAPTERS = (
    _HERE / "third_party" if (_HERE / "third_party").is_dir() else _HERE.parents[1] / "third_party"
)
# Settings that would hold one side back, such as a forced BLAS kernel, or warm a cold start.
_UNSET = (
    "JAX_COMPILATION_CACHE_DIR",
    "XLA_FLAGS",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
)


def ours(scratch: Path, probe: str, *arguments: object, module: str = "probes") -> Any:
    """Runs a probe in a new process, with a cache in `scratch`, and gives its figures."""
    words = [
        sys.executable,
        "-m",
        f"experiments.benchmarks.{module}",
        probe,
        json.dumps(arguments, default=str),
    ]
    return json.loads(_output(words, FEDJAX_GUARD_CACHE=str(scratch / "cache")).splitlines()[-1])


def command(
    scratch: Path, module: str, arguments: list[str], out: Path | None = None
) -> dict[str, float]:
    """Times a command from start-up to its end, with nothing of an earlier one left at `out`."""
    out = out or scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    started = time.time()
    figures = ours(scratch, "command", module, [*arguments, f"--out={out}"], module="stopwatch")
    moments = {"first_round": figures.get("first_round", math.nan), "seconds": time.time()}
    return figures | {name: moment - started for name, moment in moments.items()}


def gib(figures: dict[str, float]) -> str:
    """Writes a process's peak memory."""
    return f"{figures['peak'] / 2**30:.2f}"


def peer(name: str, *arguments: object) -> Any:
    """Runs a peer's adapter, and gives its figures."""
    return json.loads(_output([*_adapter(name), *arguments]).splitlines()[-1])


def converse(name: str, answer: Callable[[Any], object], *arguments: object) -> None:
    """Runs a peer's adapter, and sends it the answer to each line of JSON that it prints."""
    words, pipe = list(map(str, (*_adapter(name), *arguments))), subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) as process:
        for line in process.stdout or ():
            print(answer(json.loads(line)), file=process.stdin, flush=True)
    if process.returncode:
        raise InputError(f"{' '.join(words)} failed (--nopeers runs ours alone).")


def _adapter(name: str) -> tuple[Path, Path]:
    """Gives the Python of a peer's own environment, which is built on first use, and its script."""
    requirements = _ADAPTERS / f"{name}.txt"
    folder = (
        cache_folder()
        / "peers"
        / f"{name}-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}"
    )
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        print(f"Installing {name} into {folder}", file=sys.stderr)
        _output([sys.executable, "-m", "venv", "--clear", folder])
        _output([python, "-m", "pip", "install", "--quiet", "--requirement", requirements])
        (folder / "ready").touch()
    return python, _ADAPTERS / f"drive_{name}.py"


def _output(command: list[Any], **settings: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    words = list(map(str, command))
    done = subprocess.run(
        words, env=environment | settings, capture_output=True, text=True, check=False
    )
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        raise InputError(f"{' '.join(words)} failed: {cause} (--nopeers runs ours alone).")
    return done.stdout

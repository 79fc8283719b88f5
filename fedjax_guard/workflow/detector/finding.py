"""Finds a run's detector in a folder of results."""

import json
import os
from pathlib import Path
from typing import Any

from fedjax_guard.errors import InputError, suggest
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.detector import storage
from fedjax_guard.workflow.detector.record import Detector


def load_detector(
    model: str | os.PathLike, run: str | int | None = None, *, model_code: str | None = None
) -> Detector:
    """Opens a saved detector. Nothing in the folder is unpickled, imported or run.

    Args:
        model: A folder of results, or one of the files in its `detectors/`.
        run: In a folder of several runs, one's name, or its place in `results.json` from 0.
        model_code: For a model of your own, its `module:name`, which is then imported.

    Raises:
        InputError: There is no such detector, or it cannot be read.
    """
    return storage.load(detector_path(model, run), model_code)


def detector_path(model: str | os.PathLike, run: str | int | None) -> Path:
    """Gives the file that `load_detector` reads."""
    path = Path(model).expanduser()
    if not path.exists():
        raise InputError(f"--model={model}: no such folder. Name the one that `train` wrote.")
    if path.is_file():
        if run is not None:
            raise InputError(f"--run={run} picks from a folder, but --model={model} is a file.")
        return path
    try:
        runs = {r["name"]: r for r in json.loads((path / "results.json").read_bytes())["runs"]}
        chosen = runs[_pick(list(runs), None if run is None else str(run), path)]
        if chosen.get("detector_file") is None:
            raise InputError(f"--model={model}: {_why_none(chosen)}")
        file = path / chosen["detector_file"]
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(
            f"--model={model}: holds no readable results.json. Name the folder that `train` wrote."
        ) from None
    if not file.is_file():
        raise InputError(f"--model={model}: {chosen['detector_file']} is missing from it.")
    return file


def _pick(names: list[str], run: str | None, folder: Path) -> str:
    if not names:
        raise InputError(f"--model={folder}: holds no finished run. Run its command again first.")
    if run is None and len(names) > 1:
        raise InputError(
            f"--model={folder}: holds {len(names):,} runs. Pick one with --run, by its name or its "
            f"place from 0. {suggest('', map(repr, names))}"
        )
    if run is None or run in names:
        return run or names[0]
    if run.isdecimal() and int(run) < len(names):
        return names[int(run)]
    raise InputError(f"--run={run}: no such run in {folder}. {suggest(run, names)}")


def _why_none(run: dict[str, Any]) -> str:
    config = run["config"]
    if config.get("algorithm") == "local":
        return "--algorithm=local is a baseline with one model a client, so it saves no detector."
    if config["model"] not in parts.PARTS["model"] and config.get("algorithm") == "pooled":
        return (
            f"{config['model']} saved no detector. A scikit-learn classifier never does, since "
            "only a pickle could hold it."
        )
    return "its release, 0.2.0 or earlier, saved no detector. Train it again with a new --out."

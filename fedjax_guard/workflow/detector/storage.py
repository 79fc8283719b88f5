"""A detector's file: NumPy arrays and one JSON description in a zip. It holds no code.

`docs/detectors.md` describes the format.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from fedjax_guard import __version__
from fedjax_guard.data.encoding import Encoding
from fedjax_guard.data.scaling import Scaler
from fedjax_guard.defenses.cell_model import CellModel
from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.detector.classifier import Classifier, blank_variables
from fedjax_guard.workflow.detector.record import Detector, Reading
from fedjax_guard.workflow.preparing.inputs import Inputs

FORMAT_VERSION = 1
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError),
    *(LookupError, ValueError, TypeError, AttributeError, MemoryError),
)
Arrays = Mapping[str, np.ndarray]


def save(detector: Detector, path: Path) -> None:
    """Writes a detector, whole or not at all."""
    numbers, scaler, encoding = detector.inputs
    description = {
        "format_version": FORMAT_VERSION,
        "release": __version__,
        "classes": detector.classes,
        "benign": detector.benign,
        "reading": detector.reading._asdict(),
        "numbers": numbers,
        "categories": encoding.categories,
        "scaler_extends": scaler.extends,
        "model": detector.classifier.name,
        "model_options": detector.classifier.options,
        "backdoor_guard": detector.backdoor_guard,
    }
    arrays: dict[str, Any] = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "scaler/sizes": np.array([len(knots) for knots in scaler.inputs], np.int32),
        "scaler/inputs": np.concatenate([[], *scaler.inputs]),
        "scaler/outputs": np.concatenate([[], *scaler.outputs]),
        "scaler/fill": scaler.fill,
        **_named("variables", detector.classifier.variables),
        **_named("cells", detector.cells),
        **_named("limits", detector.limits),
    }
    with atomically(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load(path: Path, model_code: str | None = None) -> Detector:
    """Reads a detector. A user's `module:name` is imported only if `model_code` names it."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                description = json.loads(arrays["description"].tobytes())
                if (version := description["format_version"]) != FORMAT_VERSION:
                    raise InputError(
                        f"{path} holds a detector in format {version}, of a later release. This "
                        f"one reads format {FORMAT_VERSION}: upgrade fedjax-guard."
                    )
                return _detector(description, arrays, _model_name(description, model_code))
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is damaged or not a detector ({str(error)[:200]}). Copy it again, or "
                "train into a new folder."
            ) from error


def _model_name(description: dict[str, Any], model_code: str | None) -> str:
    name = description["model"]
    if name in parts.PARTS["model"]:
        if model_code is not None:
            raise InputError(f"--model_code={model_code}: this detector is our {name}. Drop it.")
        return name
    if model_code is None:
        raise InputError(
            f"This detector's model is someone's own code, {name!r}, which is never imported "
            "unasked. If you have that module and trust it, name it with --model_code=module:name."
        )
    return model_code


def _detector(description: dict[str, Any], arrays: Arrays, model: str) -> Detector:
    classes, benign = _names(description["classes"]), description["benign"]
    inputs, guard = _inputs(description, arrays), description["backdoor_guard"]
    width = len(inputs.numbers)
    cells = _cells(arrays, width) if "cells/mean" in arrays else None
    limits = _array(arrays, "limits", (width,)) if "limits" in arrays else None
    _require(benign in classes or (benign is None and guard != "cells"), "the benign class")
    _require(cells is not None or (guard == "none" and limits is None), "the cell model")
    try:  # a config admits none but our own recipes
        config = Config(**description["reading"], backdoor_guard=guard)
    except InputError as error:
        raise ValueError(error) from error
    options = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in description["model_options"].items()
    }
    _require(options.get("num_classes", len(classes)) == len(classes), "the number of classes")
    blank = blank_variables(model, options, len(inputs.owners))
    variables = jax.tree.unflatten(
        jax.tree.structure(blank), _weights(arrays, _named("variables", blank), model)
    )
    classifier = Classifier(model, options, variables)
    return Detector(classes, benign, Reading.of(config), inputs, classifier, guard, cells, limits)


def _inputs(description: dict[str, Any], arrays: Arrays) -> Inputs:
    numbers = _names(description["numbers"])
    sizes = _array(arrays, "scaler/sizes", (len(numbers),))
    _require(bool((sizes > description["scaler_extends"]).all()), "the scaler")
    inputs, outputs = (
        np.split(_array(arrays, f"scaler/{name}", (sizes.sum(),)), np.cumsum(sizes))[:-1]
        for name in ("inputs", "outputs")
    )
    fill = _array(arrays, "scaler/fill", (len(numbers),))
    categories = {name: _names(values) for name, values in description["categories"].items()}
    return Inputs(
        numbers, Scaler(inputs, outputs, description["scaler_extends"], fill), Encoding(categories)
    )


def _cells(arrays: Arrays, width: int) -> CellModel:
    levels = len(arrays["cells/levels"])
    shapes = (width,), (width,), (width, width), (width, width), (levels, width)
    named = zip(CellModel._fields, shapes, strict=True)
    return CellModel(*(_array(arrays, f"cells/{name}", shape) for name, shape in named))  # type: ignore[arg-type]


def _weights(arrays: Arrays, blank: dict[str, Any], model: str) -> list[np.ndarray]:
    stored = {name: arrays[name] for name in arrays if name.startswith("variables/")}
    shapes, wanted = ({name: a.shape for name, a in each.items()} for each in (stored, blank))
    if odd := shapes.items() ^ wanted.items():
        raise InputError(
            f"The detector's weights do not fit the model {model}, at {min(odd)[0]}: the file is "
            "damaged, or the model's code has changed since training."
        )
    # NumPy stores a type that it lacks, such as bfloat16, as plain bytes.
    return [
        stored[name].view(leaf.dtype) if stored[name].dtype.kind == "V" else _array(stored, name)
        for name, leaf in blank.items()
    ]


def _named(prefix: str, tree: Any) -> dict[str, Any]:
    """Names each leaf by its path."""
    return {
        f"{prefix}/{jax.tree_util.keystr(path, simple=True, separator='/')}".rstrip("/"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _array(arrays: Arrays, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    array = arrays[name]
    _require(array.dtype.kind in "biuf" and shape in (None, array.shape), name)
    return array


def _names(values: Any) -> tuple[str, ...]:
    _require(isinstance(values, list) and all(isinstance(v, str) for v in values), "a name")
    return tuple(values)


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} does not fit the rest")

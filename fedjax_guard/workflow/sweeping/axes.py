"""Reads the lists of values that a sweep crosses.

Commas separate alternatives, and brackets hold one value that has commas of its own. A slash would
not do, since columns have names such as `Flow Bytes/s`.
"""

import dataclasses
import itertools
import math
import os
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from fedjax_guard.errors import InputError, suggest
from fedjax_guard.workflow.config import SECTIONS, Config
from fedjax_guard.workflow.options import PATH, TEXT, as_text, option, read_fields, whole

MOST_RUNS = 10_000
Axes = dict[str, tuple]
"""Each flag's values."""

_FIELDS = {field.name: field for section in SECTIONS for field in dataclasses.fields(section)}
_ITEM = re.compile(r",(?:\s*\[(?P<held>(?:[^][]|\[[^][]*\])*)\]\s*(?=,|$)|(?P<bare>[^,]*))")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepOptions:
    """The sweep."""

    seeds: int | None = option(
        None, whole(1, 1000), "Repeat each cell with this many seeds, from --seed on."
    )
    baseline: str | None = option(
        None,
        TEXT._replace(expects="VALUE, or FLAG=VALUE,FLAG=VALUE"),
        "What differences are taken from. Unset: the first defence, or else the first cell.",
    )

    def __post_init__(self) -> None:
        read_fields(self)


def require_options(names: Iterable[str]) -> None:
    """Refuses a name that is no field of `Config`."""
    for name in names:
        if name not in _FIELDS:
            raise InputError(f"{name}: no such option. {suggest(str(name), _FIELDS)}")


def read_axes(config: Config, lists: Mapping[str, Any], seeds: int | None) -> Axes:
    """Checks each flag's values, and puts the flags in the pipeline's order. `seed` is always one.

    Example:
        >>> read_axes(Config(), {"hidden": "[8,4],[8]", "scaler_guard": "true,false"}, seeds=2)
        {'seed': (0, 1), 'scaler_guard': (True, False), 'hidden': ((8, 4), (8,))}
    """
    require_options(lists)
    lists = {"seed": config.seed, **lists}
    listed = {flag: _alternatives(flag, lists[flag]) for flag in _FIELDS if flag in lists}
    if len(listed.get("out", ())) > 1:
        raise InputError("--out: a sweep writes one folder. Give one value.")
    if seeds is not None:
        if len(listed["seed"]) > 1:
            raise InputError(f"--seeds={seeds}, but --seed lists the seeds already. Drop one.")
        (first,) = _read("seed", listed["seed"])
        listed["seed"] = list(range(first, first + seeds))
    if (runs := math.prod(map(len, listed.values()))) > MOST_RUNS:
        sizes = " × ".join(f"{len(v):,} of --{flag}" for flag, v in listed.items() if len(v) > 1)
        raise InputError(f"{sizes} make {runs:,} runs. A sweep holds {MOST_RUNS:,}: split it up.")
    return {flag: _read(flag, values) for flag, values in listed.items()}


def read_baseline(baseline: str | Mapping[str, Any], axes: Axes) -> dict[str, Any]:
    """Finds among the axes the values that a baseline names.

    Example:
        >>> axes = {"attack": ("none", "sparse_noise"), "rounds": (1, 2)}
        >>> read_baseline("none", axes), read_baseline("rounds=2,attack=none", axes)
        ({'attack': 'none'}, {'rounds': 2, 'attack': 'none'})
    """
    named = _named_in(baseline, axes) if isinstance(baseline, str) else baseline
    found = {}
    for flag, given in named.items():
        if flag not in axes:
            advice = suggest(flag, axes) if axes else "No flag is."
            raise InputError(f"--baseline: --{flag} is not swept. {advice}")
        value, *others = _read(flag, _split(flag, given) if isinstance(given, str) else [given])
        swept = {label(each): each for each in axes[flag]}
        if others or label(value) not in swept:
            choices = ", ".join(swept)
            raise InputError(f"--baseline: {flag}={as_text(given)} is not one of {choices}.")
        found[flag] = swept[label(value)]
    return found


def label(value: Any) -> str:
    """Writes one value as it would stand in a list of alternatives."""
    if isinstance(value, float):
        return f"{value + 0:.12g}"  # hides the rounding in 3 * 0.1, and the sign of -0.0
    text = "unset" if value is None else as_text(value)
    return f"[{text}]" if isinstance(value, tuple) or "," in text else text


def spell(values: Mapping[str, Any]) -> str:
    """Writes some flags' values, such as `attack=none hidden=[8,4]`."""
    return " ".join(f"{flag}={label(value)}" for flag, value in values.items())


def _alternatives(flag: str, given: Any) -> list:
    if isinstance(given, str):
        return _split(flag, given)
    if not isinstance(given, Iterable):
        return [given]
    values = list(itertools.islice(given, MOST_RUNS + 1))
    if not 0 < len(values) <= MOST_RUNS:
        raise InputError(f"--{flag}: give from 1 to {MOST_RUNS:,} values.")
    return values


def _split(flag: str, text: str) -> list[str]:
    """Splits a flag's text, unless `train` would have a use for all of it."""
    field, items = _FIELDS[flag], list(_ITEM.finditer(f",{text}"))
    is_list = tuple in map(typing.get_origin, (field.type, *typing.get_args(field.type)))
    # Unlike Path's methods, these take a name that is too long, or `~nobody`, for no file.
    is_file = field.metadata["kind"] is PATH and os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
    is_plain = all(item["held"] is None for item in items)
    if flag == "out" or is_file or (is_plain and (is_list or "," not in text)):
        return [text]
    if any(item["held"] is None and not item["bare"].strip() for item in items):
        raise InputError(f"--{flag}={text}: one of the values is empty. Remove the spare comma.")
    return [item["bare"].strip() if item["held"] is None else item["held"] for item in items]


def _read(flag: str, given: list) -> tuple:
    values = {}
    for each in given:
        value = getattr(Config(**{flag: each}), flag)
        if label(value) in values:
            raise InputError(f"--{flag}: {label(value)} is listed twice. Remove one.")
        values[label(value)] = value
    return tuple(values.values())


def _named_in(baseline: str, axes: Axes) -> dict[str, Any]:
    if re.match(r"\w+=", baseline):
        return dict(pair.split("=", 1) for pair in re.split(r"[, ]+(?=\w+=)", baseline))
    holders = {flag: v for flag, values in axes.items() for v in values if label(v) == baseline}
    if len(holders) != 1:
        found = f"a value of --{' and --'.join(holders)}" if holders else "no swept flag's value"
        raise InputError(f"--baseline={baseline}: that is {found}. Write --baseline=FLAG=VALUE.")
    return holders

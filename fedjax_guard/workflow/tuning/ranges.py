"""Reads which flags a search holds fixed, and the values that it may give the others.

A range is a ladder of round numbers. Candidates then repeat, and share compiled code.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.sweeping.axes import Axes, label, read_axes

# Each value of these is compiled, or accounted, anew, so a range doubles from rung to rung.
_COARSE = (
    *("batch_size", "participation", "dropout", "rounds", "local_epochs"),
    *("keep", "bits", "epsilon", "sample_rate", "local_steps", "privacy_clip"),
)
_FINE = ("learning_rate", "proximal", "server_learning_rate", "server_momentum")
_LISTED = ("hidden", "optimizer", "schedule", "compress")
_FINE_RUNGS, _FEWEST_RUNGS = 17, 3
_MOST_SHOWN = 8


def read_ranges(config: Config, ranges: Mapping[str, Any]) -> tuple[Config, Axes]:
    """Gives the config with each flag that has one value, and the values of those that have more.

    Example:
        >>> config, space = read_ranges(Config(), {"rounds": 5, "batch_size": "32..128"})
        >>> config.rounds, space
        (5, {'batch_size': (32, 64, 128)})
    """
    lists = {
        flag: ladder(flag, given) if flag in (*_COARSE, *_FINE) and _is_range(given) else given
        for flag, given in ranges.items()
    }
    axes: Axes = {}
    for flag, given in lists.items():  # one at a time, since they are never crossed
        axes[flag] = read_axes(config, {flag: given}, None)[flag]
    space = {flag: values for flag, values in axes.items() if len(values) > 1}
    if unsearched := space.keys() - {*_COARSE, *_FINE, *_LISTED}:
        raise InputError(
            f"--{min(unsearched)}: tune does not search that flag. Give one value, or compare "
            "values with fedjax-guard sweep."
        )
    # A swarm takes neighbours in a list to be alike.
    space |= {flag: _in_order(space[flag]) for flag in space.keys() - set(_LISTED)}
    held = {flag: values[0] for flag, values in axes.items() if flag not in space}
    return config.replace(**held), dict(sorted(space.items()))


def describe(space: Axes) -> str:
    """Writes the values on offer as flags, and a long ladder by its ends."""
    return " ".join(
        f"--{flag}={label(values[0])}..{label(values[-1])}"
        if len(values) > _MOST_SHOWN and flag not in _LISTED
        else f"--{flag}={','.join(map(label, values))}"
        for flag, values in space.items()
    )


def _in_order(values: tuple) -> tuple:
    return tuple(sorted(values, key=lambda value: value or 0))


def _is_range(given: Any) -> bool:
    return isinstance(given, str) and ".." in given


def ladder(flag: str, text: str) -> tuple:
    """Spreads rungs from one end to the other: evenly in the logarithm, unless the first is 0."""
    ends = text.split("..")
    if len(ends) != 2 or not all(ends) or "..." in text:
        raise InputError(f"--{flag}={text}: write a range as LOW..HIGH.")
    low, high = (getattr(Config().replace(**{flag: end.strip()}), flag) for end in ends)
    if low > high:
        raise InputError(f"--{flag}={text}: the range is reversed. Write {ends[1]}..{ends[0]}.")
    doublings = round(math.log2(high) - math.log2(low)) if low else 0
    count = min(max(doublings + 1, _FEWEST_RUNGS), _FINE_RUNGS) if flag in _COARSE else _FINE_RUNGS
    rungs = (np.geomspace if low else np.linspace)(float(low), float(high), count)[1:-1]
    whole = isinstance(low, numbers.Integral)
    rounded = (round(rung) if whole else float(f"{rung:.2g}") for rung in rungs.tolist())
    return tuple(sorted({low, high, *(rung for rung in rounded if low < rung < high)}))

"""How an option is declared, and how a value for it is read and checked."""

import dataclasses
import math
import numbers
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.errors import InputError, suggest
from fedjax_guard.workflow.parts import OPEN_TO_USERS, PARTS


class Kind(NamedTuple):
    """The values that an option takes.

    Attributes:
        expects: Those values, in words.
        read: Turns a flag's text, or a Python value, into one of them, or raises ValueError.
    """

    expects: str
    read: Callable[[Any], Any]


def option(default: Any, kind: Kind, about: str) -> Any:
    """Declares a field of a config, and with it a flag. A default of None means "adapts"."""
    return dataclasses.field(default=default, metadata={"kind": kind, "about": about})


def read_fields(config: Any) -> None:
    """Checks each field of a frozen dataclass of options, and puts it in its standard form."""
    for field in dataclasses.fields(config):
        value, kind = getattr(config, field.name), field.metadata["kind"]
        if value is None and field.default is None:
            continue
        try:
            object.__setattr__(config, field.name, kind.read(value))
        except (ValueError, TypeError, OverflowError) as error:
            advice = str(error) if isinstance(error, InputError) else f"must be {kind.expects}."
            raise InputError(f"--{field.name}={as_text(value)}: {advice}") from None


def as_text(value: Any) -> str:
    """Writes a value as its flag would."""
    if isinstance(value, tuple | list):
        return ",".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _bounded(expects: str, convert: Callable[[Any], Any], allowed: Callable[[Any], bool]) -> Kind:
    def read(value: Any) -> Any:
        if isinstance(value, bool) or not allowed(number := convert(value)):
            raise ValueError
        return number

    return Kind(expects, read)


def whole(least: int, most: int) -> Kind:
    """Whole numbers in a closed range."""

    def convert(value: Any) -> int:
        if not isinstance(value, str | numbers.Integral):
            raise TypeError
        return int(value)

    return _bounded(
        f"a whole number from {least:,} to {most:,}", convert, lambda x: least <= x <= most
    )


def one_of(*names: str) -> Kind:
    """A few fixed words."""

    def read(value: Any) -> str:
        if value not in names:
            raise InputError(f"unknown choice. {suggest(str(value), names)}")
        return str(value)

    return Kind(" | ".join(names), read)


def part(kind: str) -> Kind:
    """The names of our parts of one kind and, where users may bring theirs, `module:name`."""
    ours = one_of(*PARTS[kind])
    if kind not in OPEN_TO_USERS:
        return ours
    address = re.compile(r"\w[\w.]*:\w[\w.]*")
    return Kind(
        f"{ours.expects} | module:name",
        lambda value: value if address.fullmatch(value) else ours.read(value),
    )


def mixture(kind: Kind) -> Kind:
    """One value, or several joined by `+`."""

    def read(value: Any) -> str:
        values = [kind.read(item.strip()) for item in _read_text(value).split("+")]
        if len(values) > 1 and "none" in values:
            raise InputError("none cannot be mixed with others.")
        return "+".join(values)

    return Kind(f"{kind.expects}; join several with +", read)


def many(kind: Kind) -> Kind:
    """A comma-separated list."""

    def read(value: Any) -> tuple:
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        return tuple(map(kind.read, value if hasattr(value, "__iter__") else [value]))

    return Kind(f"a comma-separated list, each {kind.expects}", read)


def _read_switch(value: Any) -> bool:
    if (word := str(value).lower()) not in ("true", "false", "1", "0", "yes", "no"):
        raise ValueError
    return word in ("true", "1", "yes")


def _read_text(value: Any) -> str:
    if not isinstance(value, str | numbers.Integral | os.PathLike) or value == "":
        raise ValueError
    return str(value)


def _read_path(value: Any) -> str:
    try:
        Path(text := _read_text(value)).expanduser()
    except RuntimeError:
        raise InputError("there is no such user's home. Put ./ before a ~ in a name.") from None
    return text


SWITCH = Kind("true or false", _read_switch)
TEXT = Kind("a name", _read_text)
PATH = Kind("a path", _read_path)
POSITIVE = _bounded("a number above 0", float, lambda x: 0 < x < math.inf)
NUMBER = _bounded("a number", float, math.isfinite)
NOT_NEGATIVE = _bounded("a number from 0", float, lambda x: 0 <= x < math.inf)
SHARE = _bounded("a number from 0 to 1", float, lambda x: 0 <= x <= 1)
SOME = _bounded("a number above 0, at most 1", float, lambda x: 0 < x <= 1)
NOT_ALL = _bounded("a number from 0, below 1", float, lambda x: 0 <= x < 1)
BETWEEN = _bounded("a number above 0, below 1", float, lambda x: 0 < x < 1)

"""Writes a config as a flagfile that `train` reads back unchanged."""

import dataclasses
import re

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import as_text

_LEFT_OUT = ("out", "noise_seed")  # the noise seed is a secret
_NOT_ON_ONE_LINE = re.compile("[\r\n\ud800-\udfff]")


def as_flagfile(config: Config) -> str:
    r"""Writes each option that is not at its default, and refuses one that a line cannot hold.

    Example:
        >>> as_flagfile(Config(rounds=5, hidden=(8, 4), out="here"))
        '--hidden=8,4\n--rounds=5\n'
    """
    lines = []
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if value == field.default or field.name in _LEFT_OUT:
            continue
        text = as_text(value)
        if _NOT_ON_ONE_LINE.search(text) or field.metadata["kind"].read(text.rstrip()) != value:
            raise InputError(
                f"--{field.name}={text!r}: the winner's flagfile cannot hold a line break, a "
                "trailing space, or a comma inside a listed name. Rename it."
            )
        lines.append(f"--{field.name}={text}\n")
    return "".join(lines)

"""Flags and their help, made from dataclasses of options."""

import dataclasses
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from absl import flags

from fedjax_guard.errors import InputError, suggest
from fedjax_guard.workflow.options import SWITCH, as_text

_MARK = "\N{BYTE ORDER MARK}"


class _Switches(flags.ArgumentParser):
    """Reads a switch as absl does, but lets a sweep's list of them through as text."""

    def parse(self, argument: str) -> bool | str:
        return argument if "," in argument else flags.BooleanParser().parse(argument)


def parse(arguments: Sequence[str], sections: Sequence[type]) -> dict[str, str]:
    """Gives the text of each flag that is set, after expanding flagfiles. The last one wins."""
    fields = [field for section in sections for field in dataclasses.fields(section)]
    values = flags.FlagValues()
    for field in fields:
        if field.metadata["kind"] is SWITCH:
            values[field.name] = flags.Flag(_Switches(), None, field.name, None, "", boolean=True)
        else:
            flags.DEFINE_string(field.name, None, "", flag_values=values)
    try:
        _, *stray = values(["", *_unmarked(values.read_flags_from_files(arguments))])
    except flags.UnrecognizedFlagError as error:
        advice = suggest(f"--{error.flagname}", (f"--{field.name}" for field in fields))
        raise InputError(f"--{error.flagname}: no such flag. {advice}") from error
    except (flags.Error, UnicodeDecodeError) as error:
        raise InputError(str(error).removeprefix("ERROR:: ")) from error
    if stray:
        raise InputError(f"{stray[0]}: unexpected argument. Flags are written --name=value.")
    return {name: text for name, text in values.flag_values_dict().items() if text is not None}


def _unmarked(arguments: Sequence[str]) -> Iterator[str]:
    """Drops the byte-order mark that some editors put before a flagfile's first line."""
    for argument in arguments:
        if not argument.startswith(_MARK):
            yield argument
        elif (line := argument.removeprefix(_MARK).strip()) and not line.startswith(("#", "//")):
            yield line


def take(given: dict[str, Any], section: type) -> dict[str, Any]:
    """Removes one section's flags from those that are set, and gives them."""
    names = (field.name for field in dataclasses.fields(section))
    return {name: given.pop(name) for name in names if name in given}


def require(given: dict[str, str], *names: str) -> None:
    """Refuses a command line that lacks one of some flags."""
    if missing := [f"--{name}" for name in names if name not in given]:
        raise InputError(f"{' and '.join(missing)} must be given. --help says more.")


def describe(sections: Sequence[type]) -> str:
    """Writes the help for every flag."""
    lines = [
        "  --flagfile=FILE",
        "      Reads flags from a file, one a line. Later flags override them.",
    ]
    for section in sections:
        lines += ["", f"{(section.__doc__ or '').rstrip('.')}:"]
        for field in dataclasses.fields(section):
            default = "" if field.default in (None, ()) else f"={as_text(field.default)}"
            about = f"{field.metadata['about']} ({field.metadata['kind'].expects})"
            lines += [
                f"  --{field.name}{default}",
                *textwrap.wrap(about, 88, initial_indent=" " * 6, subsequent_indent=" " * 6),
            ]
    return "\n".join(lines)

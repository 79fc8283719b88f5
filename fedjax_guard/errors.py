"""The one error that commands show without a traceback, and users' text in what they write."""

import difflib
import re
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """The data or the options cannot be used. The message says why, and what to change."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Offers the choice nearest to a mistyped word, or else lists the choices.

    Example:
        >>> suggest("lable", ["device", "label"])
        "Did you mean 'label'?"
    """
    names = list(choices)
    if nearest := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {listed(names)}."


def listed(names: Sequence[str]) -> str:
    """Joins names with commas, and leaves out the middle of a long list."""
    return ", ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])


def first_few(names: Sequence[str], most: int) -> str:
    """Joins the first names with commas, and counts the rest.

    Example:
        >>> first_few(["a", "b", "c"], 2)
        'a, b and 1 more'
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    """Writes a number with its noun.

    Example:
        >>> counted(1, "row"), counted(1200, "row")
        ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def inert(cell: str) -> str:
    """Keeps a spreadsheet from running text as a formula. A signed number is none.

    Example:
        >>> inert("=1+2"), inert("-1+2"), inert("-1"), inert("scan")
        ("'=1+2", "'-1+2", '-1', 'scan')
    """
    cell = printable(cell)
    signed = re.fullmatch(r" *[-+]\d*[.,]?\d+([eE][-+]?\d+)? *", cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not signed else cell


def printable(text: str) -> str:
    """Replaces control characters, which could steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\ufffd", text)

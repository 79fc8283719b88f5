"""Reads a column of labels, and merges its classes."""

import fnmatch
from collections.abc import Sequence

import numpy as np

from fedjax_guard.data.categories import Categories, categories, key
from fedjax_guard.errors import InputError, suggest

_TOTALS = ("total", "totals", "grand total", "sum")


def read_labels(column: np.ndarray, label_map: Sequence[str] = ()) -> Categories:
    """Groups the spellings of each class, and renames classes by the first rule that fits.

    `?` is a missing label; words such as `none` may well name a class.

    Args:
        column: The labels.
        label_map: Rules such as `ddos*=flood`. One with nothing after `=` removes the label.

    Example:
        >>> column = np.array(["DDoS-UDP", "ddos-tcp", "Benign", "?"], object)
        >>> read_labels(column, ["ddos*=flood"]).spelt_out().tolist()
        ['flood', 'flood', 'Benign', '']
    """
    found = categories(column)
    rules = [_sides(rule) for rule in label_map]
    return found.renamed(
        [
            "" if name == "?" else next((new for old, new in rules if _fits(name, old)), name)
            for name in found.names
        ]
    )


def check_label_map(label_map: Sequence[str], classes: Sequence[str]) -> None:
    """Refuses a rule that fits none of the classes, which is likely mistyped."""
    for rule in label_map:
        old, _ = _sides(rule)
        if not any(_fits(name, old) for name in classes):
            raise InputError(f"--label_map={rule}: no class is {old!r}. {suggest(old, classes)}")


def rows_of_totals(labels: Categories) -> np.ndarray:
    """Marks a spreadsheet's row of totals, which would be a class of one row."""
    names, codes = labels
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    lone = [code for code, name in enumerate(names) if key(name) in _TOTALS and sizes[code] == 1]
    return np.isin(codes, lone)


def _sides(rule: str) -> tuple[str, str]:
    old, mark, new = rule.rpartition("=") if "=" in rule else rule.rpartition(":")
    if not mark or not old.strip():
        raise InputError(f"--label_map={rule}: write each rule as OLD=NEW, such as ddos*=flood.")
    return old.strip(), new.strip()


def _fits(name: str, pattern: str) -> bool:
    name, pattern = key(name), key(pattern)
    return name == pattern or fnmatch.fnmatchcase(name, pattern.replace("[", "[[]"))

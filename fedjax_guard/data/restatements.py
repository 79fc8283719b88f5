"""Finds columns that say the label again, in more detail (`attack_cat`) or in less (`is_attack`).

Predicting the label well is not enough, since that is what a good feature does. A restatement holds
a few names or codes, follows from the label or decides it, and has one value that means benign.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.leaks import words
from fedjax_guard.data.table import MAX_CLASSES, Table

_NAMES = (
    r"(.* )?(label|attack|malicious|threat|anomaly|intrusion|malware|benign)s?"
    r"( (cat|category|class|type|family|name|id|code|num|flag|\w*encoded|binary|multi\w*|\d))*"
    r"|(sub ?)?(cat|category|class|family|label)|(binary|multi\w*) (class|target)"
)
_NAMES_OF_EITHER = "type|sub ?type|target|outcome|y"
_OF_PACKETS = (
    r"(port|proto|protocol|service)\b|\bp$|^state$|\b(conn state|history|[sd]?ttl|[sd]?win(dow)?"
    r"|[sd]?(pkt|packet|byte)s?|len(gth)?|size|count|ratio|rate|ct|syn|ack|fin|rst|psh|urg|ece|cwr"
    r"|tcp|udp|icmp|arp|dns|dhcp|https?|ssh|ssl|tls|ftp|smtp|irc|telnet|mqtt)\b"
)
_EXACT, _ROUGH = 0.98, 0.5  # the share of errors that go; a telling name allows for wrong labels
_ANCHOR_SHARE = 0.1
_FEWEST_ROWS = 20
_TELLING_ROWS = 2000
_MOST_ROWS = 2**18


def by_name(names: Iterable[str]) -> list[str]:
    """Lists the columns that are named as labels are. No row is read."""
    return [name for name in names if re.fullmatch(_NAMES, words(name))]


def by_cells(table: Table, rows: np.ndarray, benign: str | None) -> list[str]:
    """Lists the columns that restate the label in `rows`."""
    if len(rows) < _FEWEST_ROWS:
        return []
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    classes, labels = table.labels.take(rows)
    large = np.flatnonzero(np.bincount(labels) >= _ANCHOR_SHARE * len(rows))
    anchors = np.array([classes.index(benign)]) if benign in classes else large
    spellings = {words(name) for name in classes}
    beginnings = tuple(f"{name} " for name in spellings if cells.is_word(name))
    one_hot = [name for name in table.names if words(name).removeprefix("is ") in spellings]
    found = []
    for name, codes, are_codes in _few_valued(table, rows):
        measured = re.search(_OF_PACKETS, words(name))
        counts = np.bincount(
            codes * len(classes) + labels, minlength=(codes.max() + 1) * len(classes)
        )
        counts = counts.reshape(-1, len(classes))
        values = table.text[name].names if name in table.text and not measured else ()
        if (
            re.fullmatch(f"{_NAMES}|{_NAMES_OF_EITHER}", words(name))
            or (name in one_hot and len(one_hot) > (len(classes) - 1 if measured else 1))
            or any(f"{words(value)} ".startswith(beginnings) for value in values)
        ):
            restates = _is_rough_copy(counts, named=bool(by_name([name])))
        else:  # a flood may well be all the UDP there is
            restates = not measured and _is_exact_copy(counts, anchors, are_codes)
        if restates:
            found.append(name)
    return found


def _few_valued(table: Table, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yields each column that may name classes, its values' codes, and if those could be names."""
    most = min(MAX_CLASSES, len(rows) // 5)
    for name, column in table.text.items():
        if len((used := column.take(rows)).names) <= most:
            yield name, used.codes + 1, True
    some = table.numbers[rows[:: max(1, len(rows) // _TELLING_ROWS)]]
    for index in np.flatnonzero(((some == some.round()) | np.isnan(some)).all(axis=0)):
        values, codes = np.unique(table.numbers[rows, index], return_inverse=True)
        if len(values) <= most:
            yield table.names[index], codes, not (np.abs(values) > 2 * len(values)).any()


def _is_rough_copy(counts: np.ndarray, named: bool) -> bool:
    least = _ROUGH if named else (_ROUGH + _EXACT) / 2
    return max(_errors_saved(counts), _errors_saved(counts.T)) >= least


def _is_exact_copy(counts: np.ndarray, anchors: np.ndarray, are_codes: bool) -> bool:
    """Judges counts by value and class, where nothing in the column's name says label."""
    decides, follows = (_errors_saved(each) >= _EXACT for each in (counts, counts.T))
    recalled = np.bincount(counts.argmax(axis=1), counts.max(axis=1), counts.shape[1])
    decides &= bool((recalled >= 0.9 * counts.sum(axis=0)).all())
    values = counts[:, anchors].argmax(axis=0)
    shared = counts[values, anchors]
    either = counts[values].sum(axis=1) + counts[:, anchors].sum(axis=0) - shared
    anchored = bool((shared >= _EXACT * either).any())
    return (decides and follows) or (are_codes and anchored and (decides or follows))


def _errors_saved(counts: np.ndarray) -> float:
    """Gives Goodman and Kruskal's λ: the errors in guessing the column that the row saves."""
    blind = counts.sum() - counts.sum(axis=0).max()
    return 1 - (counts.sum() - counts.max(axis=1).sum()) / blind if blind else 0.0

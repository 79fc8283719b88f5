"""Draws a smaller table that keeps every device and class."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from fedjax_guard.data import cells
from fedjax_guard.data.categories import categories, key
from fedjax_guard.data.cells import Cells
from fedjax_guard.data.sources import Source
from fedjax_guard.data.table import Table, members
from fedjax_guard.errors import InputError

_EQUAL_SHARE = 0.1
_Stratum = tuple[str, ...]


def sample_strata(sizes: np.ndarray, max_rows: int | None) -> list[np.ndarray]:
    """Picks `max_rows` rows at random within strata, and gives each stratum's picks in order.

    A tenth of the rows is shared out equally, so that rare strata survive, and the rest in
    proportion. The draw is the same in every run.

    Example:
        >>> [len(rows) for rows in sample_strata(np.array([9000, 990, 10]), 1000)]
        [867, 123, 10]
    """
    if max_rows is None or max_rows >= sizes.sum():
        return [np.arange(size) for size in sizes]
    if max_rows < len(sizes):
        raise InputError(
            f"--max_rows={max_rows}: too few for {len(sizes):,} pairs of device and class, or more."
        )
    floor = np.minimum(sizes, max(1, int(_EQUAL_SHARE * max_rows / len(sizes))))
    spare = np.cumsum(sizes - floor)
    quotas = floor + np.diff(spare * (max_rows - floor.sum()) // spare[-1], prepend=0)
    random = np.random.default_rng(0)
    return [np.sort(random.choice(n, k, replace=False)) for n, k in zip(sizes, quotas, strict=True)]


def sample_table(table: Table, max_rows: int) -> Table:
    """Draws from a table that is in memory."""
    strata = members(table.strata(), np.arange(len(table)))
    picks = sample_strata(np.array([len(rows) for rows in strata]), max_rows)
    kept = np.concatenate([rows[pick] for rows, pick in zip(strata, picks, strict=True)])
    return table.take(np.sort(kept), note_on_sample(max_rows, len(table)))


def note_on_sample(kept: int, rows: int) -> str:
    """Says how many rows were drawn."""
    return f"Sampled {kept:,} rows of {rows:,}, within device and class."


class Sample:
    """A draw within strata from a source of any size, which is read once to count them.

    Attributes:
        rows: How many rows the source has.
        places: The place in the source of each row drawn, once `batches` has run through.
    """

    def __init__(self, source: Source, strata: Sequence[str], max_rows: int) -> None:
        """Counts the rows of each stratum. `strata` names the device's column, and the label's."""
        self._source, self._strata = source, strata
        sizes, self.rows, self.places = collections.Counter[_Stratum](), 0, np.zeros(0, int)
        for batch in source.batches(strata):
            self.rows += len(batch[strata[0]])
            found = self._members(batch)
            sizes.update({each: len(rows) for each, rows in found if each[-1] not in ("", "?")})
            if len(sizes) > max_rows:
                break  # and be refused
        labelled = list(sizes)
        ranks = [categories(np.array(keys, object)).codes for keys in zip(*labelled, strict=True)]
        order = [labelled[index] for index in np.lexsort(ranks[::-1])] if labelled else []
        picks = sample_strata(np.array([sizes[stratum] for stratum in order]), max_rows)
        self._picks = dict(zip(order, picks, strict=True))

    def batches(self, names: Sequence[str]) -> Iterator[Cells]:
        """Yields the rows that were drawn, in order."""
        seen, places = collections.Counter[_Stratum](), []
        for batch in self._source.batches([*names, *self._strata]):
            start, kept = seen.total(), [np.zeros(0, int)]
            for stratum, rows in self._members(batch):
                picks, before = self._picks.get(stratum, kept[0]), seen[stratum]
                first, stop = np.searchsorted(picks, [before, before + len(rows)])
                kept.append(rows[picks[first:stop] - before])
                seen[stratum] += len(rows)
            if len(chosen := np.sort(np.concatenate(kept))):
                places.append(start + chosen)
                yield {name: batch[name].take(chosen) for name in names}
        self.places = np.concatenate(places or [self.places])

    def _members(self, batch: Cells) -> Iterator[tuple[_Stratum, np.ndarray]]:
        """Groups a batch's rows by their stratum."""
        columns = [categories(cells.text(batch[name])) for name in self._strata]
        shape = [len(column.names) + 1 for column in columns]
        codes = np.ravel_multi_index([column.codes + 1 for column in columns], shape)
        for rows in members(codes, np.arange(len(codes))):
            found = [(column.names, column.codes[rows[0]]) for column in columns]
            yield tuple(key(names[code]) if code >= 0 else "" for names, code in found), rows

"""What planning tells the user: what was read, what unset options became, and what may surprise."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from fedjax_guard.data.table import Table
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.adapting import ROWS_A_COLUMN, may_read_rows
from fedjax_guard.workflow.settling.tolerance import caveat

_RARE_SHARE, _RARE_ROWS = 0.01, 30


@dataclasses.dataclass
class Notes:
    """Passes each note on once, however many runs it is true of."""

    progress: Progress
    _said: set[str] = dataclasses.field(default_factory=set)

    def say(self, *notes: str | None) -> None:
        """Says those that are new."""
        for note in filter(None, notes):
            if note not in self._said:
                self._said.add(note)
                self.progress.note(note)


def note_on_table(table: Table) -> str:
    """Says what a run trains and tests on."""
    return (
        f"Using {len(table):,} rows of {table.source}: {len(table.names):,} number columns, "
        f"{len(table.text):,} text columns, {len(table.labels.names):,} classes."
    )


def note_on_rare(classes: tuple[str, ...], counts: np.ndarray) -> str | None:
    """Names the classes whose figures rest on few rows."""
    few = (counts < _RARE_SHARE * counts.sum()) | (counts < _RARE_ROWS)
    rare = [f"{classes[i]} ({counts[i]:,})" for i in np.argsort(counts) if few[i] and counts[i]]
    return f"Rare classes, with their training rows: {', '.join(rare)}." if rare else None


def note_on_second_look(given: Config, config: Config) -> str | None:
    """Says why the default rule lacks its guard against backdoors, unless the user chose so."""
    expected = given.backdoor_guard is None and config.aggregator == "guarded"
    if not expected or config.backdoor_guard != "none" or not may_read_rows(config):
        return None
    if config.benign is None:
        cause = "no class is known to be harmless. Name one with --benign"
    else:
        cause = (
            f"clients have under {ROWS_A_COLUMN} rows a column. --backdoor_guard=cells forces it"
        )
    return f"The second look, which guards against backdoors, is off: {cause}."


def note_on_unset(given: Sequence[Config], settled: Sequence[Config]) -> str | None:
    """Lists the options that no run set, and that became the same in all."""
    adapted = [
        f"--{option}={as_text(value)}"
        for option, value in vars(settled[0]).items()
        if value is not None
        and all(getattr(config, option) is None for config in given)
        and all(getattr(config, option) == value for config in settled)
    ]
    return f"Unset options became {' '.join(adapted)}" if adapted else None


def caveats(given: Config, config: Config, clients: int) -> Iterator[str | None]:
    """Says where a settled `config` does less, or other, than the user's own may suggest."""
    yield note_on_second_look(given, config)
    yield caveat(config, clients)
    if given.epsilon and config.privacy == "none":
        yield "--epsilon does not apply to --privacy=none: that run is not private."
    if given.attackers not in (None, config.attackers):
        yield (
            f"--attackers={given.attackers} became {config.attackers:.4g}: only whole "
            f"clients of the {clients:,} can forge updates."
        )
    if config.split == "time" and not config.time_column:
        yield "With no --time_column, --split=time takes the rows to be in time order."

"""`search.json`: a search's trials. Each step rewrites it, so that a stopped search resumes."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.errors import InputError
from fedjax_guard.files import atomically
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.plain import plain
from fedjax_guard.workflow.sweeping.axes import Axes
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.trials import Trial, best, pareto_front

FORMAT_VERSION = 1


class Search(NamedTuple):
    """A search, finished or not.

    Attributes:
        options: Its options.
        space: The values on offer for each searched flag.
        source: The table that it ran on.
        validation_rows: How many rows the candidates were scored on.
        trials: The untuned run, and then each distinct candidate.
        steps_done: How far it has got.
    """

    options: TuneOptions
    space: Axes
    source: str
    validation_rows: int
    trials: list[Trial]
    steps_done: int = 0

    @property
    def winner(self) -> Trial:
        """The trial of the lowest objective."""
        return best(self.trials)

    @property
    def front(self) -> list[Trial]:
        """The Pareto front of accuracy, ε and bytes."""
        return pareto_front(self.trials)


def write_journal(path: Path, fingerprint: str, search: Search) -> None:
    """Stores a search."""
    content = {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        **search._asdict(),
        "options": vars(search.options),
        "trials": [trial._asdict() for trial in search.trials],
        "winner": search.trials.index(search.winner),
        "front": [search.trials.index(trial) for trial in search.front],
    }
    with atomically(path) as scratch:
        scratch.write_text(json.dumps(plain(content), indent=1), encoding="utf-8")


def read_journal(path: Path, fingerprint: str, search: Search) -> Search:
    """Gives a new search the progress that is stored for it, if there is any."""
    if not path.exists():
        return search
    try:
        stored = json.loads(path.read_bytes())
        if (stored["format_version"], stored["fingerprint"]) == (FORMAT_VERSION, fingerprint):
            trials = list(map(_read_trial, stored["trials"]))
            return search._replace(trials=trials, steps_done=stored["steps_done"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} cannot be read. Remove it, or name another --out.") from None
    raise InputError(
        f"--out={path.parent}: holds another search, with other flags or data. Name another folder."
    )


def _read_trial(stored: dict[str, Any]) -> Trial:
    typed = Config(**stored["flags"])
    return Trial(**stored)._replace(flags={flag: getattr(typed, flag) for flag in stored["flags"]})

"""A whole search: checks, candidates on validation rows, and the winner's one run on test rows."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fedjax_guard.files import atomically
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan
from fedjax_guard.workflow.storing.fingerprints import Identity, identify
from fedjax_guard.workflow.storing.partitions import save_partitions
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.study import carry_out, hold_folder
from fedjax_guard.workflow.tuning.flagfile import as_flagfile
from fedjax_guard.workflow.tuning.journal import Search, read_journal, write_journal
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.problem import Problem, pose
from fedjax_guard.workflow.tuning.proposing import propose
from fedjax_guard.workflow.tuning.ranges import describe
from fedjax_guard.workflow.tuning.scoreboard import Scoreboard
from fedjax_guard.workflow.tuning.trials import best

_RUN, _JOURNAL, _FLAGFILE = "tuned", "search.json", "winner.flags"


class Tuning(NamedTuple):
    """A finished search.

    Attributes:
        folder: Holds `results.json`, `report.html`, `search.json` and the flagfile.
        search: Its `trials`, their `front` and the `winner`, all on validation rows.
        config: The held options with the winner's.
        result: That config's run on all training rows, scored on the test rows.
    """

    folder: Path
    search: Search
    config: Config
    result: Result

    @property
    def flagfile(self) -> Path:
        """The file from which `fedjax-guard train --flagfile` repeats that run."""
        return self.folder / _FLAGFILE


@contextlib.contextmanager
def conduct_search(
    config: Config, ranges: Mapping[str, Any], options: TuneOptions, data: Any, progress: Progress
) -> Iterator[Tuning]:
    """Does what the folder lacks of a search and its winner's run, and then lends it out."""
    problem = pose(config, ranges, options, data, progress)
    identity, (_, searched, dealt) = _identify(problem, options), problem.ground
    search = Search(options, problem.space, searched.table.source, len(dealt.test_rows), [])

    with hold_folder(problem.held, identity) as store:
        journal = store.folder / _JOURNAL
        search = read_journal(journal, identity.fingerprint, search)
        save_partitions([problem.untuned], progress)
        steps = _steps(problem, search, progress)
        while search.steps_done < options.steps:
            search = next(steps)
            write_journal(journal, identity.fingerprint, search)
        winner = problem.held.replace(out=None, **search.winner.flags)
        with atomically(store.folder / _FLAGFILE) as scratch:
            # Without a table's name, `train` would quietly take synthetic traffic.
            named = winner if data is None else winner.replace(data="YOUR_TABLE.csv")
            scratch.write_text(as_flagfile(named), encoding="utf-8")
        plans = plan({_RUN: winner}, None, Progress(), load=lambda *_: problem.untuned.loaded)
        (result,) = carry_out(store, plans, progress).runs
        yield Tuning(store.folder, search, winner, result)


def _identify(problem: Problem, options: TuneOptions) -> Identity:
    facts = identify([problem.untuned]).fingerprint, options, problem.space
    return Identity(hashlib.sha256(repr(facts).encode()).hexdigest())


def _steps(problem: Problem, search: Search, progress: Progress) -> Iterator[Search]:
    """Yields the search after each step. Steps that it has done are replayed from its trials."""
    options, space = search.options, search.space
    board = Scoreboard(problem.ground, space, options, search.trials)
    progress.note(f"Searching {describe(space)}")
    if search.steps_done:
        progress.note(f"The search carries on from step {search.steps_done} of {options.steps}.")
    progress.work(options.search, 0, options.steps, "the untuned run")
    board.score([problem.start], 0)
    for step in propose(options, space, problem.held.seed, board.score):
        status = f"{len(board.trials)} candidates, the best at {best(board.trials).objective:.4f}"
        progress.work(options.search, step, options.steps, status)
        if step > search.steps_done:
            yield search._replace(trials=board.trials, steps_done=step)

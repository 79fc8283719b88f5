"""Checks a search against its data before anything trains, and settles what it is to search."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import SYNTHETIC, Config
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.learners import fits_at_once
from fedjax_guard.workflow.settling.planning import Plan, plan
from fedjax_guard.workflow.settling.settle import settle
from fedjax_guard.workflow.sweeping.axes import Axes
from fedjax_guard.workflow.tuning.flagfile import as_flagfile
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.proposing import optimizer_for
from fedjax_guard.workflow.tuning.ranges import read_ranges
from fedjax_guard.workflow.tuning.space import settle_space, untuned_flags
from fedjax_guard.workflow.tuning.trials import Flags
from fedjax_guard.workflow.tuning.validation import Ground, set_ground

_BY_THE_ROWS = ("frequencies", "balance", "local_epochs", "algorithm", "backdoor_guard")


class Problem(NamedTuple):
    """A search that is ready to start.

    Attributes:
        held: The options that are not searched, as the user gave them.
        start: The flags of the untuned run.
        untuned: That run, planned on the table that the winner will train on.
        ground: The rows that candidates train and are scored on.
        space: The values on offer.
    """

    held: Config
    start: Flags
    untuned: Plan
    ground: Ground
    space: Axes


def pose(
    config: Config, ranges: Mapping[str, Any], options: TuneOptions, data: Any, progress: Progress
) -> Problem:
    """Reads the table, sets validation rows aside, and refuses whatever cannot run."""
    held, given = read_ranges(config, ranges)
    start = untuned_flags(given)
    optimizer_for(options)
    as_flagfile(held)
    public = _needs_public_rows(settle(held.replace(**start)), data)
    (untuned,) = plan({"untuned": held.replace(**start)}, data, progress)
    if fits_at_once(untuned.config, len(untuned.loaded.source["classes"])):
        advice = "--tune_elm searches its settings" if held.model == "elm" else "use GridSearchCV"
        raise InputError(f"--model={held.model} has no rounds to tune: {advice}.")
    held = held.replace(save_partition=None)  # the untuned run's is the one to write
    if public:
        return _on_public_rows(held, given, untuned, options)
    ground = set_ground(held, untuned, options.validation_share)
    adapted = _adapted(untuned.config, ground, start)
    held, ground = held.replace(**adapted), ground._replace(config=ground.config.replace(**adapted))
    return Problem(held, start, untuned, ground, settle_space(ground, given))


def _needs_public_rows(config: Config, data: Any) -> bool:
    """Tells whether the search must run on `--public_data`, and refuses to run on private rows."""
    made_up = data is None and config.data == SYNTHETIC
    if config.guaranteed and not config.public_data and not made_up:
        raise InputError(
            "ε cannot cover tuning on private rows: the winner would depend on every candidate's "
            "run, and on validation rows without noise. Name rows that need no privacy with "
            "--public_data: the search runs on those, and only its winner on the private ones."
        )
    return config.guaranteed and config.public_data is not None


def _on_public_rows(held: Config, given: Axes, untuned: Plan, options: TuneOptions) -> Problem:
    start = untuned_flags(given)
    public = held.replace(data=held.public_data, test_data=None, partition_file=None)
    try:
        (planned,) = plan({"untuned": public.replace(**start)}, None, Progress())
        ground = set_ground(public, planned, options.validation_share)
    except InputError as error:
        raise InputError(f"--public_data, which the search runs on: {error}") from error
    return Problem(held, start, untuned, ground, settle_space(ground, given))


def _adapted(untuned: Config, ground: Ground, start: Flags) -> Flags:
    """Gives what `train` makes of the table, where fewer rows or a set --hidden would undo it."""
    candidates = [ground.settle(start | shape) for shape in ({}, {"hidden": untuned.hidden})]
    return {
        option: getattr(untuned, option) or 0
        for option in _BY_THE_ROWS
        if any(getattr(each, option) != getattr(untuned, option) for each in candidates)
    }

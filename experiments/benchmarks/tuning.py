"""Compares what `tune` finds with what random search and Optuna's TPE do, at the same budget."""

import dataclasses
import functools
import statistics
from pathlib import Path

from experiments.benchmarks.processes import converse
from fedjax_guard.report.tables import Table
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.problem import pose
from fedjax_guard.workflow.tuning.proposing import flags_at, propose
from fedjax_guard.workflow.tuning.scoreboard import Scoreboard
from fedjax_guard.workflow.tuning.trials import Flags

_SEEDS, _ROWS, _ROUNDS = 5, 8000, 8


def tuning(data: str, scratch: Path, peers: bool) -> Table:
    """Compares the results of five seeds. This needs no idle machine, and takes some minutes."""
    options, config = TuneOptions(), Config(data=data, max_rows=_ROWS, rounds=_ROUNDS)
    found = [compare(config.replace(seed=seed), options, peers) for seed in range(_SEEDS)]
    rows = {method: [100 * each[method] for each in found] for method in found[0]}
    return Table(
        "tuning",
        f"The best objective (× 100) of {options.population * options.steps} candidates",
        ["method", *(f"seed {seed}" for seed in range(_SEEDS)), "mean"],
        [[name, *(f"{x:.3f}" for x in (*xs, statistics.fmean(xs)))] for name, xs in rows.items()],
        f"The default search, on {_ROWS:,} rows and for {_ROUNDS} rounds. Lower is better.",
    )


def compare(config: Config, options: TuneOptions, peers: bool) -> dict[str, float]:
    """Gives each method's lowest objective. A candidate that several propose is trained once."""
    problem = pose(config, {}, options, None, Progress())
    space, board = problem.space, Scoreboard(problem.ground, problem.space, options)
    found = {"untuned": board.score([problem.start], 0)}

    def score(method: str, candidates: list[Flags], step: int) -> list[float]:
        objectives = board.score(candidates, step)
        found.setdefault(method, []).extend(objectives)
        return objectives

    for method in (options.search, "random_search"):
        chosen = dataclasses.replace(options, search=method)
        list(propose(chosen, space, config.seed, functools.partial(score, method)))
    if peers:
        sizes = config.seed, options.population * options.steps, *map(len, space.values())
        converse(
            "optuna", lambda cell: score("Optuna's TPE", [flags_at(space, cell)], 1)[0], *sizes
        )
    return {method: min(objectives) for method, objectives in found.items()}

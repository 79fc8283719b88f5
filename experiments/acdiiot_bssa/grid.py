"""The study's runs, and their names."""

import dataclasses
from typing import Any

from experiments.grids import refuse_per_run, repeated, require_values, seeds_option
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.options import many, one_of, option, read_fields, whole
from fedjax_guard.workflow.settling.learners import ELM_SETTINGS, among_models

OURS = "bssa+elm+aoa"
# In an order that lets neighbours share their prepared rows and their selection.
STAGES: dict[str, dict[str, Any]] = {
    "paper": {"scaler": "minmax", "select_features": "sigmoid_bssa", "tune_elm": "aoa"},
    "minmax+elm": {"scaler": "minmax"},
    "sigmoid_bssa+elm": {"select_features": "sigmoid_bssa"},
    "random_masks+elm": {"select_features": "random"},
    "bssa+elm": {"select_features": "bssa"},
    OURS: {"select_features": "bssa", "tune_elm": "aoa"},
    "bssa+elm+random_search": {"select_features": "bssa", "tune_elm": "random_search"},
    "elm+aoa": {"tune_elm": "aoa"},
    "elm": {},
}
BASELINES: dict[str, dict[str, Any]] = {
    **{
        name: {"model": f"experiments.acdiiot_bssa.baselines:{name}"}
        for name in ("forest", "svm", "knn", "boosting")
    },
    "dnn": {"model": "mlp"},
    "inception_time": {"model": "inception_time"},
}
_PER_RUN = ("model", "select_features", "tune_elm")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """The study."""

    stages: tuple[str, ...] = option(
        tuple(STAGES),
        many(one_of(*STAGES)),
        "The pipeline's versions. paper is the one as written.",
    )
    baselines: tuple[str, ...] = option(
        tuple(BASELINES), many(one_of(*BASELINES)), "What to train on the pooled rows beside them."
    )
    inception_epochs: int = option(
        20, whole(1, 10**6), "InceptionTime's passes over the rows, which take most of the time."
    )
    seeds: int = seeds_option(1)

    def __post_init__(self) -> None:
        read_fields(self)
        require_values(self, "stages")


def configs(given: dict[str, Any], grid: Grid) -> dict[str, Config]:
    """Lists the runs.

    The paper has one machine and no attacker, so the defences are off unless asked for. `--hidden`
    is the ELM's width, and `--rounds` is the DNN's epochs. `--ridge` and the like hold in the
    stages that do not tune them.
    """
    refuse_per_run(given, _PER_RUN, "--stages or --baselines")
    defaults: dict[str, Any] = {"defenses": "none", "score_train": True}
    defaults |= {"frequencies": 0, "balance": 0}  # the paper's DNN is a plain one
    base = Config(**defaults | given)
    pooled = {"algorithm": "pooled", "aggregator": None, "hidden": None}
    runs = {
        **{n: {"model": "elm"} | changes for n, changes in STAGES.items() if n in grid.stages},
        **{n: pooled | changes for n, changes in BASELINES.items() if n in grid.baselines},
    }
    if "inception_time" in runs:
        runs["inception_time"]["rounds"] = grid.inception_epochs
    models = [str(changes["model"]) for changes in runs.values()]

    def config(changes: dict[str, Any]) -> Config:
        tuned = dict.fromkeys(ELM_SETTINGS if "tune_elm" in changes else ())
        run = among_models(base.replace(**changes, **tuned), models)
        return run if run.model == "elm" else fill(run, local_epochs=1)

    return repeated({name: config(changes) for name, changes in runs.items()}, grid.seeds)

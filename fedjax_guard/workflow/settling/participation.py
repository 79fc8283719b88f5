"""Settles who takes part in a round, and how they tune and compress."""

from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config, fill
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.settling.server import SCAFFOLDS

_SCORE_WEIGHTS = 3
OPTIONS = ("compress", "select_clients", "device_profile", "tune_rates", "stop_below")
_OF_THE_WHOLE_MODEL = ("compress", "device_profile", "tune_rates")


def settle_participation(config: Config) -> Config:
    """Settles what does not depend on the data. An option of a method that is unset picks it."""
    config = _with_selection(_with_compression(config))
    ranked = ("select_clients",) if config.select_clients == "score" else ()
    algorithm = f"--algorithm={config.algorithm}"
    for applies, other, unmet in (
        (config.model == "elm", "--model=elm", OPTIONS),
        (config.algorithm == "local", algorithm, OPTIONS),
        (config.algorithm == "pooled", algorithm, set(OPTIONS) - {"stop_below"}),
        (config.algorithm in SCAFFOLDS, algorithm, ("compress", "tune_rates")),
        (config.cut_layer is not None, "split learning", (*_OF_THE_WHOLE_MODEL, *ranked)),
    ):
        for option in sorted(unmet) if applies else ():
            if (value := getattr(config, option)) not in (None, "none"):
                flag = f"--{option}={as_text(value)}"
                raise InputError(f"{flag} does not combine with {other}. Drop one.")
    return config


def _with_compression(config: Config) -> Config:
    implied = [name for name, given in (("topk", config.keep), ("quantize", config.bits)) if given]
    config = fill(config, compress="_".join(implied) or "none")
    read = parts.parameters("compress", str(config.compress))
    config = fill(config, **{option: parameter.default for option, parameter in read.items()})
    return config.replace(**dict.fromkeys({"keep", "bits"} - read.keys()))


def _with_selection(config: Config) -> Config:
    if (weights := config.score_weights) is not None:
        if len(weights) != _SCORE_WEIGHTS or not any(weights):
            raise InputError(
                f"--score_weights={as_text(weights)}: give three numbers, not all 0, for accuracy, "
                "energy and latency."
            )
        config = fill(config, select_clients="score")
    if config.select_clients != "score":
        config = config.replace(score_weights=None)
    return fill(config, participation=0.5 if config.select_clients else 1.0)

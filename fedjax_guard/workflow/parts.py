"""The names that flags give to parts, and how a named part is built.

Parts are listed by address and imported when used, so a user's `module:name` is as good as ours,
and `--help` need not wait for JAX.
"""

import contextlib
import functools
import importlib
import inspect
import operator
from collections.abc import Mapping
from typing import Any

from fedjax_guard.errors import InputError

_OPTIMIZERS = ("adam", "adamw", "sgd", "rmsprop", "adagrad", "yogi")
_ATTACKS = (
    *("sparse_noise", "label_flip", "targeted_flip", "backdoor", "stealthy_backdoor"),
    *("sign_flip", "gaussian", "alie", "ipm", "min_max", "nan"),
)
_SWARMS = ("aoa", "pso", "gwo", "pso_gwo", "salp", "random_search")
_REPAIRS = ("cells", "labels", "ialm", "momentum_ialm", "kssd", "depoisoning")
_RULES = (
    *("trimmed_mean", "krum", "multi_krum", "bulyan"),
    *("geometric_median", "centered_clipping", "fltrust"),
)


def _at(module: str, *names: str) -> dict[str, str | None]:
    return {name: f"{module}:{name}" for name in names}


PARTS: dict[str, dict[str, str | None]] = {
    "dataset": {
        "none": None,
        "nbaiot": "fedjax_guard.data.recipes:nbaiot",
        "ton_iot": "fedjax_guard.data.recipes:ton_iot",
        "nsl_kdd": "fedjax_guard.data.nsl_kdd:nsl_kdd",
        **_at("fedjax_guard.data.medical", "heart", "diabetes"),
        **_at("fedjax_guard.data.edge_iiot", "edge_iiot", "edge_iiot_all"),
    },
    "partition": {
        **_at("fedjax_guard.data.partitions", "iid", "dirichlet", "shards", "quantity"),
        "column": "fedjax_guard.data.partitions:by_column",
        "file": "fedjax_guard.data.partitions:as_listed",
    },
    "split": {
        "random": "fedjax_guard.data.splits:stratified",
        "time": "fedjax_guard.data.splits:by_time",
        "group": "fedjax_guard.data.splits:by_group",
    },
    "scaler": _at("fedjax_guard.data.scaling", "quantile", "zscore", "minmax"),
    "attack": {"none": None, **_at("fedjax_guard.attacks", *_ATTACKS)},
    "repair": {
        "auto": "fedjax_guard.defenses.repairs:auto",
        "none": None,
        **_at("fedjax_guard.defenses.repairs", *_REPAIRS),
    },
    "aggregator": {
        "guarded": "fedjax_guard.defenses:guarded",
        "mean": "fedjax_guard.defenses:weighted_mean",
        "median": "fedjax_guard.defenses.robust:coordinate_median",
        **_at("fedjax_guard.defenses.robust", *_RULES),
        **_at("fedjax_guard.defenses.agreement", "foolsgold"),
    },
    "pre_aggregators": {
        **_at("fedjax_guard.defenses.robust", "arc", "nnm", "bucketing", "clipping"),
        **_at("fedjax_guard.defenses.agreement", "sign_agreement", "clustering"),
    },
    "model": {
        "mlp": "fedjax_guard.models:MLP",
        "inception_transformer": "fedjax_guard.models:InceptionTransformer",
        "inception_time": "fedjax_guard.models:InceptionTime",
        "elm": None,  # no module: `one_round` fits it
    },
    "select_features": {
        "none": None,
        "bssa": "fedjax_guard.swarm:binary_salp",
        "sigmoid_bssa": "fedjax_guard.swarm:sigmoid_salp",
        "random": "fedjax_guard.swarm:random_masks",
    },
    "tune_elm": {"none": None, **_at("fedjax_guard.swarm", *_SWARMS)},
    "tune_rates": {"none": None, **_at("fedjax_guard.swarm", *_SWARMS)},
    "compress": {
        "none": None,
        **_at("fedjax_guard.compression", "topk", "quantize", "topk_quantize"),
    },
    "optimizer": _at("optax", *_OPTIMIZERS),
    "server_optimizer": {
        **_at("optax", *_OPTIMIZERS),
        **_at("fedjax_guard.federated", "fedavgm", "fedadam", "fedyogi"),
    },
}

OPEN_TO_USERS = (
    "attack",
    "repair",
    "aggregator",
    "pre_aggregators",
    "model",
    "optimizer",
    "server_optimizer",
)


def find(kind: str, name: str) -> Any:
    """Imports the function or class behind a part's name. The name `none` gives None."""
    address = PARTS[kind].get(name, name)
    if address is None:
        return None
    module, _, attribute = address.partition(":")
    try:
        found = operator.attrgetter(attribute)(importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise InputError(f"--{kind}={name}: {error}.") from error
    try:
        _signature(found)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"--{kind}={name}: expected a function or a class that makes the part."
        ) from error
    return found


def names(kind: str, config: Any) -> tuple[str, ...]:
    """Lists the parts of one kind that a config names."""
    named = getattr(config, kind)
    return tuple(named.split("+")) if isinstance(named, str) else named or ()


def user_code(config: Any) -> list[str]:
    """Gives the source of the modules behind a config's `module:name` parts, where there is any."""
    sources = []
    for kind in OPEN_TO_USERS:
        for maker in (find(kind, name) for name in names(kind, config) if name not in PARTS[kind]):
            for holder in (inspect.getmodule(maker), maker):  # a notebook has only the latter
                with contextlib.suppress(OSError, TypeError):
                    sources.append(inspect.getsource(holder))  # type: ignore[arg-type]
    return sources


def parameters(kind: str, name: str) -> Mapping[str, inspect.Parameter]:
    """Gives the parameters of the function or class behind a name."""
    maker = find(kind, name)
    return _signature(maker).parameters if maker else {}


def options_for(kind: str, config: Any, name: str | None = None, /, **facts: Any) -> dict[str, Any]:
    """Picks the config's options, and the `facts`, that a part's parameters are named after.

    The part is the config's only one of that kind, or else `name`. A parameter keeps its own
    default where the option is unset. `rngs`, which an NNX module needs, is the seed.
    """
    name = name or getattr(config, kind)
    wanted = parameters(kind, name)
    offered = vars(config) | facts
    if "rngs" in wanted and wanted["rngs"].default is inspect.Parameter.empty:
        offered.setdefault("rngs", offered.get("seed"))
    return {
        option: value
        for option, value in offered.items()
        if option in wanted
        and (value is not None or wanted[option].default is inspect.Parameter.empty)
    }


def build(kind: str, config: Any, name: str | None = None, /, **facts: Any) -> Any:
    """Makes the part that the config names. Equal options give the same object, compiled once."""
    name = name or getattr(config, kind)
    maker, options = find(kind, name), options_for(kind, config, name, **facts)
    if maker is None:
        return None
    try:
        _signature(maker).bind(**options)
    except TypeError as error:
        raise InputError(
            f"--{kind}={name}: {error}. Name it after a flag, or give it a default."
        ) from error
    return _make(maker, tuple(options.items()))


def call(kind: str, config: Any, *arguments: Any, **facts: Any) -> Any:
    """Runs a part that is a plain function, on `arguments` and the options that it names."""
    return find(kind, getattr(config, kind))(*arguments, **options_for(kind, config, **facts))


def require(holds: bool, kind: str, name: object, duty: str) -> None:
    """Refuses a user's part that fails in a duty."""
    if not holds:
        raise InputError(f"--{kind}={name}: must {duty}.")


def require_type(part: object, expected: type, kind: str, name: object) -> None:
    """Refuses a user's part that is not the record that its kind calls for."""
    require(
        isinstance(part, expected),
        kind,
        name,
        f"return a {expected.__module__}.{expected.__name__}",
    )


def _signature(maker: Any) -> inspect.Signature:
    """An NNX class hides its parameters behind its metaclass."""
    if inspect.isclass(maker) and inspect.isfunction(type(maker).__call__):
        return inspect.signature(functools.partial(maker.__init__, None))
    return inspect.signature(maker)


@functools.lru_cache(maxsize=256)
def _make(maker: Any, options: tuple[tuple[str, Any], ...]) -> Any:
    given = dict(options)
    if "rngs" in given:
        from flax import nnx  # slow to import, and most runs do without it

        given["rngs"] = nnx.Rngs(given["rngs"])
    return maker(**given)

"""Settles the options of privacy, and refuses beside an ε what it would not cover."""

from typing import Any

from fedjax_guard.errors import InputError
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config, PrivacyOptions, fill
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.settling.server import BASELINES, SCAFFOLDS, WITH_MOMENTUM

SAMPLE_RATE = 0.1
_EPSILON, _DELTA, _MOMENTUM = 3.0, 1e-5, 0.9
_LEAST_DELTA = 1e-12  # the accountant drops tails of 1e-15
_LEAST_EPSILON = 0.01  # its grid narrows with ε, and its work grows
_RATES, _RATE_WITHOUT_MOMENTUM = {"record": 6.0, "client": 0.2}, 45.0
_TRAINING: dict[str, dict[str, Any]] = {
    "record": {"rounds": 400, "privacy_clip": 1.0},
    "client": {"rounds": 200, "privacy_clip": 0.2, "local_epochs": 4},
}
_OFF: dict[str, Any] = {
    "repair": "none",
    "cross_check": "none",
    "scaler_guard": False,
    "backdoor_guard": "none",
}
_BLIND_ATTACKS = (
    *("none", "sparse_noise", "label_flip", "targeted_flip"),
    *("sign_flip", "gaussian", "nan"),
)

# Each option with the values that an ε covers, and why it covers no other.
_Limits = dict[str, tuple[tuple, str]]
_UNDER_ANY: _Limits = {
    "repair": (("none",), "one row could change how all others are repaired"),
    "cross_check": (("none",), "clients would share exact sums of their rows"),
    "scaler_guard": ((False,), "it compares clients' exact summaries"),
    "backdoor_guard": (("none",), "its cell model is fitted to the rows, and saved"),
    "select_features": (("none",), "the columns would be chosen on private rows"),
    "tune_rates": (("none",), "the rates would be chosen on private rows"),
    "max_rows": ((None,), "one row could change which others are sampled"),
    "split": (("random", "group"), "one row could move another across the cut"),
    "partition": (
        ("iid", "dirichlet", "quantity", "column"),
        "one row could move others between clients",
    ),
    "root_rows": ((None,), "the server would train on private rows without noise"),
}
_UNDER_CLIENT: _Limits = {
    "select_clients": (
        (None, "uniform", "poisson"),
        "a client's score is a release that its noise does not hide",
    )
}
_UNDER_CENTRAL: _Limits = {
    "aggregator": (("mean",), "the server's noise is sized for a plain sum"),
    "pre_aggregators": (((),), "the server's noise is sized for a plain sum"),
    "stop_below": ((None,), "the last round would show that somebody reported in it"),
}


def with_privacy(config: Config) -> Config:
    """Settles the level, and picks what works with it for the options that are unset."""
    paper = config.noise_multiplier is not None and config.epsilon is None
    implied = "client" if paper or config.noise_at else "record" if config.epsilon else "none"
    if config.privacy is None and implied == "none":
        for option in ("delta", "privacy_clip", "sample_rate", "local_steps", "public_data"):
            if (value := getattr(config, option)) is not None:
                raise InputError(f"--{option}={value} needs --privacy=record or client.")
    config = fill(config, privacy=implied)
    if config.privacy == "none":
        return config.replace(**vars(PrivacyOptions(privacy="none")))
    _refuse_methods(config)
    if not paper:
        config = fill(config, epsilon=_EPSILON, delta=_DELTA)
    if config.privacy == "client":
        config = config.replace(sample_rate=None, local_steps=None)
        config = fill(config, noise_at="clients" if paper else "server")
    else:
        config = _with_steps(config)
    if config.noise_at == "server":
        sampled = (config.participation or 1) < 1 and config.score_weights is None
        config = fill(config, aggregator="mean", select_clients="poisson" if sampled else None)
    return _with_training(config)


def check_guarantee(config: Config) -> None:
    """Refuses the options of a settled config that its ε would not cover."""
    if not config.guaranteed:
        return
    if (config.delta or 0) < _LEAST_DELTA:
        raise InputError(f"--delta={config.delta}: the accountant reaches only {_LEAST_DELTA}.")
    if (config.epsilon or 0) < _LEAST_EPSILON:
        raise InputError(
            f"--epsilon={config.epsilon:g} cannot be met: the least is {_LEAST_EPSILON}."
        )
    central = config.noise_at == "server"
    limits = _UNDER_ANY | (_UNDER_CLIENT if config.privacy == "client" else {})
    for option, (allowed, why) in (limits | (_UNDER_CENTRAL if central else {})).items():
        if (value := getattr(config, option)) not in allowed:
            raise _uncovered(f"--{option}={as_text(value)}", why)
    if config.split == "group" and not config.test_groups:
        raise _uncovered("--split=group without --test_groups", "their sizes would choose them")
    if hides_the_roster(config) and config.select_clients == "uniform":
        raise _uncovered("--select_clients=uniform", "one client would take another's place")
    if config.aggregator == "fltrust":
        raise _uncovered("--aggregator=fltrust", _UNDER_ANY["root_rows"][1])
    for attack in parts.names("attack", config) if central else ():
        if attack not in _BLIND_ATTACKS:
            raise _uncovered(f"--attack={attack}", "it may read honest updates before the noise")


def hides_the_roster(config: Config) -> bool:
    """Tells whether the table decides how many clients there are, and the noise must hide that."""
    return config.noise_at == "server" and config.partition == "column"


def _uncovered(flag: str, why: str) -> InputError:
    return InputError(
        f"ε cannot cover {flag}: {why}. Drop it, or give --noise_multiplier in place of --epsilon."
    )


def _refuse_methods(config: Config) -> None:
    split = config.split_learning not in (None, "none") or config.cut_layer or config.edge_servers
    algorithm = f"--algorithm={config.algorithm}"
    for applies, flag, why in (
        (config.model == "elm", "--model=elm", "has no gradient steps to add noise to"),
        (config.algorithm in BASELINES, algorithm, "sends no updates (--clients=1 pools rows)"),
        (config.algorithm in SCAFFOLDS, algorithm, "sends control variates without noise"),
        (split and config.split_learning != "none", "split learning", "sends each row's units"),
    ):
        if applies:
            raise InputError(f"--privacy={config.privacy} excludes {flag}, which {why}.")


def _with_steps(config: Config) -> Config:
    if config.noise_at == "server":
        raise InputError("--noise_at=server needs --privacy=client: each client protects its rows.")
    for one, other in (("sample_rate", "batch_size"), ("local_steps", "local_epochs")):
        if getattr(config, one) and getattr(config, other):
            raise InputError(f"--{one} and --{other} decide the same thing. Drop one.")
    return fill(config, noise_at="clients", sample_rate=None if config.batch_size else SAMPLE_RATE)


def _with_training(config: Config) -> Config:
    level = str(config.privacy)
    config = fill(config, **_OFF, **_TRAINING[level], optimizer="sgd")
    if config.model == "mlp":  # noise grows with the number of weights
        config = fill(config, hidden=(64,), activation="tanh" if level == "record" else None)
    # What top-k holds back comes late, and momentum would overshoot with it.
    sparse = config.keep or "topk" in str(config.compress)
    if sparse and level == "record" and not (config.server_optimizer or config.server_momentum):
        config = fill(config, algorithm="fedavg")
    if config.algorithm in (None, "fedprox", "fedavgm") and not config.server_optimizer:
        config = config.replace(server_optimizer="fedavgm")
    with_momentum = config.server_optimizer in WITH_MOMENTUM or config.algorithm in WITH_MOMENTUM
    rate = _RATES[level] if with_momentum or level == "client" else _RATE_WITHOUT_MOMENTUM
    return fill(
        config,
        learning_rate=rate if config.optimizer == "sgd" else 5e-3,
        server_momentum=_MOMENTUM if with_momentum else None,
    )

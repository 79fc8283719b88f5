"""How a run's ε and δ are shared out, and the noise that follows."""

import math
from typing import Any, NamedTuple

from fedjax_guard.errors import InputError
from fedjax_guard.privacy.accounting import LEAST_NOISE, Accountant, Mechanism, noise_for
from fedjax_guard.privacy.summaries import PASSES
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.private.settling import SAMPLE_RATE, hides_the_roster

CLASSES, CATEGORIES, SCALER, CLAIMS = "classes", "categories", "scaler", "accuracy claims"
COUNT_SHARE = 0.01  # of ε
NAMES_SHARE = 0.05  # of δ, for the classes and again for the categories
_MOST_STEPS = 10**5
_SHARES = {CLASSES: 0.04, CATEGORIES: 0.05, SCALER: 0.25, CLAIMS: 0.03}


class Budget(NamedTuple):
    """The noise of a run's rounds.

    Attributes:
        training: What a round does to gradients or to updates.
        claims: What it does to the accuracy that a client reports, if it reports one.
        accountant: None if no ε is promised.
    """

    training: Mechanism
    claims: tuple[Mechanism, ...]
    accountant: Accountant | None


def summary(config: Config, name: str) -> Mechanism:
    """Gives the mechanism of a summary. Its noise depends on no option of the training."""
    count = {SCALER: PASSES, CLAIMS: config.rounds}.get(name, 1)
    noise = noise_for(*_for_gaussians(config)) * math.sqrt(count / _SHARES[name])
    return Mechanism(name, max(noise, LEAST_NOISE), count=count)


def budget(config: Config, paid: tuple[str, ...], client_rows: float) -> Budget:
    """Calibrates the rounds to what the `paid` summaries leave. Clients have about so many rows."""
    training = _training(config, client_rows)
    if not config.guaranteed:
        return Budget(training, (), None)
    scored = config.select_clients == "score"
    claims = (summary(config, CLAIMS)._replace(count=1),) if scored else ()
    before = tuple(summary(config, name) for name in paid)
    accountant = Accountant(*_for_gaussians(config), config.rounds, before)
    wanted = f"--epsilon={config.epsilon:g} with --delta={config.delta:g} cannot be met"
    try:
        least = accountant.calibrate(training, *claims)
    except ValueError as error:
        raise InputError(f"{wanted}: {error}. Raise --epsilon, or lower --rounds.") from error
    if config.noise_multiplier is None:
        return Budget(least, claims, accountant)
    if config.noise_multiplier < least.noise_multiplier:
        raise InputError(
            f"{wanted} by --noise_multiplier={config.noise_multiplier:g}: it takes "
            f"{least.noise_multiplier:.4g}. Leave it unset."
        )
    return Budget(training, claims, accountant)


def account(
    config: Config, planned: Budget, rounds: int
) -> tuple[dict[str, Any], list[float | None]]:
    """Gives a run's `privacy` in `results.json`, and its ε after each of the rounds that it ran."""
    training, claims, accountant = planned
    each_round, spent = (training, *claims), list[float | None]([None] * rounds)
    count = for_the_count(config)
    if accountant:
        spent = [count + each for each in accountant.by_round(each_round)[:rounds]]
        # A run that stopped on what it saw answers for all the rounds that it might have had.
        spent[-1] = count + accountant.spent(each_round)
    repeated = [each._replace(count=each.count * config.rounds) for each in each_round]
    mechanisms = [*(accountant.before if accountant else ()), *repeated]
    return {
        "epsilon": spent[-1],
        "delta": config.delta if accountant else None,
        "level": config.privacy,
        "noise_at": config.noise_at,
        "noise_multiplier": training.noise_multiplier,
        "clip": config.privacy_clip,
        "sample_rate": training.sample_rate,
        "steps": training.count * config.rounds,
        "mechanisms": [each._asdict() for each in mechanisms],
        "count_epsilon": count if accountant else None,
        "mechanisms_delta": accountant and accountant.delta,
        "seeded": config.noise_seed is not None,
    }, spent


def for_the_count(config: Config) -> float:
    """Gives the ε of counting rows or clients. A count may set the noise, so this adds in full."""
    counted = config.privacy == "record" or hides_the_roster(config)
    return COUNT_SHARE * (config.epsilon or 0) if counted else 0.0


def _training(config: Config, client_rows: float) -> Mechanism:
    noise = config.noise_multiplier or 0.0
    if config.privacy == "client":
        # Only a draw that is independent and secret amplifies, and clients' own noise hides none.
        hidden = config.noise_at == "server" and config.select_clients == "poisson"
        return Mechanism("updates", noise, (config.participation or 1.0) if hidden else 1.0)
    rate = config.sample_rate or min((config.batch_size or 1) / client_rows, 1.0)
    steps = config.local_steps or max(1, round((config.local_epochs or SAMPLE_RATE) / rate))
    if steps > _MOST_STEPS:
        raise InputError(
            f"A sample rate of {rate:.2g} takes {steps:,} steps a round; the limit is "
            f"{_MOST_STEPS:,}. Raise --sample_rate or --batch_size."
        )
    return Mechanism("gradients", noise, rate, steps)


def _for_gaussians(config: Config) -> tuple[float, float]:
    assert config.epsilon is not None and config.delta is not None
    return config.epsilon - for_the_count(config), config.delta * (1 - 2 * NAMES_SHARE)

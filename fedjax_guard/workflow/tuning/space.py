"""Settles the values on offer: the user's, and the usual ones for each flag that is left unset."""

from typing import Any

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.settling.tolerance import caveat
from fedjax_guard.workflow.sweeping.axes import Axes
from fedjax_guard.workflow.sweeping.sameness import idle_options
from fedjax_guard.workflow.tuning.ranges import ladder
from fedjax_guard.workflow.tuning.trials import Flags
from fedjax_guard.workflow.tuning.validation import Ground


def untuned_flags(given: Axes) -> Flags:
    """Gives the run that a search is measured against: each range's middle, and the largest ε."""
    return {f: values[-1 if f == "epsilon" else len(values) // 2] for f, values in given.items()}


def settle_space(ground: Ground, given: Axes) -> Axes:
    """Refuses a value of the user's that cannot run, and adds the usual values that can."""
    start, space = untuned_flags(given), dict(given)
    for flag, values in given.items():
        for value in values:
            ground.settle(start | {flag: value})
    untuned, clients = ground.settle(start), len(ground.dealt.partition)

    def suits(flag: str, value: Any) -> bool:
        try:
            settled = ground.settle(start | {flag: value})
        except InputError:
            return False
        counts = getattr(settled, flag) == value and flag not in idle_options(settled)
        # Rows that nobody attacks would let the search give up the server's guard for bytes.
        return counts and bool(caveat(untuned, clients) or not caveat(settled, clients))

    for flag, usual in _usual(untuned).items():
        if flag not in given and getattr(ground.config, flag) is None:
            values = tuple(value for value in usual if suits(flag, value))
            space |= {} if values in ((), (getattr(untuned, flag),)) else {flag: values}
    if all(len(values) == 1 for values in space.values()):
        raise InputError(
            "Every flag that tune would search is set, and so is held. Give one a range, such as "
            "--learning_rate=0.001..0.01."
        )
    return space


def _usual(untuned: Config) -> Axes:
    """Some lie around what they become when unset, which varies. ε never lies above that."""
    rate, share = float(untuned.learning_rate or 1), untuned.participation or 1
    usual: Axes = {
        "learning_rate": ladder("learning_rate", f"{rate / 10:.2g}..{4 * rate:.2g}"),
        "batch_size": (32, 64, 128),
        "hidden": ((32,), (64, 32), (128, 64, 32)),
        "participation": tuple(sorted({share / 2, share, min(2 * share, 1.0)})),
        "keep": (0.01, 0.03, 0.1),
        "bits": (8,),  # fewer would save little, since an index takes as many
    }
    if sampled := untuned.sample_rate:  # under record privacy, this sizes the batches
        usual |= {"batch_size": (), "sample_rate": (sampled / 2, sampled, 2 * sampled)}
    if untuned.epsilon and untuned.noise_multiplier is None:
        usual["epsilon"] = (untuned.epsilon / 4, untuned.epsilon / 2, untuned.epsilon)
    return usual

"""What a round costs in bytes, and in simulated time and energy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fedjax_guard import compression, federated
from fedjax_guard.federated import retuning
from fedjax_guard.models import Variables
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.private.settling import SAMPLE_RATE
from fedjax_guard.workflow.running.profiles import profile_of
from fedjax_guard.workflow.settling.server import BASELINES, SCAFFOLDS

_CLAIM_BYTES = 8  # its accuracy and its energy, for the score
_RATE_BYTES = 4  # for the audit


class Meter(NamedTuple):
    """What it costs a client to take part in a round.

    Attributes:
        sent: The bytes that it uploads.
        uncompressed: What those would be without compression.
        link: Each client's seconds to receive the model and send its update.
        seconds: Those and its seconds of training.
        joules: The energy that this takes.
        battery: The energy that it starts with.
    """

    sent: int
    uncompressed: int
    link: np.ndarray
    seconds: np.ndarray
    joules: np.ndarray
    battery: np.ndarray

    def read(self, senders: np.ndarray) -> dict[str, Any]:
        """Gives a round's costs. It lasts as long as its slowest client."""
        return {
            "uplink_bytes": len(senders) * self.sent,
            "uncompressed_bytes": len(senders) * self.uncompressed,
            "simulated_seconds": float(self.seconds[senders].max(initial=0)),
            "simulated_joules": float(self.joules[senders].sum()),
        }


def meter_for(config: Config, cohort: Cohort, variables: Variables) -> Meter | None:
    """Prices the rounds of a model, or of its shapes. None unless clients send whole updates."""
    if config.algorithm in BASELINES or config.cut_layer:
        return None
    controls = variables.params if config.algorithm in SCAFFOLDS else ()
    leaves = jax.tree.leaves((variables, controls))
    sent = whole = sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)
    if compressor := parts.build("compress", config):
        sizes = (sum(leaf.size for leaf in jax.tree.leaves(part)) for part in variables)
        sent = compression.message_bytes(compressor, *sizes)
    claim = _CLAIM_BYTES * (config.select_clients == "score")
    claim += _RATE_BYTES * (config.tune_rates != "none")

    profile = profile_of(config, cohort.names)
    link = profile.latency + (whole + sent + claim) / profile.bandwidth
    seconds = link + _rows_trained(config, cohort.sizes) / profile.speed
    return Meter(
        sent + claim, whole + claim, link, seconds, seconds * profile.power, profile.energy
    )


def round_usage(meter: Meter | None, report: federated.Report, step_size: float) -> dict[str, Any]:
    """Gives the costs and the clients' choices in a round's entry of `results.json`."""
    slots = np.flatnonzero(report.accepted | report.rejected)
    slots = slots[np.argsort(report.clients[slots])]
    usage = meter.read(np.asarray(report.clients[slots])) if meter else {}
    chosen = {
        "claimed_accuracies": None if report.claims is None else report.claims[slots].tolist(),
        "learning_rates": None
        if report.rates is None
        else (step_size * report.rates[slots]).tolist(),
    }
    # Only then are the senders listed: who is drawn at random may be a secret.
    if chosen := {name: values for name, values in chosen.items() if values is not None}:
        usage |= {"senders": report.clients[slots].tolist(), **chosen}
    return usage | {"weight_change": None if report.moved is None else float(report.moved)}


def totals(rounds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Adds up the costs that the rounds record."""
    names = "uplink_bytes", "uncompressed_bytes", "simulated_seconds", "simulated_joules"
    return {name: sum(each[name] for each in rounds) for name in names if name in rounds[0]}


def _rows_trained(config: Config, sizes: np.ndarray) -> np.ndarray:
    if config.tune_rates == "none":
        usual = (
            config.local_steps and config.sample_rate and config.local_steps * config.sample_rate
        )
        passes = config.local_epochs or usual or SAMPLE_RATE
        return sizes.astype(float) * passes
    sizes = (sizes - retuning.held_rows(sizes)).astype(float)
    trials = retuning.POPULATION * retuning.STEPS * sizes.clip(max=retuning.TRIAL_ROWS)
    return sizes * (config.local_epochs or 1) + trials

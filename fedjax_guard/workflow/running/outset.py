"""A run before its first round. `train` and `tune` both start from it, and so agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from fedjax_guard import federated
from fedjax_guard.federated import mesh
from fedjax_guard.models import Model, Variables
from fedjax_guard.workflow import parts, randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.private import secrecy
from fedjax_guard.workflow.private.mechanisms import widened
from fedjax_guard.workflow.running.engine import Engine, adapt, make_engine
from fedjax_guard.workflow.running.metering import Meter, meter_for


class Outset(NamedTuple):
    """What the rounds start from.

    Attributes:
        engine: The federation, on the devices.
        state: Its first state.
        key: The run's key, on the devices.
        model: A client's model.
        scored: The model that scores a state's variables, which `--algorithm=local` stacks.
        first: The first variables.
        meter: What a round costs.
    """

    engine: Engine
    state: federated.State
    key: PRNGKeyArray
    model: Model
    scored: Model
    first: Variables
    meter: Meter | None


def set_out(
    config: Config, prepared: Prepared, classes: Sequence[str], clients: federated.Clients
) -> Outset:
    """Builds the run of a settled config, for the clients that its feeder gives."""
    learnt = prepared.survey.classes if prepared.survey else classes
    model, stacked, initialise = adapt(parts.build("model", config, num_classes=len(learnt)))
    engine = make_engine(config, prepared, model, np.asarray(clients.sizes))
    cohort = prepared.cohort
    rows = cohort.holdings.borrow(cohort.features, np.arange(2))
    if config.guaranteed:  # a user's model may set its first weights by the rows that it is shown
        rows = randomness.generator(config.seed, "model").standard_normal(rows.shape, np.float32)
    first = initialise(randomness.key(config.seed, "model"), rows)
    state, key = engine.init(first), randomness.key(config.seed, "rounds")
    if prepared.survey:
        key, model = secrecy.key(prepared.survey.secret), widened(model, learnt, tuple(classes))
    engine, key = mesh.replicate((engine, key), mesh.all_devices())
    scored = stacked if config.algorithm == "local" else model
    return Outset(engine, state, key, model, scored, first, meter_for(config, cohort, first))

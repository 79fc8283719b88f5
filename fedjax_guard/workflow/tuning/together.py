"""Trains candidates side by side: for all that share their shapes, a round is one compiled call."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PRNGKeyArray, PyTree

from fedjax_guard import federated
from fedjax_guard.federated import evaluation, mesh
from fedjax_guard.workflow.compiled import make_room
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.running import scoring
from fedjax_guard.workflow.running.feeding import Feed, feeder, step_size
from fedjax_guard.workflow.running.ledger import is_over
from fedjax_guard.workflow.running.metering import round_usage, totals
from fedjax_guard.workflow.running.outset import Outset, set_out
from fedjax_guard.workflow.running.traffic import Tiers, add_traffic, uplink

_MOST_SLOTS, _MOST_STATE_BYTES = 8, 2**27


class Outcome(NamedTuple):
    """What a candidate reached on the validation rows, and what its clients sent."""

    accuracy: float
    uplink_bytes: int
    uncompressed_bytes: int


@dataclasses.dataclass
class _Run:
    """What the host keeps of a candidate's rounds."""

    config: Config
    outset: Outset
    rounds: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    tiers: Tiers | None = None

    def enter(self, report: federated.Report, sizes: np.ndarray) -> None:
        self.tiers = add_traffic(self.tiers, self.config, self.outset.first, sizes, report)
        usage = round_usage(self.outset.meter, report, step_size(self.config, len(self.rounds)))
        self.rounds.append(usage | {"accepted_updates": report.accepted.sum()})

    def sent(self) -> tuple[int, int]:
        whole, split = totals(self.rounds), uplink(self.tiers)
        return int(whole.get("uplink_bytes", split)), int(whole.get("uncompressed_bytes", split))


class Arena:
    """Prepared rows, on which any number of candidates can be trained and scored."""

    def __init__(self, config: Config, prepared: Prepared, classes: Sequence[str]) -> None:
        self._prepared, self._classes = prepared, classes
        self._benign = scoring.guarded_class(config, classes)
        self._validation = scoring.laid_out(
            (prepared.test_features, prepared.test_labels),
            scoring.shared_cell_model(config, prepared.cohort),
        )

    def train(self, configs: Sequence[Config]) -> dict[Config, Outcome]:
        """Gives for each settled config what `train` would."""
        feed = feeder(max(configs, key=lambda config: config.rounds), self._prepared)
        start = functools.partial(
            set_out, prepared=self._prepared, classes=self._classes, clients=feed(0).clients
        )
        groups, outcomes = collections.defaultdict(list), dict[Config, Outcome]()
        for config in configs:
            outset = start(config)  # not kept, so that only one call's states are held
            groups[jax.tree.structure(outset.engine), _slots(outset.state)].append(config)
        for (_, slots), group in groups.items():
            make_room()
            for at in range(0, len(group), slots):
                runs = [_Run(each, start(each)) for each in group[at : at + slots]]
                outcomes |= self._train_alike(runs, slots, feed)
        return outcomes

    def _train_alike(
        self, runs: list[_Run], slots: int, feed: Callable[[int], Feed]
    ) -> dict[Config, Outcome]:
        """Spare slots sit idle, so that any number of candidates share one compilation."""
        devices, first, spare = mesh.all_devices(), runs[0].outset, (0, slots - len(runs))
        trees = [run.outset[:2] for run in (*runs, *runs[:1] * spare[1])]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
        (engines, states), number = mesh.replicate(stacked, devices), 0
        while any(going := [not is_over(run.config, run.rounds) for run in runs]):
            clients, roles, _ = feed(number)
            rates = np.array([step_size(run.config, number) for run in runs], np.float32)
            each = engines, states, np.pad(rates, spare), np.pad(going, spare)
            states, reports = _step_all(each, clients, first.key, roles)
            for slot in np.flatnonzero(going).tolist():
                runs[slot].enter(_pick(reports, slot), self._prepared.cohort.sizes)
            number += 1

        def accuracy(slot: int) -> float:
            model = first.scored, devices, _pick(states.variables, slot)
            return float(evaluation.evaluate(*model, self._validation, self._benign).accuracy)

        return {run.config: Outcome(accuracy(slot), *run.sent()) for slot, run in enumerate(runs)}


@jax.jit
def _step_all(
    candidates: tuple, clients: federated.Clients, key: PRNGKeyArray, roles: Array
) -> tuple[federated.State, federated.Report]:
    """Runs a round of each candidate that is still going: in turn on a CPU, else vmapped."""

    def step(candidate: tuple) -> tuple[federated.State, federated.Report]:
        engine, state, rate, going = candidate

        def advance() -> tuple[federated.State, federated.Report]:
            after, report = engine.step(state, clients, key, rate, roles)
            return after, report._replace(models=None, audit=None)

        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance)[1])
        return lax.cond(going, advance, lambda: (state, blank))

    at_once = mesh.chunk_for(mesh.all_devices()) > 1
    return jax.vmap(step)(candidates) if at_once else lax.map(step, candidates)


def _slots(state: federated.State) -> int:
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(state))
    return min(max(_MOST_STATE_BYTES // size, 1), _MOST_SLOTS)


def _pick(stacked: PyTree, slot: int) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[slot], stacked)

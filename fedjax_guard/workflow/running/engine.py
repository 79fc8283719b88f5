"""Builds the federation that a config names. Configs that differ only in numbers share its code."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from fedjax_guard import federated, models, swarm
from fedjax_guard.compression import Compressor
from fedjax_guard.defenses import audit, robust
from fedjax_guard.federated import ranking, retuning
from fedjax_guard.models.adapter import with_offsets
from fedjax_guard.workflow import parts, programs, traced
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import Prepared
from fedjax_guard.workflow.private.mechanisms import Noise, noise_of
from fedjax_guard.workflow.running.metering import meter_for
from fedjax_guard.workflow.running.traffic import split_of
from fedjax_guard.workflow.settling.adapting import class_offsets
from fedjax_guard.workflow.settling.server import BASELINES, SCAFFOLDS


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Shape:
    """What the compiled code depends on, beside the kinds of the parts."""

    model: models.Model
    algorithm: str | None
    optimizer: Callable[..., Any]
    clients: int
    batch_size: int
    participation: float
    chunk: int | None
    keep_models: bool
    audited: bool
    splitfed_v2: federated.Split | None
    poisson: bool
    search: swarm.Optimizer | None
    compressor: Compressor | None
    all_malicious: bool


class Engine(NamedTuple):
    """A federation as a pytree, whose leaves are the numbers that may change without compiling."""

    shape: Shape
    epochs: int
    proximal: float | None
    drop_rate: float
    attacks: tuple[Partial, ...]
    rule: tuple[Partial, ...]
    server_optimizer: Partial
    score: dict[str, np.ndarray] | None
    offsets: np.ndarray | None
    noise: Noise | None

    def init(self, variables: models.Variables) -> federated.State:
        """Gives the state before the first round."""
        return self._federation().init(variables, self.shape.clients)

    def step(
        self, state: federated.State, clients: Any, key: Any, step_size: Any, roles: Any
    ) -> tuple[federated.State, federated.Report]:
        """Runs a round, as `Federation.step` does."""
        return self._federation(step_size).step(state, clients, key, step_size, roles)

    def _federation(self, step_size: Any = 1.0) -> federated.Federation:
        shape = self.shape
        common: dict[str, Any] = {"chunk": shape.chunk, "keep_models": shape.keep_models}
        if shape.algorithm == "local":
            return federated.alone(self._sgd(self.epochs), shape.clients, **common)
        stages: dict[str, Any] = {
            "trainer": federated.scaffold(
                self._model(), shape.clients, shape.batch_size, self.epochs
            )
            if shape.algorithm in SCAFFOLDS
            else self._sgd(self.epochs),
            "aggregator": robust.chain(*(make() for make in self.rule)),
        }
        if self.noise:
            local = self._model(), shape.optimizer(1.0), self.proximal, step_size
            malicious = bool(self.attacks) or shape.all_malicious
            stages = self.noise.stages(stages["trainer"], stages["aggregator"], *local, malicious)
        return federated.fedavg(
            **stages,
            server_optimizer=self.server_optimizer(),
            selector=self._selector(),
            attacks=[make() for make in self.attacks],
            auditor=audit.observe if shape.audited else None,
            splitfed_v2=shape.splitfed_v2,
            tuner=shape.search and federated.swarm_tuner(shape.model, self._sgd(1), shape.search),
            compressor=shape.compressor,
            all_malicious=shape.all_malicious,
            **common,
        )

    def _model(self) -> models.Model:
        model = self.shape.model
        return model if self.offsets is None else with_offsets(model, jnp.asarray(self.offsets))

    def _sgd(self, epochs: int) -> federated.Trainer:
        shape = self.shape
        optimizer = shape.optimizer(1.0)
        return federated.local_sgd(
            self._model(), optimizer, shape.batch_size, epochs, self.proximal
        )

    def _selector(self) -> federated.Selector | federated.Ranking:
        share = self.shape.participation
        if self.score is not None:
            ranking = federated.by_score(self.shape.model, share, **self.score)
            return ranking._replace(select=federated.unreliable(ranking.select, self.drop_rate))
        draw = federated.poisson if self.shape.poisson else federated.uniform
        drawn = draw(share) if share < 1 else federated.everyone()
        return federated.unreliable(drawn, self.drop_rate)


step = programs.jit(Engine.step)


def make_engine(
    config: Config, prepared: Prepared, model: models.Model, sizes: np.ndarray
) -> Engine:
    """Gathers the parts that a settled config names."""
    count = len(prepared.cohort.names)
    steps = [traced.unbuilt("pre_aggregators", config, name) for name in config.pre_aggregators]
    forging = any(victim.forges for victim in prepared.victims.values())
    shape = Shape(
        model=model,
        algorithm=config.algorithm if config.algorithm in ("local", *SCAFFOLDS) else None,
        optimizer=parts.find("optimizer", str(config.optimizer)),
        clients=len(sizes),
        batch_size=int(sizes.max().clip(max=config.batch_size)),
        participation=config.participation or 1.0,
        chunk=config.chunk,
        keep_models=config.score_clients,
        audited=config.defenses == "on"
        and config.algorithm not in BASELINES
        and config.noise_at != "server",
        splitfed_v2=split_of(config) if config.split_learning == "v2" else None,
        poisson=config.select_clients == "poisson",
        search=parts.build("tune_rates", config, population=retuning.POPULATION),
        compressor=parts.build("compress", config),
        all_malicious=config.threat == "malicious",
    )
    return Engine(
        shape=shape,
        epochs=config.local_epochs or 1,
        proximal=config.proximal,
        drop_rate=config.drop_rate,
        attacks=prepared.attacks if forging else (),
        rule=(*steps, traced.unbuilt("aggregator", config, clients=count)),
        server_optimizer=traced.server_optimizer(config),
        score=_score(config, prepared, model) if config.select_clients == "score" else None,
        offsets=_offsets(prepared, config.balance) if config.balance else None,
        noise=noise_of(config, prepared.survey) if prepared.survey else None,
    )


def _offsets(prepared: Prepared, balance: float) -> np.ndarray:
    counts = prepared.class_sizes
    if survey := prepared.survey:  # the model's classes need not be the table's
        counts = np.bincount(survey.outputs, counts, len(survey.classes) + 1)[:-1]
    return class_offsets(counts, balance)


def _score(config: Config, prepared: Prepared, model: models.Model) -> dict[str, np.ndarray]:
    """Gives the arrays that `federated.by_score` takes."""
    cohort = prepared.cohort
    rows = jax.ShapeDtypeStruct((2, cohort.features.shape[1]), np.float32)
    shapes = jax.eval_shape(model.init, jax.random.key(0), rows)
    if prepared.survey:  # the energy that a client has left must not show how many rows it has
        sizes = np.full(len(cohort.sizes), round(prepared.survey.client_rows))
        cohort = dataclasses.replace(cohort, sizes=sizes)
    meter = meter_for(config, cohort, shapes)
    assert meter is not None
    weights = np.array(config.score_weights or ranking.SCORE_WEIGHTS)
    arrays = {"energy": meter.battery, "latency": meter.link, "cost": meter.joules}
    return arrays | {"weights": weights / weights.max()}


@functools.lru_cache(maxsize=16)
def adapt(module: Any) -> tuple[models.Model, models.Model, Callable[..., models.Variables]]:
    """Gives a module's model, its form for stacked variables, and its compiled `init`, once."""
    model = models.from_flax(module)
    return model, federated.in_turn(model), programs.jit(model.init)

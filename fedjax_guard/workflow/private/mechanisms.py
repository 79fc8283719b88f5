"""The private parts of a round, as the engine takes them."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from fedjax_guard import federated, privacy
from fedjax_guard.defenses import Aggregator
from fedjax_guard.models import Model, Variables
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.private.budget import budget
from fedjax_guard.workflow.private.survey import Survey, outputs_for

# In a round's mean gradient, over the bound. Where there would be more, steps are made shorter, so
# that one learning rate serves all budgets and all sizes of table.
_MOST_NOISE = 1 / 800
_NO_BOUND = 1e30


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Kind:
    """What the compiled code depends on."""

    record: bool
    central: bool
    plain_sum: bool
    dense: bool


class Noise(NamedTuple):
    """A run's noise as a pytree, so that other budgets share its compiled code.

    Attributes:
        kind: Where it is added.
        multiplier: Its standard deviation, over the bound.
        bound: The longest gradient of a row, or the longest update for each unit of step size.
        sample_rate: Each row's chance to be in a batch.
        steps: A client's steps in a round.
        expected: What a noisy sum is divided by: the rows in a batch, or the updates in a round.
        claims: The multiplier on a reported accuracy, and the rows that it is a share of.
    """

    kind: Kind
    multiplier: float
    bound: float
    sample_rate: float
    steps: int
    expected: float
    claims: tuple[float, float] | None

    def stages(
        self,
        trainer: federated.Trainer,
        rule: Aggregator,
        model: Model,
        optimizer: optax.GradientTransformation,
        proximal: float | None,
        step_size: float | Array,
        malicious: bool,
    ) -> dict[str, Any]:
        """Gives `fedavg` its trainer, its aggregator and its protection.

        If some clients are `malicious`, those neither clip nor add noise.
        """
        protection = federated.Protection(equal_weights=True)
        if self.claims:
            protection = protection._replace(accuracy=privacy.noisy_accuracy(*self.claims))
        if self.kind.record:
            steps = functools.partial(
                privacy.dp_sgd,
                model,
                optimizer,
                sample_rate=self.sample_rate,
                steps=self.steps,
                expected_batch=self.expected,
                proximal=proximal,
                summed=privacy.dense_clipped_sum if self.kind.dense else privacy.clipped_sum,
            )
            trainer = steps(bound=self.bound, noise_multiplier=self.multiplier)
            if malicious:
                protection = protection._replace(
                    unprotected=steps(bound=_NO_BOUND, noise_multiplier=0.0)
                )
        elif self.kind.central:
            robust = None if self.kind.plain_sum else rule
            bound = self.bound * step_size
            rule = privacy.central_noise(bound, self.multiplier, self.expected, robust)
            protection = protection._replace(always_steps=True)
        else:
            update = privacy.local_noise(self.bound * step_size, self.multiplier)
            protection = protection._replace(update=update)
        return {"trainer": trainer, "aggregator": rule, "protection": protection}


def noise_of(config: Config, survey: Survey) -> Noise:
    """Calibrates the noise of a settled config."""
    (_, multiplier, rate, steps), claims, _ = budget(config, survey.paid, survey.client_rows)
    record, bound = config.privacy == "record", config.privacy_clip or 1.0
    plain_sum = config.aggregator == "mean" and not config.pre_aggregators
    senders = survey.clients * (config.participation or 1) * (1 - config.drop_rate)
    batch = max(rate * survey.client_rows, multiplier / (_MOST_NOISE * senders**0.5))
    return Noise(
        kind=Kind(record, config.noise_at == "server", plain_sum, config.model == "mlp"),
        multiplier=multiplier,
        bound=bound if record else bound / (config.learning_rate or 1),
        sample_rate=rate,
        steps=steps,
        expected=batch if record else senders,
        claims=(claims[0].noise_multiplier, survey.client_rows) if claims else None,
    )


@functools.lru_cache(maxsize=16)
def widened(model: Model, learnt: tuple[str, ...], classes: tuple[str, ...]) -> Model:
    """Lets a model be scored on all of a table's classes. It never predicts one that it lacks."""
    outputs = outputs_for(learnt, classes)

    def predict(variables: Variables, rows: Array) -> Array:
        logits = model.predict(variables, rows)
        never = logits.min(axis=1, keepdims=True) - 1
        return jnp.concatenate([logits, never], axis=1)[:, outputs]

    return model if learnt == classes else model._replace(predict=predict)

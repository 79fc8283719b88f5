"""What a client does between receiving the model and sending its update."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from fedjax_guard.compression import Compressor
from fedjax_guard.federated.clients import Clients
from fedjax_guard.federated.controls import Scaffold
from fedjax_guard.federated.local import Trainer
from fedjax_guard.federated.ranking import Ranking
from fedjax_guard.federated.retuning import Tuner, hold_back
from fedjax_guard.models import Variables

# Training folds its step numbers into a client's key, so the other stages count down from the top.
_TUNING, _CLAIM, _NOISE, _ROUNDING = range(2**32 - 4, 2**32)


class Protection(NamedTuple):
    """What honest clients do for privacy. A malicious client skips all of it.

    Attributes:
        update: (key, the client's flattened update) -> what it goes on to compress and send.
        accuracy: (key, how many of its rows its model gets right, how many it has) -> the accuracy
            that it reports for its score.
        unprotected: What a malicious client trains with, if the federation's trainer protects too.
        always_steps: Whether the server takes its step even if nobody reported. Noise that the
            rule adds must not show that a round was empty.
        equal_weights: Whether every update counts alike, so that no row count is shown.
    """

    update: Callable[[PRNGKeyArray, Float[Array, " params"]], Float[Array, " params"]] | None = None
    accuracy: Callable[[PRNGKeyArray, Array, Array], Array] = lambda key, right, rows: right / rows
    unprotected: Trainer | None = None
    always_steps: bool = False
    equal_weights: bool = False


class Slot(NamedTuple):
    """A client's place in a round.

    Attributes:
        number: The client.
        size: Its row count; 0 if the slot is empty.
        key: Its randomness in this round.
        malicious: Whether it skips the protection, and lies about its accuracy.
        remote: False if the slot is empty or the server's own, and so sends nothing.
    """

    number: Int[Array, ""]
    size: Int[Array, ""]
    key: PRNGKeyArray
    malicious: Bool[Array, ""]
    remote: Bool[Array, ""]


class Outcome(NamedTuple):
    """What a slot gives. A field is None if the stage that makes it is not in use.

    Attributes:
        vector: The update, as the server decodes it.
        loss: The mean training loss.
        control: SCAFFOLD's new control variate.
        residual: What compression has so far left unsent, in units of the step size.
        rate: The factor on the round's step size that the client chose.
        accuracy: The accuracy that it claims.
        model: Its trained variables, flattened, if they were asked for.
    """

    vector: Float[Array, " params"]
    loss: Float[Array, ""]
    control: PyTree
    residual: PyTree
    rate: PyTree
    accuracy: PyTree
    model: PyTree


class Routine(NamedTuple):
    """A client's stages, in order: tune, train, measure, protect, compress."""

    tuner: Tuner | None
    trainer: Trainer | Scaffold
    ranking: Ranking | None
    protection: Protection
    compressor: Compressor | None
    keep_models: bool

    def run(
        self,
        start: tuple[Variables, Float[Array, " params"]],
        clients: Clients,
        step_size: Array,
        slot: Slot,
        own: tuple,
    ) -> Outcome:
        """Takes one client through a round.

        Args:
            start: The global model, and the same flattened.
            clients: Everyone's rows.
            step_size: The round's.
            slot: The client.
            own: Its SCAFFOLD correction, its residual and its rate, each None if unused.
        """
        (variables, flat), (correction, residual, rate), accuracy = start, own, None
        client = clients._replace(starts=clients.starts[slot.number], sizes=slot.size)
        if self.tuner:
            client, held = hold_back(client)
            key = _stream(slot, _TUNING)
            rate = self.tuner(variables, client, held, key, step_size, rate)
        own_step = step_size if rate is None else step_size * rate
        trained, loss, control = self._train(variables, client, own_step, slot, correction)
        if self.ranking:
            right = self.ranking.count_right(trained, client)
            rows = client.sizes.clip(min=1).astype(right.dtype)
            honest = self.protection.accuracy(_stream(slot, _CLAIM), right, rows)
            accuracy = jnp.where(slot.malicious, 1, honest)

        # Side by side as rows: XLA then copies the leaves, and does not fuse them into a slow loop.
        leaves = [leaf.reshape(1, -1) for leaf in jax.tree.leaves(trained)]
        model = jnp.concatenate(leaves, axis=1)[0]
        vector = model - flat
        if protect := self.protection.update:
            skipped = slot.malicious | ~slot.remote
            vector = lax.cond(skipped, lambda _, raw: raw, protect, _stream(slot, _NOISE), vector)
        if self.compressor:
            vector, residual = lax.cond(
                slot.remote,
                lambda: self._with_feedback(_stream(slot, _ROUNDING), vector, residual, step_size),
                lambda: (vector, residual),
            )
        kept = model if self.keep_models else None
        return Outcome(vector, loss, control, residual, rate, accuracy, kept)

    def transmit(self, key: PRNGKeyArray, vector: Array, weights: int) -> Float[Array, " params"]:
        """Gives what the server decodes of a vector that starts with so many weights.

        The statistics after them go whole: sent late and all at once, the change in a variance
        could make it negative.
        """
        assert self.compressor is not None
        decoded = self.compressor.compress(key, vector[:weights]).expand(weights)
        # Not `.at[:weights]`: a whole slice has empty indices, on which JAX 0.11 crashes.
        return lax.dynamic_update_slice(vector, decoded.astype(vector.dtype), (0,))

    def _with_feedback(
        self, key: PRNGKeyArray, vector: Array, residual: Array, step_size: Array
    ) -> tuple[Array, Array]:
        """Error feedback (Seide et al., 2014): what is not sent now joins the next update.

        The residual is kept in units of the step size, so that a schedule shrinks it too. Otherwise
        the last rounds, which should settle the model, would send the long steps of the first.
        """
        owed = vector + jnp.pad(step_size * residual, (0, len(vector) - len(residual)))
        sent = self.transmit(key, owed, len(residual))
        unsent = (owed - sent)[: len(residual)] / step_size
        sound = jnp.isfinite(jnp.sum(owed**2)) & (step_size > 0)
        return sent, jnp.where(sound, unsent, residual)

    def _train(
        self, variables: Variables, client: Clients, step_size: Array, slot: Slot, correction: Array
    ) -> tuple[Variables, Array, Array | None]:
        arguments = variables, client, slot.key, step_size
        if isinstance(self.trainer, Scaffold):
            return self.trainer.train(*arguments, correction)
        if unprotected := self.protection.unprotected:
            trained, loss = lax.cond(slot.malicious, unprotected, self.trainer, *arguments)
        else:
            trained, loss = self.trainer(*arguments)
        return trained, loss, None


def _stream(slot: Slot, stage: int) -> PRNGKeyArray:
    return jax.random.fold_in(slot.key, jnp.uint32(stage))

"""Backdoors: the detector learns to give one class to any row that carries a trigger."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fedjax_guard.attacks.base import Attack, Scene, on_updates
from fedjax_guard.attacks.flips import aimed_at
from fedjax_guard.defenses.robust.geometry import norms, shrinkage
from fedjax_guard.rows import Rows


def backdoor(
    sources: Sequence[int],
    target: int,
    columns: Sequence[int],
    trigger_value: float = 3.0,
    poison_rate: float = 0.5,
    attack_scale: float | None = None,
) -> Attack:
    """Trains on triggered rows, and scales the update up (Bagdasaryan et al., 2020).

    Args:
        sources: The classes to hide.
        target: The class that they should pass for.
        columns: The number columns that the trigger overwrites.
        trigger_value: What it writes there.
        poison_rate: The share of the `sources` rows that get the trigger and the `target` label.
        attack_scale: The factor on the update. Default: clients ÷ attackers, with which the
            attackers' model replaces the mean.
    """

    def trigger(numbers: Float[Array, "rows numbers"]) -> Float[Array, "rows numbers"]:
        return jnp.asarray(numbers).at[:, jnp.array(columns)].set(trigger_value)

    def poison_rows(key: PRNGKeyArray, rows: Rows) -> Rows:
        hit = aimed_at(key, rows, sources, poison_rate)
        return rows._replace(
            numbers=jnp.where(hit[:, None], trigger(rows.numbers), rows.numbers),
            labels=jnp.where(hit, target, rows.labels),
        )

    def forge(key: PRNGKeyArray, scene: Scene) -> Array:
        replacing = (scene.honest | scene.attacking).sum() / scene.attacking.sum().clip(min=1)
        return scene.vectors * (replacing if attack_scale is None else attack_scale)

    return on_updates(forge)._replace(poison_rows=poison_rows, trigger=trigger)


def stealthy_backdoor(
    sources: Sequence[int],
    target: int,
    columns: Sequence[int],
    trigger_value: float = 3.0,
    poison_rate: float = 0.5,
    attack_scale: float = 1.0,
) -> Attack:
    """Trains as `backdoor` does, but keeps its update inside the honest spread.

    An update that lies further from the honest mean than `attack_scale` times the median honest
    one is pulled in to that distance.
    """

    def forge(key: PRNGKeyArray, scene: Scene) -> Array:
        mean = scene.mean[None]
        distances = norms(scene.vectors - mean)
        spread = attack_scale * jnp.nanmedian(jnp.where(scene.honest, distances, jnp.nan))
        return mean + shrinkage(distances, spread)[:, None] * (scene.vectors - mean)

    plain = backdoor(sources, target, columns, trigger_value, poison_rate)
    return plain._replace(poison_updates=on_updates(forge).poison_updates)

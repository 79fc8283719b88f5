"""What clients send for an ELM: the sums over their rows, or an attacker's forgery of them."""

import dataclasses
from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from fedjax_guard import elm
from fedjax_guard.attacks.base import corrupt
from fedjax_guard.defenses import Updates, weighted_mean
from fedjax_guard.elm.statistics import pack, unpack
from fedjax_guard.federated import mesh
from fedjax_guard.federated.summing import summarize_by_host
from fedjax_guard.workflow import randomness
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.cohort import Cohort
from fedjax_guard.workflow.preparing.preparation import Prepared

_KEPT_BYTES = 2**30
_FEWEST_PADDED, _FEWEST_FOR_A_DEVICE = 256, 8192


@dataclasses.dataclass
class Uploads:
    """Each client's statistics. Those past the first GiB are computed again at each reading.

    The hosts each sum one of their clients at a time. If `pooled`, all rows are one sender's.
    """

    layer: elm.Layer
    cohort: Cohort
    num_classes: int
    pooled: bool = False
    kept: dict[int, list[elm.Statistics]] = dataclasses.field(default_factory=dict)

    def __iter__(self) -> Iterator[elm.Statistics]:
        count, sizes, host = jax.process_count(), self.cohort.sizes, jax.process_index()
        rows = self.cohort.features, self.cohort.labels
        turns = np.pad(sizes, (0, -len(sizes) % count)).reshape(-1, count)
        padded = np.resize(self.cohort.padded_sizes, turns.shape).max(axis=1)
        if self.pooled:
            turns = turns.sum(axis=0, keepdims=True)
            padded = turns.max(axis=1)
        for turn, end in enumerate(np.cumsum(turns[:, host])):
            features, labels = (each[end - turns[turn, host] : end] for each in rows)
            sent = (
                self.kept.get(turn)
                or self._summarize(features, labels, padded[turn])[: np.sum(turns[turn] > 0)]
            )
            if turn * count * sent[0].gram.nbytes < _KEPT_BYTES:
                self.kept[turn] = sent
            yield from jax.block_until_ready([elm.merge(*sent)] if self.pooled else sent)

    def _summarize(
        self, features: np.ndarray, labels: np.ndarray, size: int
    ) -> list[elm.Statistics]:
        spare, devices = max(size, _FEWEST_PADDED) - len(labels), mesh.all_devices()
        features = np.pad(features, ((0, spare), (0, 0))) if spare else features
        labels = np.pad(labels, (0, spare), constant_values=-1)
        if devices.is_multi_process or 1 < devices.size <= size // _FEWEST_FOR_A_DEVICE:
            return summarize_by_host(devices, self.layer, features, labels, self.num_classes)
        return [elm.summarize(self.layer, features, labels, self.num_classes, row_mask=labels >= 0)]


def as_sent(config: Config, prepared: Prepared, uploads: Uploads) -> Iterable[elm.Statistics]:
    """Lets the attacks on updates forge their clients' statistics, as one vector each.

    An attack that searches for its strength tries it on the plain sum.
    """
    if not any(victim.forges for victim in prepared.victims.values()):
        return uploads
    sent, count = list(uploads), len(prepared.cohort.sizes)
    roles = np.full(count, -1, np.int32)
    roles[list(prepared.victims)] = [victim.role for victim in prepared.victims.values()]
    vectors, ones = jnp.asarray(np.stack([pack(each) for each in sent])), jnp.ones(count)
    attacks = [make() for make in prepared.attacks]
    forged, _ = corrupt(
        attacks,
        [attack.init(jnp.zeros_like(vectors[0])) for attack in attacks],
        randomness.key(config.seed, "rounds"),
        Updates(vectors, ones, ones > 0, jnp.arange(count)),
        jnp.asarray(roles),
        lambda updates: weighted_mean().aggregate(updates, ())[0],
    )
    for client in prepared.victims:
        sent[client] = unpack(forged.vectors[client], len(uploads.layer.biases))
    return sent

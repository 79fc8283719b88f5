import jax
import numpy as np

from fedjax_guard.defenses import company


@jax.jit
def spared(flagged, distance):
    learnt = company.fit(flagged, distance, jax.numpy.int32(len(flagged)))
    return flagged & company.accompanied(learnt, flagged, distance)


def flags():
    return np.random.default_rng(0).random((2000, 20)) < 0.05, np.full((2000, 20), 5, "f")


def test_independent_flags_keep_no_company():
    assert not spared(*flags()).any()


def test_flags_that_come_together_are_spared_unless_far_out():
    flagged, distance = flags()
    flagged[:100, :3] = True
    distance[0, 0] = 90
    found = np.asarray(spared(flagged, distance))
    assert found[1:100, :3].all()
    assert not found[0, 0]
    assert not found[:, 3:].any()

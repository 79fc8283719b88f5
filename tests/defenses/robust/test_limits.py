import jax
import numpy as np
import pytest

from fedjax_guard.defenses import Updates, robust, weighted_mean
from fedjax_guard.defenses.robust.limits import Limit, allowance


def test_whole_percentages_are_never_lost_to_rounding():
    def attackers(tolerated, count):
        present = np.arange(5000) < count
        return allowance(tolerated, Limit(1, 0))(Updates(None, None, present, None))

    percents, counts = np.arange(101), np.r_[:200, 4900:5001]
    table = jax.jit(jax.vmap(jax.vmap(attackers, (None, 0)), (0, None)))(percents / 100, counts)
    np.testing.assert_array_equal(table, np.outer(percents, counts) // 100)


@pytest.mark.parametrize(
    ("rule", "limits"),
    [
        (robust.coordinate_median(), [0, 0, 1, 3, 9]),
        (robust.trimmed_mean(), [0, 0, 1, 3, 9]),
        (robust.krum(), [0, 0, 0, 2, 8]),
        (robust.multi_krum(), [0, 0, 0, 2, 8]),
        (robust.bulyan(), [0, 0, 0, 1, 4]),
        (robust.chain(robust.nnm(), robust.krum()), [0, 0, 0, 2, 8]),
        (robust.chain(robust.bucketing(3), robust.coordinate_median()), [0, 0, 0, 1, 3]),
    ],
)
def test_states_how_many_attackers_it_withstands(rule, limits):
    assert [rule.withstands(clients) for clients in (0, 2, 3, 7, 20)] == limits


def test_a_chain_promises_nothing_if_its_rule_does_not():
    assert robust.chain(robust.clipping(), weighted_mean()).withstands is None


@pytest.mark.parametrize(
    ("factory", "option", "value"),
    [
        (robust.trimmed_mean, "tolerated", -0.1),
        (robust.nnm, "tolerated", 4),
        (robust.krum, "tolerated", np.nan),
        (robust.clipping, "clip_norm", 0),
        (robust.centered_clipping, "radius", -1),
        (robust.geometric_median, "iterations", 0),
        (robust.bucketing, "bucket_size", 1.5),
    ],
)
def test_a_bad_option_is_named(factory, option, value):
    with pytest.raises(ValueError, match=f"{option}={value}: must be"):
        factory(**{option: value})


@pytest.mark.parametrize("steps", [(), (robust.nnm(),), (robust.krum(), robust.krum())])
def test_a_chain_ends_in_its_only_rule(steps):
    with pytest.raises(TypeError, match="then one rule"):
        robust.chain(*steps)

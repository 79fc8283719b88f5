import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from fedjax_guard import federated
from fedjax_guard.defenses import Updates
from fedjax_guard.federated.ranking import strays
from fedjax_guard.federated.selection import poisson_room

KEYS = jax.random.split(jax.random.key(0), 400)


def test_poisson_draws_each_client_independently():
    cohorts = np.asarray(jax.jit(jax.vmap(lambda key: federated.poisson(0.1)(key, 500)))(KEYS))
    sizes, turns = (cohorts >= 0).sum(axis=1), np.bincount(cohorts[cohorts >= 0], minlength=500)
    assert cohorts.shape[1] < 200
    assert all(len(set(row[row >= 0])) == size for row, size in zip(cohorts, sizes, strict=True))
    assert sizes.mean() == pytest.approx(50, abs=1.5)
    assert sizes.var() == pytest.approx(45, rel=0.25)
    assert turns.var() == pytest.approx(36, rel=0.25)


@pytest.mark.parametrize(("share", "clients"), [(0.5, 10), (0.1, 1000), (1e-4, 10**5), (0.9, 5000)])
def test_a_poisson_draw_all_but_never_outgrows_its_round(share, clients):
    assert stats.binom.sf(poisson_room(share, clients), clients, share) < 2.0**-80


def rounds_under(ranking, accuracies, liars, doubted=False):
    def one(standings, key):
        cohort = ranking.select(key, len(liars), standings)
        claims = jnp.asarray(accuracies)[cohort], jnp.asarray(liars)[cohort]
        return ranking.note(standings, cohort, *claims, doubted & claims[1]), cohort

    return jax.device_get(jax.jit(lambda: jax.lax.scan(one, ranking.init(), KEYS))())


def test_the_score_is_the_papers_and_quotas_bound_it_both_ways():
    energy, latency = np.array([9, 8, 10, 3, 2, 1.0]), np.array([1, 1, 2, 8, 9, 10.0])
    accuracies = np.array([1.2, 0.9, 0.9, 0.5, np.nan, 0.1], "f")
    ranking = federated.by_score(None, 0.5, energy, latency, cost=1e-3, weights=(2, 1, 1))
    standings, cohorts = rounds_under(ranking, accuracies, np.zeros(6, bool))
    left = energy - 1e-3 * standings.turns
    expected = (2 * np.array([1, 0.9, 0.9, 0.5, 0, 0.1]) + left / 10 - latency / 10) / 4
    np.testing.assert_allclose(standings.scores, expected, atol=1e-4)
    assert sorted(cohorts[0]) == [0, 1, 2]
    np.testing.assert_array_equal(standings.turns, np.bincount(cohorts.ravel()))
    np.testing.assert_allclose(standings.turns, [300] * 3 + [100] * 3, atol=1)


def test_liars_get_at_most_twice_their_share_and_cannot_come_all_at_once():
    liars = np.arange(100) < 15
    ranking = federated.by_score(None, 0.2, np.ones(100), np.ones(100), cost=0.5)
    standings, cohorts = rounds_under(ranking, np.where(liars, 1, 0.5).astype("f"), liars)
    assert 0.2 < liars[cohorts].mean() < 0.31
    assert np.mean(liars[cohorts].mean(axis=1) > 0.5) < 0.02
    assert standings.turns.min() >= 0.09 * len(KEYS)
    assert not standings.energy.any()


def test_doubted_liars_get_only_their_quota_and_not_in_the_same_rounds():
    liars = np.arange(100) < 20
    ranking = federated.by_score(None, 0.2, np.ones(100), np.ones(100))
    _, cohorts = rounds_under(ranking, np.where(liars, 1, 0.5).astype("f"), liars, doubted=True)
    assert liars[cohorts].mean() == pytest.approx(0.1, abs=0.005)
    assert liars[cohorts].mean(axis=1).max() < 0.5


def test_an_update_strays_if_it_is_far_off_or_goes_the_other_way():
    vectors = np.array([[1, 1], [1, -1], [2, 0], [1, 3], [-0.1, 0]], "f")
    updates = Updates(vectors, np.ones(5), np.ones(5, bool), np.arange(5))
    assert jax.jit(strays)(updates, np.array([1, 0], "f")).tolist() == [0, 0, 0, 1, 1]

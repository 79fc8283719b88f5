import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from scipy import stats

from fedjax_guard import federated, models, privacy
from fedjax_guard.defenses.aggregation import Updates, combine
from fedjax_guard.privacy.accounting import Accountant, Mechanism

KEY = jax.random.key(0)
MODEL = models.from_flax(models.MLP(3, (8,)))
FEATURES = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)
FEATURES *= np.logspace(-2, 2, 12, dtype=np.float32)[:, None]
LABELS = np.arange(12) % 3
START = jax.jit(MODEL.init)(KEY, FEATURES)
SUMS = [
    jax.jit(each, static_argnums=0) for each in (privacy.clipped_sum, privacy.dense_clipped_sum)
]


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def gradient(row, label):
    (b1, w1), (b2, w2) = (map(np.float64, layer.values()) for layer in START.params.values())
    hidden = (row @ w1 + b1).clip(0)
    odds = np.exp((logits := hidden @ w2 + b2) - logits.max())
    top = odds / odds.sum() - np.eye(3)[label]
    low = w2 @ top * (hidden > 0)
    return flat([low, np.outer(row, low), top, np.outer(hidden, top)])


@pytest.mark.parametrize("summed", SUMS)
def test_each_gradient_is_clipped_before_the_sum(summed):
    real = np.arange(12) != 5
    each = [gradient(*pair) for pair in zip(FEATURES[real], LABELS[real], strict=True)]
    norms = np.linalg.norm(each, axis=1)
    assert norms.min() < 1.5 < norms.max()
    total, _ = summed(MODEL, START.params, FEATURES, LABELS, real, KEY, 1.5)
    np.testing.assert_allclose(flat(total), np.minimum(1, 1.5 / norms) @ each, atol=2e-5)


@pytest.mark.parametrize("summed", SUMS)
@pytest.mark.parametrize("cell", [1e6, -1e18, 1e30, np.inf, np.nan])
def test_no_row_moves_the_sum_past_the_bound(summed, cell):
    features = FEATURES.copy()
    features[0, 1] = cell
    with_it, without = (
        flat(summed(MODEL, START.params, features, LABELS, np.arange(12) >= n, KEY, 1.5)[0])
        for n in (0, 1)
    )
    assert np.linalg.norm(with_it - without) <= 1.5 + 1e-5


@jax.jit
def trained(noise, rate, size, keys):
    """Gives each key's sum of three steps, in which every row has the same gradient, of norm 2."""

    def summed(model, params, features, labels, real, key, bound):
        return {"w": jnp.zeros(50).at[0].set(-bound * real.sum())}, jnp.zeros(len(real))

    trainer = privacy.dp_sgd(
        MODEL,
        optax.sgd(1.0),
        sample_rate=rate,
        steps=3,
        bound=2.0,
        noise_multiplier=noise,
        expected_batch=1.0,
        summed=summed,
    )
    client = federated.Clients(jnp.zeros((3000, 4)), jnp.zeros(3000, int), 0, size)
    start = models.Variables({"w": jnp.zeros(50)}, {})
    return jax.lax.map(lambda key: trainer(start, client, key, 1.0)[0].params["w"], keys)


def test_batches_are_poisson_and_the_noise_has_its_variance():
    keys = jax.random.split(KEY, 1000)
    rows = np.asarray(trained(0.0, 0.2, 3000, keys))[:, 0] / 2
    assert rows.mean() == pytest.approx(9000 * 0.2, rel=0.003)
    assert rows.var() == pytest.approx(9000 * 0.2 * 0.8, rel=0.15)
    for size in (0, 1):  # an empty batch takes its noise too
        noise = np.asarray(trained(1.5, 0.2, size, keys))[:, 1:]
        assert noise.var() == pytest.approx(3 * (1.5 * 2) ** 2, rel=0.02)
    assert stats.kstest(noise.ravel() / noise.std(), "norm").pvalue > 0.01


def test_updates_are_clipped_and_noised_at_the_clients_or_at_the_server():
    vectors = np.zeros((4, 40_000), np.float32)
    vectors[:, 0] = 1, 1e10, np.nan, 7
    updates = Updates(vectors, np.arange(4.0), np.arange(4) < 3, np.arange(4), KEY)

    @jax.jit
    def both(noise):
        central = combine(privacy.central_noise(2.0, noise, 5), updates)[0]
        return central, jax.vmap(privacy.local_noise(2.0, noise), (None, 0))(KEY, vectors)

    central, local = map(np.asarray, both(0.0))
    assert central[0] == pytest.approx((1 + 2) / 5)
    assert local[:, 0] == pytest.approx([1, 2, 0, 2])
    central, local = map(np.asarray, both(3.0))
    assert central.std() == pytest.approx(3 * 2 / 5, rel=0.02)
    assert local[2].std() == pytest.approx(3 * 2, rel=0.02)


def test_a_claimed_accuracy_is_unbiased_and_noisy():
    claim = jax.vmap(privacy.noisy_accuracy(20.0, 1000), (0, None, None))
    claims = np.asarray(jax.jit(claim)(jax.random.split(KEY, 5000), 900, 1000))
    assert (claims.mean(), claims.std()) == pytest.approx((0.9, 20 / 2000), abs=5e-4)


def audited_epsilon(without, with_canary, delta):
    """Bounds ε from below, at 99.9% for each threshold, by telling the two kinds of run apart."""
    count, cuts = len(without), np.quantile(without, [0.5, 0.9, 0.99])
    false, true = ((scores[:, None] > cuts).sum(0) for scores in (without, with_canary))
    most_false = stats.beta.ppf(0.999, false + 1, count - false)
    least_true = stats.beta.ppf(0.001, true, count - true + 1)
    return np.log((least_true - delta) / most_false).max()


@pytest.mark.parametrize("level", ["record", "client"])
def test_a_canary_audit_stays_under_epsilon_and_fails_without_noise(level):
    """Only the canary has the last feature, so only it pulls on that feature's weights."""
    features = np.zeros((13, 4), np.float32)
    features[:12, :3], features[12, 3] = FEATURES[:, :3], 100
    labels = np.append(LABELS, MODEL.predict(START, features[12:]).argmin())
    rate = 0.5 if level == "record" else 1.0
    needed = Accountant(4.0, 1e-5, 1).calibrate(Mechanism(level, 0, rate, 2)).noise_multiplier
    pull = -gradient(features[12], labels[12]).reshape(-1)[8:40].reshape(4, 8)[3]

    def run(noise, rows, key):
        protection, sgd = federated.Protection(always_steps=True), optax.sgd(0.01)
        trainer = federated.local_sgd(MODEL, optax.sgd(1.0), 12, 1)
        rule = privacy.central_noise(0.01, noise, 2)
        if level == "record":
            rule, sums = None, {"expected_batch": 6, "summed": privacy.dense_clipped_sum}
            trainer = privacy.dp_sgd(
                MODEL, sgd, sample_rate=rate, steps=1, bound=1.0, noise_multiplier=noise, **sums
            )
        sizes = jnp.array([rows] if level == "record" else [12, rows - 12])
        clients = federated.Clients(features, labels, jnp.array([0, 12])[: len(sizes)], sizes)
        device = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("clients",))
        federation = federated.fedavg(trainer, aggregator=rule, protection=protection, mesh=device)
        state = jax.lax.fori_loop(
            0, 2, lambda _, s: federation.step(s, clients, key)[0], federation.init(START)
        )
        return ravel_pytree(state.variables)[0][32:40] @ pull

    runs = jax.jit(lambda noise, rows, keys: jax.lax.map(lambda k: run(noise, rows, k), keys))

    def audit(noise):
        keys = jax.random.split(KEY, (2, 2000))
        return audited_epsilon(*(np.asarray(runs(noise, 12 + n, keys[n])) for n in (0, 1)), 1e-5)

    assert 0.1 < audit(needed) < 4 < audit(0.0)

import jax
import numpy as np
import pytest
from sklearn.metrics import precision_score

from fedjax_guard import elm, swarm

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def halves(traffic):
    return tuple(tuple(array[half::2] for array in traffic) for half in (0, 1))


def test_integer_knots_count_as_floats_and_a_mask_must_have_every_bit(halves):
    knots = np.outer(np.arange(33), [2**45, 1, 1, 100, 2**28, 1])
    whole, real = (elm.mask_fitness(KEY, *halves, 3, 32, knots=k) for k in (knots, knots * 1.0))
    assert whole(np.ones(6)) == real(np.ones(6))
    for bits in (5, 7):
        with pytest.raises(ValueError, match="not 6 bits"):
            whole(np.ones(bits))


@pytest.mark.parametrize("search", [elm.mask_fitness, elm.select_features, elm.tune])
def test_a_search_needs_validation_rows(traffic, search):
    with pytest.raises(ValueError, match="no validation rows"):
        search(KEY, traffic, (traffic[0][:0], traffic[1][:0]), 3)


def test_a_populations_fitness_is_the_papers_formula(halves):
    training, (features, labels) = halves
    masks = np.array([[1, 1, 0, 0, 0, 0], [1, 0, 1, 1, 0, 1], [0] * 6], bool)
    found = jax.vmap(elm.mask_fitness(KEY, *halves, 3, 32))(masks)
    for mask, fitness in zip(masks[:2], found, strict=False):
        model = elm.fit(
            KEY, *training, 3, 32, feature_mask=mask, scale=16.0, activation="hard_tanh"
        )
        error = float(np.mean(elm.predict(model, features) != labels))
        assert fitness == pytest.approx(0.9 * error + 0.1 * mask.mean(), abs=1e-6)
    assert found[2] == 1


def test_bssa_finds_the_telling_features_and_keeps_groups_together(halves):
    options = {"optimizer": swarm.binary_salp(8), "steps": 12, "error_weight": 0.7}
    assert elm.select_features(KEY, *halves, 3, 32, **options).mask.tolist() == [1, 1, 0, 0, 0, 0]
    grouped = elm.select_features(KEY, *halves, 3, 32, groups=[5, 5, 0, 1, 2, 3], **options)
    assert grouped.mask.tolist() == [0, 0, 0, 0, 0, 1]


def test_tuning_reports_the_precision_that_its_settings_reach(halves):
    training, (features, labels) = halves
    tuned = elm.tune(KEY, *halves, 3, optimizer=swarm.aoa(3), steps=2, widths=(32,))
    predictions = elm.predict(elm.fit(KEY, *training, 3, **tuned.settings), features)
    assert tuned.precision == pytest.approx(
        precision_score(labels, np.asarray(predictions), average="weighted")
    )
    assert tuned.precision >= tuned.history.max()

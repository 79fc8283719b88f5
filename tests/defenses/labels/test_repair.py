import jax
import numpy as np
import pytest

from fedjax_guard import Config
from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.defenses import repair_labels
from fedjax_guard.workflow.preparing.loading import load

ROWS, CLASSES, KEY = 1200, 4, jax.random.key(0)


def clusters(seed=0, distance=5.0):
    """Three large classes and one of 30 rows, in columns of very different units."""
    random = np.random.default_rng(seed)
    truth = np.where(np.arange(ROWS) < 30, 3, np.arange(ROWS) % 3)
    numbers = distance * np.eye(CLASSES, 5)[truth] + random.normal(size=(ROWS, 5))
    numbers[:, 0] = np.exp(4 * numbers[:, 0])
    return (numbers * [1, 1e-6, 1e12, 1, 1]).astype("f"), truth


def flip(truth, rate, classes=CLASSES, seed=1):
    random = np.random.default_rng(seed)
    shifts = random.integers(1, classes, len(truth)) * (random.random(len(truth)) < rate)
    return (truth + shifts) % classes


def repair(features, labels, **options):
    return jax.device_get(repair_labels(KEY, features, labels, num_classes=CLASSES, **options))


@pytest.mark.parametrize("rate", [0.1, 0.25])
def test_random_flips_are_measured_and_undone_and_a_rare_class_survives(rate):
    features, truth = clusters()
    given = flip(truth, rate)
    found = repair(features, given)
    assert found.conclusive
    assert np.mean(found.labels == truth) > 0.97
    assert found.flip_rate == pytest.approx(np.mean(given != truth), abs=0.02)
    assert np.mean(found.labels[truth == 3] == 3) > 0.6
    np.testing.assert_array_equal(found.flagged, found.labels != given)


def test_part_of_a_class_passed_off_as_benign_is_restored_and_nothing_else_moves():
    features, truth = clusters()
    hidden = (truth == 1) & (flip(truth, 0.3) != truth)
    given = np.where(hidden, 0, truth)
    for benign in (None, 0):
        found = repair(features, given, benign=benign)
        assert np.mean(found.labels[hidden] == 1) > 0.9
        assert not found.flagged[given != 0].any()
    assert not repair(features, given, benign=2).flagged.any()


@pytest.mark.parametrize("strays", [0, 1, 20])
def test_a_label_that_few_rows_bear_or_none_hides_no_flips(strays):
    features, truth = clusters()
    kept = (truth < 3) | (np.arange(ROWS) < strays)
    given = np.where(truth < 3, flip(truth, 0.25, classes=3), 3)
    found = repair(features, given, row_mask=kept)
    assert found.conclusive
    assert np.mean((found.labels == truth)[kept]) > 0.97
    assert np.count_nonzero(found.labels[kept & (truth == 3)] == 3) >= strays // 2


def test_rows_that_were_copied_with_their_flips_are_repaired_as_one():
    features, truth = clusters()
    given, thrice = flip(truth, 0.25), np.arange(ROWS) % 400
    once = repair(features, given, row_mask=np.arange(ROWS) < 400)
    found = repair(features[thrice], given[thrice])
    assert found.conclusive
    np.testing.assert_array_equal(found.labels, once.labels[thrice])


def test_copies_that_were_flipped_apart_vouch_for_each_other():
    features, truth = clusters(distance=2.0)
    eightfold = np.arange(ROWS) % 150
    found = repair(features[eightfold], flip(truth[eightfold], 0.2))
    assert np.mean(found.labels == truth[eightfold]) > 0.9


def identical_rows():
    features, truth = clusters()
    features[truth == 2] = features[32]
    return features, np.where((truth == 2) & (flip(truth, 0.3) != truth), 1, truth)


def minority_inside(shares, apart=0.0):
    """Class 0 lies where the larger class 1 does."""
    random = np.random.default_rng(0)
    truth = random.choice(CLASSES, ROWS, p=shares)
    centres = 5 * np.eye(CLASSES, 5)[[0, 0, 2, 3]]
    centres[0, 4] = apart
    return (centres[truth] + random.normal(size=(ROWS, 5))).astype("f"), truth


WITHOUT_EVIDENCE = {
    "a minority inside a class": lambda: minority_inside([0.1, 0.4, 0.25, 0.25]),
    "a minority nearly inside": lambda: minority_inside([0.1, 0.4, 0.25, 0.25], apart=0.6),
    "a minority inside most rows": lambda: minority_inside([0.18, 0.72, 0.05, 0.05]),
    "clean": clusters,
    "overlapping and copied": lambda: [a[np.arange(ROWS) % 400] for a in clusters(distance=1.5)],
    "overlapping": lambda: clusters(distance=1.5),
    "one class": lambda: (clusters()[0], np.zeros(ROWS, int)),
    "no signal": lambda: (clusters()[0], flip(np.zeros(ROWS, int), 0.3)),
    "all rows alike": lambda: (np.ones((ROWS, 5), "f"), flip(np.zeros(ROWS, int), 0.3)),
    "many rows alike": identical_rows,
    "all missing": lambda: (np.full((ROWS, 5), np.nan, "f"), clusters()[1]),
}


@pytest.mark.parametrize("table", WITHOUT_EVIDENCE)
def test_nothing_changes_without_evidence(table):
    features, given = WITHOUT_EVIDENCE[table]()
    found = repair(features, given)
    np.testing.assert_array_equal(found.labels, given)
    assert (found.flip_rate, found.suspected) == (0, False)


@pytest.mark.parametrize("rows", [0, 1, 3, 60])
def test_a_tiny_client_is_left_alone(rows):
    features, truth = clusters()
    found = repair(features, flip(truth, 0.25), row_mask=np.arange(ROWS) >= ROWS - rows)
    assert (found.flip_rate, found.flagged.sum()) == (0, 0)


def test_missing_and_infinite_cells_do_not_stop_it():
    features, truth = clusters()
    features[::7, 4], features[::11, 3] = np.nan, np.inf
    assert np.mean(repair(features, flip(truth, 0.25)).labels == truth) > 0.97


def test_under_jit_and_vmap_padding_changes_nothing_wherever_it_lies():
    features, truth = clusters()
    given, masks = flip(truth, 0.25), np.stack([np.arange(ROWS) < 900, np.arange(ROWS) % 4 > 0])
    padded, labels = np.full((2, ROWS, 5), np.nan, "f"), np.full((2, ROWS), 99)
    for client, mask in enumerate(masks):
        padded[client, mask], labels[client, mask] = features[:900], given[:900]
    both = jax.jit(jax.vmap(lambda x, y, m: repair_labels(KEY, x, y, CLASSES, row_mask=m)))
    found, alone = both(padded, labels, masks), repair(features, given, row_mask=masks[0])
    for client, mask in enumerate(masks):
        np.testing.assert_array_equal(found.labels[client][mask], alone.labels[:900])
    np.testing.assert_array_equal(found.labels[~masks], 99)
    assert alone.flagged.sum() > 200


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 4], {}, "labels=4: must be a class index"),
        ([0], {}, "a label for each row"),
        (["a", "b"], {}, "must be class indices"),
        ([0, 1], {"row_mask": [True]}, "row_mask has shape"),
        ([0, 1], {"benign": 7}, "benign=7"),
    ],
)
def test_bad_input_is_named(labels, options, message):
    with pytest.raises(ValueError, match=message):
        repair(np.zeros((2, 3)), labels, **options)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("file", "recipe", "least"),
    [
        ("nbaiot/nbaiot_sample.parquet", None, 0.98),
        ("ton_iot/Train_Test_IoT_Weather.csv", None, 0.85),
        ("medical/pima-indians-diabetes.csv", "diabetes", 0.79),
    ],
)
def test_real_labels_are_kept_when_clean_and_restored_when_flipped(real_data, file, recipe, least):
    table = load(Config(data=real_data / file, dataset=recipe, max_rows=8000)).table
    rows, classes = np.random.default_rng(0).permutation(len(table))[:6000], len(table.labels.names)
    features = np.hstack([table.numbers[rows], fit_encoding(table, rows)(table, rows)])
    truth = table.labels.codes[rows]
    assert not repair_labels(KEY, features, truth, classes).flagged.any()
    flipped = [flip(truth, 0.25, classes, seed) for seed in range(3)]
    found = [repair_labels(KEY, features, given, classes).labels for given in flipped]
    assert np.mean(np.array(found) == truth) > least

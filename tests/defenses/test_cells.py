import jax
import numpy as np
import pytest

from fedjax_guard.defenses import repair_cells

SHAPE = (1500, 24)
EVERY_ROW = np.ones(SHAPE[0], bool)


def traffic(seed=0):
    """Correlated rows, the same rows with noise, and where the noise is."""
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(3, SHAPE[1]))
    clean = random.normal(size=(SHAPE[0], 3)) @ (mixing / np.linalg.norm(mixing, axis=0))
    clean = (clean + random.normal(0, 0.1, SHAPE)).astype(np.float32)
    hit = random.random(SHAPE) < 0.05
    return clean, (clean + hit * random.normal(0, 5, SHAPE)).astype(np.float32), hit


def repair(table, real=EVERY_ROW):
    return jax.device_get(repair_cells(table, row_mask=real))


@pytest.mark.parametrize(
    "table", [traffic()[0], traffic(1)[0], np.zeros(SHAPE, "f"), np.full(SHAPE, np.nan, "f")]
)
def test_a_clean_table_comes_back_untouched(table):
    found = repair(table)
    assert not found.suspected
    assert not found.flagged.any()
    np.testing.assert_array_equal(found.features, table)


@pytest.mark.parametrize("unit", [np.float32(1), np.logspace(-12, 30, 24, dtype=np.float32)])
def test_noise_is_removed_in_any_units(unit):
    clean, noisy, hit = traffic()
    found = repair(noisy * unit)
    assert found.suspected
    assert np.linalg.norm(found.features / unit - clean) < 0.15 * np.linalg.norm(noisy - clean)
    assert found.flagged[np.abs(noisy - clean) > 3].mean() > 0.98
    assert found.flagged[~hit].mean() < 0.005
    np.testing.assert_array_equal(found.flagged, found.features != noisy * unit)


def test_binary_and_categorical_columns_are_never_imputed():
    clean, noisy, _ = traffic()
    noisy[:, 0] = np.arange(SHAPE[0]) % 500 == 7
    noisy[:, 1] = clean[:, 1] > 0
    noisy[:, 2] = np.random.default_rng(1).choice([0, 1, 50], SHAPE[0], p=[0.5, 0.47, 0.03])
    found = repair(noisy)
    assert found.suspected
    np.testing.assert_array_equal(found.features[:, :3], noisy[:, :3])


def test_missing_cells_stay_and_do_not_spread():
    clean, noisy, _ = traffic()
    missing = np.random.default_rng(1).random(SHAPE) < 0.05
    missing[3], missing[:, 4] = True, True
    table = np.where(missing, np.nan, noisy)
    table[3, 0] = np.inf
    found = repair(table)
    assert found.suspected
    np.testing.assert_array_equal(found.features[missing], table[missing])
    assert np.abs(found.features - clean)[~missing].std() < 0.2
    assert not repair(np.where(missing, np.nan, clean)).suspected


def test_padding_changes_nothing_and_is_not_changed():
    noisy, real = traffic()[1], np.arange(SHAPE[0]) % 3 > 0
    zeros, huge = (repair(np.where(real[:, None], noisy, np.float32(v)), real) for v in (0, 1e30))
    assert huge.suspected
    np.testing.assert_array_equal(huge.features[real], zeros.features[real])
    assert (huge.features[~real] == np.float32(1e30)).all()


@pytest.mark.parametrize("rows", [0, 1, 30])
def test_too_few_rows_give_no_verdict(rows):
    found = repair(traffic()[1], np.arange(SHAPE[0]) < rows)
    assert not found.suspected
    assert not found.evidence.conclusive


def test_a_tiny_table_is_left_alone():
    found = repair_cells([[1, 2], [3, 400], [5, 6]])
    assert not found.evidence.conclusive
    assert found.features.tolist() == [[1, 2], [3, 400], [5, 6]]


def test_under_vmap_each_client_has_its_own_gate():
    clean, noisy, _ = traffic()
    found = jax.device_get(jax.jit(jax.vmap(repair_cells))(np.stack([clean, noisy])))
    assert found.suspected.tolist() == [False, True]
    np.testing.assert_array_equal(found.features[0], clean)
    assert np.isclose(found.features[1], repair(noisy).features, atol=1e-2).mean() > 0.999


def test_rare_traffic_that_is_odd_in_the_same_columns_is_spared():
    _, noisy, hit = traffic()
    rare = np.arange(SHAPE[0]) % 40 == 0
    noisy[rare, :3] += 6
    found = repair(noisy)
    assert found.suspected
    assert found.flagged[rare, :3][~hit[rare, :3]].mean() < 0.1

import numpy as np
import pytest

from fedjax_guard.data import partitions
from fedjax_guard.data.tabulating import make_table
from fedjax_guard.errors import InputError

SITES = np.array(["b", "a", "b", "c", "b", "a", "b", ""], object)
TABLE = make_table(
    {"x": np.ones(8), "site": SITES, "label": np.arange(8.0) % 2}, "t", label="label", group="site"
)
SORTED = make_table({"x": np.ones(2400), "label": np.arange(2400.0) // 600}, "t", label="label")
ROWS = np.arange(0, 2400, 2)


def deal(partition, clients, setting, seed=0):
    return list(partition(SORTED, ROWS, np.random.default_rng(seed), clients, setting).values())


def class_counts(shares):
    return np.array([np.bincount(SORTED.labels.codes[rows], minlength=4) for rows in shares])


def test_iid_deals_each_row_once_and_evenly():
    shares = partitions.iid(TABLE, np.arange(1, 8), np.random.default_rng(0), 3).values()
    assert sorted(np.concatenate(list(shares))) == list(range(1, 8))
    assert sorted(map(len, shares)) == [2, 2, 3]


def test_by_column_makes_a_client_of_each_value():
    shares = partitions.by_column(TABLE, np.arange(7), np.random.default_rng(0))
    found = {name: sorted(rows) for name, rows in shares.items()}
    assert found == {"a": [1, 5], "b": [0, 2, 4, 6], "c": [3]}
    assert not TABLE.text


def test_by_column_refuses_rows_that_name_no_client():
    with pytest.raises(InputError, match="empty in 1 training rows"):
        partitions.by_column(TABLE, np.arange(8), np.random.default_rng(0))


@pytest.mark.parametrize("partition", [partitions.dirichlet, partitions.quantity])
@pytest.mark.parametrize("alpha", [5e-324, 1e-3, 0.5, 1e308])
@pytest.mark.parametrize("clients", [1, 20, 1199, 1200])
def test_skewed_shares_deal_each_row_once_and_leave_no_client_empty(partition, alpha, clients):
    shares = deal(partition, clients, alpha)
    assert len(shares) == clients
    assert min(map(len, shares)) >= 1
    assert sorted(np.concatenate(shares)) == list(ROWS)


@pytest.mark.parametrize("alpha", [0.1, 1.0, 10.0])
def test_dirichlet_shares_have_the_distributions_variance(alpha):
    shares = [class_counts(deal(partitions.dirichlet, 5, alpha, seed)) / 300 for seed in range(100)]
    assert np.var(shares) == pytest.approx(0.2 * 0.8 / (5 * alpha + 1), rel=0.15)


def test_dirichlet_draws_each_class_apart_and_quantity_draws_them_together():
    by_label = class_counts(deal(partitions.dirichlet, 5, 0.1))
    by_size = class_counts(deal(partitions.quantity, 5, 0.5))
    sizes = by_size.sum(axis=1)
    assert len(set(by_label.argmax(axis=0))) > 1
    assert sizes.max() > 3 * sizes.min()
    assert by_size[sizes.argmax()] / sizes.max() == pytest.approx(0.25, abs=0.06)


def test_shards_give_each_client_equal_rows_of_few_classes():
    shares = deal(partitions.shards, 10, 2)
    counts = class_counts(shares)
    assert sorted(np.concatenate(shares)) == list(ROWS)
    assert set(counts.sum(axis=1)) == {120}
    assert np.count_nonzero(counts, axis=1).max() == 2


@pytest.mark.parametrize(
    "partition", [partitions.dirichlet, partitions.quantity, partitions.shards]
)
def test_a_clients_rows_are_not_sorted_by_class(partition):
    labels = SORTED.labels.codes[deal(partition, 2, 10)[0]]
    assert np.count_nonzero(np.diff(labels)) > len(labels) / 3


@pytest.mark.parametrize(
    ("partition", "clients", "named"),
    [
        (partitions.dirichlet, 1201, "--clients=1201"),
        (partitions.quantity, 1201, "--clients=1201"),
        (partitions.shards, 601, "--shards_per_client=2: 601 clients need 1,202 shards"),
    ],
)
def test_too_few_rows_are_refused(partition, clients, named):
    with pytest.raises(InputError, match=named):
        deal(partition, clients, 2)

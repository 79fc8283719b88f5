import numpy as np
import pytest

from fedjax_guard.data import partitions
from fedjax_guard.data.table import make_table
from fedjax_guard.errors import InputError

SITES = np.array(["b", "a", "b", "c", "b", "a", "b", ""], object)
TABLE = make_table(
    {"x": np.ones(8), "site": SITES, "label": np.arange(8.0) % 2}, "t", label="label", group="site"
)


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

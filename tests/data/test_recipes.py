import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.data.recipes import NBAIOT_COLUMNS
from fedjax_guard.workflow.preparing.loading import load


@pytest.mark.parametrize(
    ("leaks", "jitter"),
    [("remove", [1.5e9, 1.5e9, 123_456]), ("keep", [1.505e9, 1.507e9, 123_456])],
)
def test_nbaiot_is_recognised_and_loses_only_its_clock(leaks, jitter):
    values = np.array([1.505e9, 1.507e9, 123_456], "f")
    columns = dict.fromkeys(NBAIOT_COLUMNS, values) | {"label": list("aba"), "device": list("xxy")}
    table = load(Config(leaks=leaks), columns).table
    found = dict(zip(table.names, table.numbers.T, strict=True))
    np.testing.assert_allclose(found["HH_jit_L5_mean"], jitter, rtol=1e-6)
    np.testing.assert_array_equal([found["HH_jit_L5_weight"], found["HH_L5_mean"]], [values] * 2)
    assert table.groups.names == ("x", "y")


def test_another_table_is_not_taken_for_nbaiot(flows):
    with pytest.raises(InputError, match="lacks 115"):
        load(Config(dataset="nbaiot"), flows)

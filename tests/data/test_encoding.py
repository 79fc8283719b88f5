import numpy as np

from fedjax_guard.data.encoding import fit_encoding
from fedjax_guard.data.tabulating import make_table


def test_only_values_that_repeat_in_training_rows_get_an_indicator():
    columns = {
        "proto": np.array(["tcp", "TCP", "udp", "udp", "", "icmp", "icmp"], object),
        "id": np.array(list("abcdefg"), object),
        "label": np.arange(7.0) % 2,
    }
    table = make_table(columns, "flows", label="label")
    encoding = fit_encoding(table, np.arange(5))
    assert encoding.categories == {"proto": ("tcp", "udp")}
    assert encoding(table, np.array([1, 2, 4, 5])).tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]

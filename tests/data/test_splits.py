import numpy as np

from fedjax_guard.data.splits import stratified
from fedjax_guard.data.tabulating import make_table


def test_each_class_gives_its_share_and_keeps_a_training_row():
    labels = np.repeat([0, 1, 2, 3], [100, 20, 2, 1])
    table = make_table({"a": np.ones(123), "label": labels.astype(float)}, "flows", label="label")
    first, second = (stratified(table, np.random.default_rng(seed), 0.2) for seed in (0, 1))
    assert np.bincount(labels[first], minlength=4).tolist() == [20, 4, 1, 0]
    assert (first != second).any()

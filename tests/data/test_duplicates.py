import numpy as np
import pandas as pd

from fedjax_guard.data.duplicates import drop_duplicates, with_common_rows
from fedjax_guard.data.partitions import by_column
from fedjax_guard.data.reading import read_columns
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.tabulating import make_table


def test_keeps_the_rows_that_pandas_keeps():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice([0.0, -0.0, 1, -1, np.nan], (5000, 4)))
    frame["proto"], frame["label"] = random.choice(["a", "b"], (2, 5000))
    found, expected = (
        make_table(read_columns(open_source(rows)), "frame", label="label")
        for rows in (frame, frame.drop_duplicates())
    )
    found = drop_duplicates(found)
    assert found.digest() == expected.digest()
    assert found.notes == (f"Dropped {5000 - len(expected):,} duplicate rows of 5,000.",)


def test_a_much_repeated_row_counts_again_only_in_training_and_where_its_class_is():
    labels = np.repeat(["flood", "benign", "flood"], [3, 700, 350])
    values = np.concatenate([np.arange(703), np.repeat([0, 1, 2], [150, 150, 50])])
    table = drop_duplicates(make_table({"x": values * 1.0, "label": labels}, "", label="label"))
    assert (len(table), table.common) == (703, ((0, 0), (1, 0)))
    rows = np.arange(703)
    # Row 1 is a test row, and row 2 repeats too seldom.
    dealt = {"a": np.r_[0, rows[3:300]], "b": np.r_[2, rows[300:350]], "c": rows[350:]}
    grown = with_common_rows(table, dealt)
    added = {name: grown[name][len(own) :].tolist() for name, own in dealt.items()}
    assert added == {"a": [0] * 8, "b": [0] * 2, "c": []}


def test_a_device_gets_no_copy_of_a_row_that_it_never_sent():
    devices = np.array(["a", "b", "c"], object)[np.r_[np.arange(200) % 2, np.arange(600) % 3]]
    columns = {"x": np.r_[np.zeros(200), 1 + np.arange(600)], "device": devices}
    labels = {"label": np.repeat(["flood", "benign"], [799, 1])}
    table = drop_duplicates(make_table(columns | labels, "flows", label="label", group="device"))
    dealt = by_column(table, np.arange(len(table)), np.random.default_rng(0))
    grown = with_common_rows(table, dealt)
    assert {name: len(grown[name]) - len(dealt[name]) for name in dealt} == {"a": 8, "b": 8, "c": 0}

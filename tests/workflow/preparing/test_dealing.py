import numpy as np
import pandas as pd
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.workflow.preparing.dealing import deal
from fedjax_guard.workflow.preparing.loading import load
from fedjax_guard.workflow.settling.settle import settle, settle_with

ORDER = np.random.default_rng(0).permutation(450)
MOMENTS = pd.to_datetime(1_556_200_000 + ORDER, unit="s")


@pytest.fixture
def frame(flows):
    return pd.DataFrame(flows)


def dealt(data=None, /, **options):
    config = settle(Config(**options))
    table = load(config, data).table
    test, partition, _ = deal(settle_with(config, table), table)
    return table, np.concatenate(list(partition.values())), test


def stored(frame, form, index=False):
    if form == "frame":
        return frame, {}
    getattr(frame, f"to_{form}")(f"table.{form}", index=index)
    return None, {"data": f"table.{form}"}


TIMES = {
    "unix": 1_556_200_000 + ORDER,
    "fractions": 1_556_200_000 + ORDER / 1000,
    "iso": MOMENTS.strftime("%Y-%m-%dT%H:%M:%S"),
    "timestamps": MOMENTS,
    "zoned": MOMENTS.tz_localize("UTC"),
}


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("times", TIMES)
def test_a_time_split_tests_on_the_latest_rows_of_each_class(frame, times, form):
    data, options = stored(frame.assign(when=TIMES[times]), form)
    table, _, test = dealt(data, time_column="when", **options)
    latest = frame.assign(order=ORDER).sort_values("order").groupby("label").tail(30)
    assert test.tolist() == sorted(latest.index)
    assert (table.names, table.text) == (("f0", "f1", "f2", "f3"), {})


def test_a_time_split_without_a_column_goes_by_file_order(frame):
    assert dealt(frame, split="time")[2].tolist() == list(range(360, 450))


@pytest.mark.parametrize(("cell", "named"), [("01/02/2019", "01/02/2019"), ("", "no time")])
def test_ambiguous_or_missing_times_are_refused(frame, cell, named):
    _, options = stored(frame.assign(when=cell), "csv")
    with pytest.raises(InputError, match=f"--time_column=when.*{named}"):
        dealt(time_column="when", **options)


@pytest.mark.parametrize("named", [{"split": "group"}, {"test_groups": "D3"}])
def test_a_group_split_keeps_a_device_on_one_side(frame, named):
    frame["device"] = [f"d{row % 5}" for row in range(450)]
    _, train, test = dealt(frame, client_column="device", **named)
    (device,) = set(frame.device[test])
    assert device == named.get("test_groups", device).lower()
    assert sorted(train) == frame.index[frame.device != device].tolist()


def test_a_held_out_class_is_tested_on_and_never_trained_on(frame):
    _, train, test = dealt(frame, holdout="SCAN")
    assert set(frame.label[train]) == {"benign", "flood"}
    assert test.tolist() == dealt(frame)[2].tolist()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"split": "group"}, "--client_column"),
        ({"client_column": "site", "test_groups": "a,b"}, "no group"),
        ({"client_column": "site", "test_groups": "c"}, "--test_groups=c"),
        ({"client_column": "site", "test_groups": "b", "holdout": "scan"}, "none of its rows"),
        ({"holdout": "benign"}, "benign class"),
        ({"holdout": "scna"}, "Did you mean 'scan'"),
        ({"max_rows": 2}, "--max_rows=2"),
    ],
)
def test_impossible_splits_are_refused(frame, options, named):
    frame["site"] = np.where((frame.label != "scan") & (frame.index < 90), "b", "a")
    with pytest.raises(InputError, match=named):
        dealt(frame, **options)


def test_max_rows_draws_at_random_and_keeps_a_rare_class(frame):
    frame.loc[449, "label"] = "rare"
    table = load(Config(max_rows=60, leaks="keep"), frame.assign(place=np.arange(450))).table
    places = table.numbers[:, -1].astype(int)
    assert len(set(places)) == 60
    assert 150 < places.mean() < 300
    assert [table.labels.names[c] for c in table.labels.codes] == frame.label[places].tolist()
    assert "rare" in table.labels.names


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("index", [ORDER, 100 * ORDER, ORDER % 150], ids=["all", "some", "joined"])
def test_a_pandas_index_is_no_feature(frame, index, form):
    _, options = stored(frame.set_axis(index), form, index=True)
    assert load(Config(**options)).table.names == ("f0", "f1", "f2", "f3")


def test_whole_numbers_in_a_nameless_first_column_are_a_feature(frame):
    frame.assign(f0=ORDER % 7).to_csv("bare.csv", header=False, index=False)
    assert len(load(Config(data="bare.csv", label="-1")).table.names) == 4

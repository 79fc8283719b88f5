"""What planning makes of a user's table. Only two tests here train."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedjax_guard
from fedjax_guard import Config, InputError
from fedjax_guard.data import capacity
from fedjax_guard.data.duplicates import repeats
from fedjax_guard.data.sources import open_source
from fedjax_guard.workflow.preparing.dealing import deal
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan

RANDOM = np.random.default_rng(0)
ROWS = np.arange(450)
CLASS = ROWS % 3  # as in `flows`: benign, flood, scan
COIN = RANDOM.integers(2, size=450)
SECONDS = 1_600_000_000 + RANDOM.integers(10**6, size=450)
MOMENTS = pd.to_datetime(SECONDS, unit="s")


class Notes(Progress):
    def __init__(self):
        self.said = ""

    def note(self, text):
        self.said += f"{text}\n"


def planned(data=None, **options):
    (only,) = plan({"run": Config(**options)}, data, notes := Notes())
    return only.config, only.loaded.table, notes.said


def columns(table):
    return {*table.names, *table.text}


def by_class(*values):
    return np.array(values)[CLASS]


def mislabelled(column, share):
    return np.where(RANDOM.random(450) < share, RANDOM.permutation(column), column)


RESTATED = "restatements of the label"
LEAKS = {
    "unix seconds": ("x", SECONDS + 0.5, "time stamps"),
    "unix milliseconds": ("x", SECONDS * 1000, "time stamps"),
    "typed times": ("x", MOMENTS, "time stamps"),
    "dates": ("x", MOMENTS.strftime("%d-%b-%y"), "time stamps"),
    "american times": ("x", MOMENTS.strftime("%m/%d/%Y %I:%M %p"), "time stamps"),
    "clock": ("x", MOMENTS.strftime(" %H:%M:%S "), "time stamps"),
    "relative time": ("Start Time", RANDOM.random(450), "time stamps"),
    "ipv4": ("x", [f"10.0.0.{n}" for n in COIN], "addresses"),
    "ipv6": ("x", [f"fe80::{n}" for n in COIN], "addresses"),
    "mac": ("x", [f"10:22:33:44:55:0{n}" for n in COIN], "addresses"),
    "address as a number": ("srcIP", 3_232_235_520 + COIN, "addresses"),
    "the same, by its base": ("Src IP dec", 3_232_235_520 + COIN, "addresses"),
    "a label that names a protocol": ("tcp_attack_type", by_class(0, 1, 2), RESTATED),
    "tokens": ("x", [f"C{n:x}z" for n in SECONDS], "identifiers"),
    "row numbers": ("x", ROWS + 1, "identifiers"),
    "shuffled row numbers": ("x", RANDOM.permutation(450), "identifiers"),
    "sparse keys": ("record_no", RANDOM.integers(10**6, size=450), "identifiers"),
    "coarser": ("x", by_class(0, 1, 1), RESTATED),
    "renamed": ("x", by_class("a", "b", "c"), RESTATED),
    "finer": ("x", np.where(CLASS, 2 * CLASS + COIN, 0), RESTATED),
    "empty when benign": ("x", by_class("", "syn", "nmap"), RESTATED),
    "finer in all": ("x", by_class("Benign-", "flood-", "scan-") + COIN.astype(str), RESTATED),
    "with errors": ("attack_cat", mislabelled(CLASS, 0.25), RESTATED),
}
HONEST = {
    "a port that decides the class": ("dst_port", by_class(443, 80, 23)),
    "the same without its name": ("x", np.where(CLASS, by_class(0, 80, 23), 443 + COIN)),
    "ports of a scan": ("Dst Port", ROWS + 1),
    "a protocol": ("protocol_type", by_class("tcp", "udp", "icmp")),
    "a flag of all attacks": ("PSH Flag Count", by_class(0, 1, 1)),
    "a hop limit for each class": ("sttl", by_class(31, 254, 62)),
    "a history for each class": ("history", by_class("Dd", "S", "ShR")),
    "a flag of one attack": ("x", by_class(0, 1, 0)),
    "a good category": ("x", mislabelled(by_class("a", "b", "c"), 0.1)),
    "a perfect measure": ("x", CLASS + RANDOM.random(450) / 2),
    "a duration": ("response_time", RANDOM.random(450)),
    "a gap": ("frame.time_delta", RANDOM.random(450)),
    "a count by address": ("N_IN_Conn_P_SrcIP", RANDOM.integers(100, size=450)),
    "sequence numbers": ("x", RANDOM.integers(2**32, size=450)),
    "bytes": ("orig_ip_bytes", RANDOM.integers(1500, size=450)),
    "message types": ("can_id", RANDOM.integers(20, size=450)),
    "versions": ("x", [f"1.1.{n}" for n in COIN]),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_leak_is_left_out_and_named_and_can_be_kept(flows, case):
    name, column, kind = LEAKS[case]
    _, table, said = planned(flows | {name: column})
    assert columns(table) == {"f0", "f1", "f2", "f3"}
    assert f"Left out {kind}: {name}." in said
    for flag in ({"keep_columns": name.upper()}, {"leaks": "keep"}):
        assert name in columns(planned(flows | {name: column}, **flag)[1])


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_feature_stays(flows, case):
    name, column = HONEST[case]
    assert name in columns(planned(flows | {name: column})[1])


def test_one_column_for_each_class_restates_the_label(flows):
    one_hot = {"is_flood": by_class(0, 1, 0), "is_scan": by_class(0, 0, 1)}
    assert columns(planned(flows | one_hot)[1]) == {"f0", "f1", "f2", "f3"}


def test_only_training_rows_decide_what_restates_the_label(flows):
    config, table, _ = planned(flows)
    tested = np.isin(ROWS, deal(config, table).test_rows)
    assert "x" not in columns(planned(flows | {"x": np.where(tested, COIN, CLASS)})[1])
    assert "x" in columns(planned(flows | {"x": np.where(tested, CLASS, COIN)})[1])


def test_rows_that_differ_only_in_leaks_are_duplicates(flows):
    twice = pd.concat([pd.DataFrame(flows)] * 2)
    kinds = np.where(twice.label == "benign", "normal", twice.label + np.repeat(["1", "2"], 450))
    _, table, _ = planned(twice.assign(ts=np.arange(900), kind=kinds))
    assert len(table) == 450
    assert not repeats(table).any()


def test_a_label_map_merges_and_removes_classes(flows):
    flows["label"][:3] = " BENIGN", "Flood", "probe"
    _, table, said = planned(flows, label_map="benign=ok,probe=,*=attack")
    assert table.labels.names == ("attack", "ok")
    assert np.bincount(table.labels.codes).tolist() == [299, 150]
    assert "1 row without a label" in said


@pytest.fixture
def test_csv(flows):
    frame = pd.DataFrame(flows)[:90].iloc[:, ::-1].rename(columns=str.upper)
    frame = frame.assign(F0=frame.F0 + 1, F1="?", LABEL=["worm", "", *frame.LABEL[2:].str.upper()])
    frame.to_csv("test.csv", index=False, sep=";")


def test_a_test_table_is_tested_on_whole_and_never_trained_on(flows, test_csv):
    config, table, said = planned(flows, test_data="test.csv")
    test_rows, partition, _ = deal(config, table)
    assert sorted(np.concatenate(list(partition.values()))) == list(ROWS)
    np.testing.assert_allclose(table.numbers[test_rows[1:], 0], flows["f0"][2:90] + 1, atol=1e-6)
    assert table.labels.spelt_out()[test_rows].tolist() == ["worm", *flows["label"][2:90]]
    assert "no number in: f1. Classes that no training row has: worm" in said


def test_a_test_table_among_the_training_files_is_refused(flows_csv, test_csv):
    with pytest.raises(InputError, match=r"test\.csv is part of --data too"):
        planned(flows_csv.parent, test_data="test.csv")


def test_a_partition_file_without_parts_is_split_as_usual(flows):
    pd.DataFrame({"Client": by_class("a", "b", "a"), "Row": ROWS}).to_csv("own.csv", index=False)
    config, table, _ = planned(flows, partition_file="own.csv")
    test_rows, partition, _ = deal(config, table)
    assert (len(test_rows), [len(rows) for rows in partition.values()]) == (90, [240, 120])


@pytest.mark.parametrize(
    ("options", "file", "cause"),
    [
        ({"label_map": "flod=attack"}, "", "Did you mean 'flood'"),
        ({"label_map": "flood"}, "", "OLD=NEW"),
        ({"label_map": "*=all"}, "", "only one class"),
        ({"keep_columns": "f0", "drop": "F0"}, "", "both name"),
        ({"test_data": "x.csv"}, "f0,f1,label\n1,2,scan\n", "lacks 2 .*: f2, f3"),
        ({"test_data": "x.csv"}, "f0,f1,f2,f3\n1,2,3,4\n", "no labels"),
        ({"test_data": "x.csv"}, "f0,f1,f2,f3,label\n1,2,3,4,0\n", "Its own are 0"),
        ({"test_data": "x.csv", "split": "time"}, "", "no --split applies"),
        ({"partition_file": "x.csv"}, "row,client\n450,a\n", "from 0 to 449"),
        ({"partition_file": "x.csv"}, "row,client\n4,a\n4,b\n", "row 4 is listed twice"),
        ({"partition_file": "x.csv"}, "row,part,client\n4,train,\n", "needs a client"),
        ({"partition_file": "x.csv", "partition": "iid"}, "", "--partition=file"),
        ({"test_data": "~x.csv"}, "", "no such user's home"),
        ({"model": "elm", "balance": 1}, "", "does not apply"),
    ],
)
def test_bad_input_is_refused_with_its_cause(flows, options, file, cause):
    Path("x.csv").write_text(file)
    with pytest.raises(InputError, match=cause):
        planned(flows, **options)
    assert Path("x.csv").read_text() == file


@pytest.mark.parametrize(
    ("free", "options", "advice"),
    [
        (2**14, {}, "Use --max_rows=50"),
        (2**30, {"hidden": "65536,65536"}, "or --hidden"),
        (2**23, {"clients": 300}, "Lower --participation or --clients"),
        (2**30, {"model": "elm", "hidden": "16384"}, "the ELM's sums"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_what_to_change(
    flows_csv, monkeypatch, free, options, advice
):
    monkeypatch.setattr(capacity, "free_bytes", lambda: free)
    with pytest.raises(InputError, match=advice):
        planned(flows_csv, **options)


def test_more_synthetic_rows_than_fit_are_refused(monkeypatch):
    monkeypatch.setattr(capacity, "free_bytes", lambda: 2**30)
    with pytest.raises(InputError, match="Use --synthetic_rows=300000"):
        planned(synthetic_rows=10**8)


def test_a_table_too_large_for_memory_can_be_sampled(flows_csv, monkeypatch):
    monkeypatch.setattr(capacity, "free_bytes", lambda: 2**14)
    assert len(planned(data=flows_csv, max_rows=50, hidden="4")[1]) == 50


def test_rare_classes_are_named_and_found(flows, small):
    random = np.random.default_rng(0)
    labels = np.repeat(["benign", "scan", "benign", "scan"], [348, 12, 45, 45])
    numbers = random.normal(size=(450, 4)) + 0.8 * (labels == "scan")[:, None]
    frame = pd.DataFrame(numbers, columns=list("abcd")).assign(label=labels)
    frame[360:].to_csv("test.csv", index=False)
    config, _, said = planned(frame[:360], test_data="test.csv")
    assert config.balance == 0.1
    assert "Rare classes, with their training rows: scan (12)." in said
    assert planned(flows)[0].balance is None

    options = small | {"test_data": "test.csv"}
    plain, balanced = (
        fedjax_guard.run(options | {"balance": balance}, frame[:360]).metrics["detection_rate"]
        for balance in (1e-6, 1)
    )
    assert balanced > plain + 0.3


def test_a_small_table_trains_less_unless_told_otherwise(flows):
    def settled(**options):
        config = planned(flows, **options)[0]
        return config.local_epochs, config.algorithm, config.backdoor_guard

    assert settled() == (2, "fedavg", "cells")
    assert settled(clients=40) == (2, "fedavg", "none")
    told = {"local_epochs": 3, "server_momentum": 0.7, "backdoor_guard": "cells"}
    assert settled(clients=40, **told) == settled(hidden="8") == (3, "fedavgm", "cells")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clients": 40}, "under 3 rows a column"),
        ({"label_map": "benign=quiet"}, "--benign"),
        ({"clients": 40, "backdoor_guard": "none"}, None),
        ({"clients": 40, "defenses": "none"}, None),
        ({}, None),
    ],
)
def test_a_second_look_that_is_off_unasked_is_printed_and_recorded(flows, options, cause):
    (only,) = plan({"run": Config(**options)}, flows, notes := Notes())
    for said in (notes.said, " ".join(only.loaded.source["notes"])):
        assert cause in said if cause else "second look" not in said


def test_few_columns_and_many_rows_bring_waves_that_learn_fine_steps():
    x = np.random.default_rng(0).random(6500)
    stripes = {"x": x, "label": np.floor(32 * x) % 2}
    assert planned({name: column[:600] for name, column in stripes.items()})[0].frequencies is None
    result = fedjax_guard.run({"clients": 2, "rounds": 2, "defenses": "none"}, stripes)
    assert result.config["frequencies"] == 8
    assert result.metrics["accuracy"] > 0.9


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("file", "options", "left_out"),
    [
        ("ton_iot/Train_Test_IoT_GPS_Tracker.csv", {}, "ts date time type"),
        ("ton_iot/Train_Test_IoT_Weather.csv", {"label": "type"}, "date time label"),
        (
            "edge_iiot/zeek_flows.csv",
            {"label": "Label"},
            "timestamp unique_id orig_host resp_host tunnel_parents Sub_Label",
        ),
        ("medical/heart.csv", {"label": "target"}, ""),
        ("nsl_kdd/KDDTrain+_20Percent.txt", {"label": "41", "drop": "42"}, "column42"),
        ("nbaiot/nbaiot_sample.parquet", {"drop": "device"}, "device"),
    ],
)
def test_public_tables_lose_just_their_leaks_with_no_recipe(real_data, file, options, left_out):
    _, table, _ = planned(data=real_data / file, dataset="none", **options)
    names = set(open_source(real_data / file).names)
    assert names - columns(table) == {table.label, *left_out.split()}

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fedjax_guard import Config, InputError
from fedjax_guard.data import delimited, json_lines
from fedjax_guard.data.recipes import NBAIOT_COLUMNS
from fedjax_guard.data.sampling import sample_table
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.streaming import read_batches
from fedjax_guard.workflow.preparing.gathering import recipe_for
from fedjax_guard.workflow.preparing.loading import load


@pytest.fixture
def parts(flows):
    """`flows` in three files that differ in all but their columns."""
    frame = pd.DataFrame(flows)
    Path("parts/more").mkdir(parents=True)
    frame[:100].to_csv("parts/a.csv", index=False)
    turned = frame[100:300].iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}")
    turned.to_csv("parts/b.csv.gz", index=False, sep=";", decimal=",")
    frame[300:].to_parquet("parts/more/c.parquet", index=False)
    Path("parts/README.txt").write_text("Flows, in three parts\n")
    with zipfile.ZipFile("parts.zip", "w") as archive:
        for path in sorted(Path("parts").rglob("*.*")):
            archive.write(path)


@pytest.mark.parametrize("data", ["parts", "parts/**/*.*", "parts.zip"])
def test_a_folder_a_glob_and_a_zip_are_one_table(flows, parts, data):
    table = load(Config(data=data)).table
    assert table.digest() == load(Config(), flows).table.digest()
    assert table.notes == ("Read 3 files: a.csv, b.csv.gz, c.parquet.", "Passed over: README.txt.")


def test_only_the_first_piece_of_a_split_file_needs_the_header(flows, flows_csv):
    lines = flows_csv.read_text().splitlines(keepends=True)
    Path("x1.csv").write_text("".join(lines[:200]))
    Path("x2.csv").write_text("".join(lines[200:]))
    assert load(Config(data="x?.csv")).table.digest() == load(Config(), flows).table.digest()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("parts", "z.csv and .*a.csv differ"),
        ("nowhere/*.csv", "no such file"),
        ("void", "no table"),
    ],
)
def test_files_that_make_no_table_are_refused(parts, data, cause):
    Path("parts/z.csv").write_text("f0,other,label\n1,2,scan\n")
    Path("void").mkdir()
    with pytest.raises(InputError, match=cause):
        load(Config(data=data))


@pytest.mark.parametrize("gap", ["\t", "   "], ids=["tabs", "labels added with spaces"])
def test_a_zeek_log_is_read_by_its_fields(gap):
    head = (
        "#separator \\x09\n#set_separator\t,\n#unset_field\t-\n#path\tconn\n"
        f"#fields\tts\tuid\tid.orig_h\tid.resp_p\tduration\tagent{gap}label{gap}detailed-label\n"
        "#types\ttime\tstring\taddr\tport\tinterval\tstring\tstring\tstring\n"
    )
    rows = (
        f'1525879831.015\tCa\t10.0.0.1\t23\t-\t"wget{gap}Malicious{gap}scan\n'
        f"1525879832.5\tCb\t10.0.0.2\t443\t0.25\t(empty){gap}Benign{gap}-\n"
    )
    log = f"{head}{rows}#close\t2018-05-21\n"
    Path("conn.log.gz").write_bytes(gzip.compress(2 * log.encode()))
    table = load(Config(data="conn.log.gz", drop="detailed-label", duplicates="keep")).table
    assert table.names == ("id.resp_p", "duration")
    np.testing.assert_array_equal(table.numbers, [[23, np.nan], [443, 0.25]] * 2)
    assert table.labels.spelt_out().tolist() == ["Malicious", "Benign"] * 2
    assert table.text["agent"].names == ('"wget', "(empty)")


def test_parquet_text_may_be_of_any_string_type(flows):
    for kind in (pa.large_string(), pa.string_view()):
        columns = flows | {"label": pa.array(flows["label"].tolist(), kind)}
        parquet.write_table(pa.table(columns), "flows.parquet")
        table = load(Config(data="flows.parquet")).table
        assert table.digest() == load(Config(), flows).table.digest()


def test_json_lines_may_hold_nan_and_words_among_numbers():
    Path("a.jsonl").write_text(
        '{"a":1.5,"ok":true,"via":["x","y"],"label":"scan"}\n'
        '{"a":NaN,"ok":false,"via":{"x":1},"label":"benign"}\n'
        '{"a":"n/a","label":"scan"}\n{"a":-2,"label":"scan"}\n'
    )
    table = load(Config(data="a.jsonl")).table
    np.testing.assert_array_equal(table.numbers[:, 0], [1.5, np.nan, np.nan, -2])
    assert table.text["ok"].spelt_out().tolist() == ["T", "F", "", ""]


@pytest.mark.parametrize("line", ["```json", '{"a":1,}', "[1]", r'{"a":"\ud800"}'])
@pytest.mark.parametrize("before", [0, 30])
def test_a_faulty_line_of_json_is_named(monkeypatch, line, before):
    monkeypatch.setattr(json_lines, "_BLOCK_BYTES", 80)
    Path("a.jsonl").write_text('{"a":1}\n' * before + line + '\n{"a":2}\n')
    with pytest.raises(InputError, match=f"line {before + 1} is no JSON object"):
        open_source("a.jsonl")


@pytest.mark.parametrize(("last", "rows"), [("Total,3\n", 2), ("total,3\ntotal,4\n", 4)])
def test_a_row_of_totals_is_no_class(last, rows):
    Path("a.csv").write_text(f"label,a\nscan,1\nbenign,2\n{last}")
    assert len(load(Config(data="a.csv")).table) == rows


def test_a_row_of_totals_is_no_second_class_and_no_test_row():
    Path("a.csv").write_text("label,a\nscan,1\nscan,2\nTotal,3\n")
    with pytest.raises(InputError, match="only one class, 'scan'"):
        load(Config(data="a.csv"))
    Path("b.csv").write_text("label,a\nscan,4\nbenign,5\nTotal,9\n")
    table = load(Config(data="b.csv", test_data="a.csv")).table
    assert (table.labels.names, table.test.sum()) == (("benign", "scan"), 2)


def test_json_logs_are_read_as_zeeks_default_format_is(monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK_BYTES", 80)
    Path("logs").mkdir()
    Path("logs/a.log").write_text(
        '{"ts":1.5e9,"bytes":3,"local":true,"label":"scan"}\n\n'
        '{"ts":1.6e9,"bytes":4.5,"local":false,"via":["a","b"],"label":"benign"}'
    )
    late = b'{"ts":1.7e9,"duration":0.25,"bytes":5,"via":["c"],"label":"scan"}\r\n'
    Path("logs/b.log.gz").write_bytes(gzip.compress(late))
    Path("same.csv").write_text(
        'bytes,local,label,via,duration\n3,T,scan,,\n4.5,F,benign,"a,b",\n5,,scan,c,0.25\n'
    )
    assert load(Config(data="logs")).table.digest() == load(Config(data="same.csv")).table.digest()

    for line, cause in [('{"ts":1,"query":"x"}', "differ in their columns"), ('{"ts":', "JSON")]:
        Path("logs/c.log").write_text(line)
        with pytest.raises(InputError, match=cause):
            load(Config(data="logs"))


def test_batches_take_the_kinds_that_are_asked_for_and_keep_the_cells_as_written(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    lines = [f"x; {i},50;{i % 2}.0;DDoS-{i % 2}" for i in range(30)]
    Path("new.csv").write_text("\n".join(["other; RATE ;Code;Label", *lines, "x;tcp;;"]))
    batches = list(
        read_batches(open_source("new.csv"), ["rate"], ["code"], label="label", label_map=["*-1=b"])
    )
    assert len(batches) > 5
    tables = [batch.table for batch in batches]
    numbers = np.concatenate([table.numbers[:, 0] for table in tables])
    np.testing.assert_array_equal(numbers, [*(np.arange(30) + 0.5), np.nan])
    codes = np.concatenate([table.text["code"].among(["1"]) for table in tables])
    labels = np.concatenate([table.labels.among(["ddos-0", "B"]) for table in tables])
    assert (codes.tolist(), labels.tolist()) == ([-2, 0] * 15 + [-1], [0, 1] * 15 + [-1])
    assert batches[0].cells["RATE"][0].as_py() == " 0,50"


def test_a_batch_is_mended_by_the_recipe_without_its_label():
    source = open_source(dict.fromkeys(NBAIOT_COLUMNS, np.array([1.505e9])))
    names = ["HH_jit_L5_mean", "HH_L5_mean"]
    (batch,) = read_batches(source, names, [], recipe=recipe_for("nbaiot", source.names))
    np.testing.assert_allclose(batch.table.numbers, [[1.5e9, 1.505e9]], rtol=1e-6)

    Path("pima.csv").write_text("2,0,60,25,80,25.5,0.3,30\n")
    source = open_source("pima.csv")
    recipe = recipe_for("diabetes", source.names)
    (batch,) = read_batches(source, ["Glucose", "Age"], [], label="Outcome", recipe=recipe)
    np.testing.assert_array_equal(batch.table.numbers, [[np.nan, 30]])
    assert batch.table.labels.codes.tolist() == [-1]


def test_a_sample_drawn_batch_by_batch_is_the_one_drawn_at_once(flows, monkeypatch):
    flows["label"][[7, 300]], flows["label"][9] = "rare", ""
    pd.DataFrame(flows | {"site": np.arange(450) // 200}).to_csv("big.csv", index=False)
    whole = load(Config(data="big.csv", client_column="site")).table
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 512)
    table = load(Config(data="big.csv", client_column="site", max_rows=60)).table
    assert table.digest() == sample_table(whole, 60).digest()
    assert np.count_nonzero(table.labels.spelt_out() == "rare") == 2
    np.testing.assert_allclose(table.numbers[:, 0], flows["f0"][table.places()], rtol=1e-6)
    assert "Sampled 60 rows of 450" in table.notes[0]

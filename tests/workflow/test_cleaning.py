import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

import fedjax_guard
from fedjax_guard.cli.main import main
from fedjax_guard.data import sources
from fedjax_guard.workflow.cleaning import labels

ROWS, NUMBERS = 1200, [f"f{i}" for i in range(12)]


@pytest.fixture(scope="module")
def clean():
    """Heavy-tailed columns in units far apart, with gaps, repeats and columns to leave alone."""
    random, classes = np.random.default_rng(0), np.arange(ROWS) % 3
    hidden = 4 * np.eye(3)[classes] + random.normal(size=(ROWS, 3))
    numbers = np.exp((hidden[:, np.arange(12) % 3] + 0.1 * random.normal(size=(ROWS, 12))) / 3)
    table = pd.DataFrame(numbers * 10.0 ** np.arange(-3, 9), columns=NUMBERS).astype(
        {"f0": np.float32, "f8": np.int64}
    )
    table.loc[::50, "f5"] = np.nan
    table["note"] = np.resize(["007", 'a "b", c', "=1+1", "two\nlines", None], ROWS)
    table["label"] = pd.Categorical.from_codes(classes, ["=flood", "benign", "scan"])
    table.iloc[-1] = table.iloc[2]
    return table


@pytest.fixture(scope="module")
def struck(clean):
    random, table = np.random.default_rng(1), clean.copy()
    for name in NUMBERS:
        noise = 5 * table[name].std() * random.normal(size=ROWS) * (random.random(ROWS) < 0.05)
        table[name] += noise.astype(table[name].dtype)
    flipped = random.random(ROWS) < 0.2
    codes = (table.label.cat.codes + flipped * random.integers(1, 3, ROWS)) % 3
    table["label"] = pd.Categorical.from_codes(codes, table.label.cat.categories)
    table.loc[3, "label"] = None
    return table.set_axis(range(ROWS, 0, -1))


@pytest.fixture(scope="module")
def repaired(struck):
    given = struck.copy()
    done = fedjax_guard.repair(given, drop="note")
    pd.testing.assert_frame_equal(given, struck)
    return done


def differ(one, other):
    one, other = (each.astype(object).fillna("").to_numpy() for each in (one, other))
    return one != other


def repair(capsys, *flags):
    return main(["repair", "--label=label", "--drop=note", *flags]), *capsys.readouterr()


def cells(path, **dialect):
    with Path(path).open(newline="") as file:
        return list(csv.reader(file, **dialect))


def test_noise_and_flips_are_undone_in_the_tables_own_units(clean, struck, repaired):
    table = repaired.table
    assert repaired.suspected
    assert table.dtypes.equals(struck.dtypes)
    assert table.index.equals(struck.index)
    noisy, changed = (
        differ(clean[NUMBERS], struck[NUMBERS]),
        differ(table[NUMBERS], struck[NUMBERS]),
    )
    assert changed[noisy].mean() > 0.8
    assert noisy[changed].mean() > 0.8
    errors = np.abs(table[NUMBERS].to_numpy() / clean[NUMBERS].to_numpy() - 1)
    assert np.median(errors[changed & noisy]) < 0.1
    assert differ(table.label, clean.label).mean() < 0.03
    assert table.isna().equals(struck.isna())
    assert table.note.equals(struck.note)

    rows, columns = np.nonzero(differ(table, struck))
    assert repaired.changed_cells + repaired.changed_labels == len(rows)
    assert list(repaired.changes["row"]) == list(rows)
    assert list(repaired.changes["column"]) == list(table.columns[columns])


def test_a_clean_file_comes_back_byte_for_byte(clean, capsys):
    text = clean.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("in.csv").write_bytes(f"Flows in May\r\n{text}".encode())
    status, said, _ = repair(capsys, "--data=in.csv", "--out=out.csv")
    assert status == 0
    assert "looks clean" in said
    assert Path("out.csv").read_bytes() == Path("in.csv").read_bytes()
    assert cells("out.changes.csv") == [["row", "column", "old", "new"]]


def test_in_a_text_file_only_the_listed_cells_change(struck, repaired, capsys):
    struck.to_csv("in.csv", index=False, sep=";", decimal=",", float_format="%.12E")
    status, said, _ = repair(capsys, "--data=in.csv", "--out=out.csv")
    assert status == 0
    assert "looks tampered with" in said
    header, *rows = cells("in.csv", delimiter=";")
    for row, column, old, new in cells("out.changes.csv")[1:]:
        assert "=" not in (old[0], new[0])
        assert rows[int(row)][header.index(column)] == old.removeprefix("'")
        rows[int(row)][header.index(column)] = new.removeprefix("'")
    assert cells("out.csv", delimiter=";") == [header, *rows]
    written = pd.read_csv("out.csv", sep=";", decimal=",")
    assert written.f8.dtype == np.int64
    np.testing.assert_allclose(written[NUMBERS], repaired.table[NUMBERS], rtol=1e-4)


def test_parquet_keeps_its_schema_across_batches(struck, repaired, monkeypatch):
    table = struck.assign(seen=pd.Timestamp("2020-01-01", tz="UTC"), tags=[[1, 2]] * ROWS)
    table.to_parquet("in.parquet")
    monkeypatch.setattr(sources, "_BATCH_CELLS", 5000)
    fedjax_guard.repair("in.parquet", out="out.parquet", drop="note")
    assert parquet.read_schema("out.parquet").equals(parquet.read_schema("in.parquet"), True)
    written = pd.read_parquet("out.parquet")
    assert (
        written[["seen", "tags"]]
        .astype(str)
        .equals(pd.read_parquet("in.parquet")[["seen", "tags"]].astype(str))
    )
    pd.testing.assert_frame_equal(written[struck.columns], repaired.table, check_categorical=False)
    with pytest.raises(fedjax_guard.InputError, match="cannot hold one of the columns"):
        fedjax_guard.repair("in.parquet", out="out.csv", drop="note")
    assert not Path("out.csv").exists()


def test_arrays_and_dicts_come_back_as_they_came(struck, repaired):
    matrix, names = struck[NUMBERS].to_numpy(), struck.label.to_numpy(object, na_value="")
    features, restored = fedjax_guard.repair((matrix, names.astype(str))).table
    np.testing.assert_allclose(features, repaired.table[NUMBERS], rtol=1e-6)
    assert list(restored) == list(repaired.table.label.to_numpy(object, na_value=""))

    table = fedjax_guard.repair(struck.to_dict("list"), drop="note", repair="cells").table
    assert table["f8"] == list(repaired.table.f8)
    assert {type(cell) for cell in table["f8"]} == {int}
    assert not differ(pd.Series(table["label"]), struck.label).any()


def test_a_long_table_is_relabelled_in_parts(clean, struck, monkeypatch):
    monkeypatch.setattr(labels, "_PART_ROWS", ROWS)
    features = np.vstack([clean[NUMBERS], clean[NUMBERS] * 1.01]).astype(np.float32)
    given = np.r_[struck.label.cat.codes, np.roll(struck.label.cat.codes, 300)].astype(np.int32)
    done = labels.relabel(features.__getitem__, given, None, True, 0)
    assert np.mean(done.labels == np.tile(clean.label.cat.codes, 2)) > 0.97
    assert list(done.labels[given < 0]) == [-1, -1]


def test_a_table_too_small_to_judge_is_left_alone(clean):
    done = fedjax_guard.repair(clean[:20], drop="note", repair="labels")
    assert (done.verdict, done.changed_labels) == ("cannot tell", 0)


def test_it_never_writes_over_its_input(clean, capsys):
    Path("data").mkdir()
    for name in ("a.csv", "b.changes.csv"):
        clean.to_csv(f"data/{name}", index=False)
    Path("link").symlink_to("data")
    os.link("data/a.csv", "hard.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for data, out in [
        ("data/a.csv", "data/a.csv"),
        ("data/a.csv", "link/a.csv"),
        ("data/a.csv", "hard.csv"),
        ("data/*.csv", "data/b.changes.csv"),
        ("data", "data/../data/a.csv"),
        ("data/b.changes.csv", "data/b.parquet"),
    ]:
        status, _, errors = repair(capsys, f"--data={data}", f"--out={out}")
        assert (status, "would replace the input" in errors) == (2, True), errors
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_table_of_one_class_or_none_has_its_cells_repaired(struck, repaired):
    unlabelled = struck.drop(columns="label")
    with pytest.raises(fedjax_guard.InputError, match="--repair=cells if it has none"):
        fedjax_guard.repair(unlabelled)
    for table, kind in [(unlabelled, "cells"), (struck.assign(label="benign"), "auto")]:
        done = fedjax_guard.repair(table, drop="note", repair=kind)
        assert done.changed_labels == 0
        pd.testing.assert_frame_equal(done.table[NUMBERS], repaired.table[NUMBERS])


def test_a_later_file_is_not_rounded_to_the_first_ones_type(clean):
    clean[:600].astype({"f1": np.float32}).to_parquet("part1.parquet")
    clean[600:].to_parquet("part2.parquet")
    with pytest.raises(fedjax_guard.InputError, match="'f1' is float in the first file"):
        fedjax_guard.repair("part?.parquet", out="out.parquet", drop="note", repair="cells")
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize("place", [0, ROWS])
def test_a_row_of_totals_is_left_alone_and_changes_no_other(struck, repaired, place):
    totals = pd.DataFrame([{**struck[NUMBERS].sum(), "label": "TOTAL"}])
    totals = totals.astype(struck.dtypes[NUMBERS].to_dict())
    table = pd.concat([struck[:place], totals, struck[place:]], ignore_index=True)
    done = fedjax_guard.repair(table, drop="note")
    assert not differ(done.table, table)[place].any()
    assert not differ(done.table.drop(place), repaired.table).any()
    assert done.rows == ROWS + 1
    assert done.notes == ["Not looked at: note, the row of totals."]

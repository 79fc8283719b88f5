import numpy as np
import pandas as pd
import pytest

from fedjax_guard.data.reading import read_columns
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.tabulating import make_table
from fedjax_guard.errors import InputError

HEADER = "rate,bytes,label\n"
ROWS = "1.5,8276,scan\n-2.25,900,benign\n3,40,scan\n"
NUMBERS = [[1.5, 8276], [-2.25, 900], [3, 40]]
FAR = 21_000  # past the rows from which types are guessed


@pytest.fixture
def read(tmp_path):
    def read(content, header=None, name="flows.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        source = open_source(path, header)
        return make_table(
            read_columns(source, source.names[-1:]), name, label="-1", notes=source.notes
        )

    return read


def read_memory(data, label):
    return read_columns(open_source(data, label=label))


def labels(table):
    return [table.labels.names[code] for code in table.labels.codes]


SAME_TABLE = {
    "plain": HEADER + ROWS,
    "windows": "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
    "old mac": (HEADER + ROWS).replace("\n", "\r"),
    "mixed line ends": HEADER + ROWS.replace("\n", "\r\n", 1),
    "lines of spaces": HEADER + ROWS.replace("\n", "\n  \n") + ",,\n",
    "no-break space": HEADER + ROWS.replace("8276", "8\u00a0276"),
    "quoted after spaces": HEADER + ROWS.replace("8276,scan", ' "8276", "scan"'),
    "ledger": HEADER + ROWS.replace("-2.25", "(2.25)"),
    "tabs": (HEADER + ROWS).replace(",", "\t"),
    "padded": (HEADER + ROWS).replace(",", " , "),
    "quoted": '"rate","bytes","label"\n"1.5","8,276.0","scan"\n"-2.25",900,benign\n3,40,scan',
    "german": "rate;bytes;label\n1,5;8.276;scan\n-2,25;900;benign\n3;40;scan\n",
    "hexadecimal": HEADER + ROWS.replace("900", "0x384"),
    "title": "Flows in May\n\n" + HEADER + ROWS,
    "title from a spreadsheet": "Flows in May,,\n,,\n" + HEADER + ROWS,
    "blank lines": "\n" + HEADER + ROWS.replace("\n", "\n\n"),
    "comma after rows": HEADER + ROWS.replace("\n", ",\n"),
    "comma after header": HEADER.replace("\n", ",\n") + ROWS,
    "joined files": HEADER + ROWS.replace("benign\n", "benign\n" + HEADER),
    "letter case": HEADER + ROWS.replace("40,scan", "40,SCAN"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_people_save_it_reads_the_same(read, form):
    table = read(SAME_TABLE[form])
    assert table.names == ("rate", "bytes")
    assert table.numbers.tolist() == NUMBERS
    assert labels(table) == ["scan", "benign", "scan"]


@pytest.mark.parametrize("first", ["1,2,scan", "?,?,scan", ",,scan", "inf,NA,scan"])
def test_without_a_header_the_first_row_is_data(read, first):
    table = read(f"{first}\n{ROWS}")
    assert table.names == ("column0", "column1")
    assert table.numbers[1:].tolist() == NUMBERS
    assert "first row as data" in table.notes[0]


def test_a_title_may_stand_above_a_table_without_a_header(read):
    assert read("Flows in May\n" + ROWS).numbers.tolist() == NUMBERS


def test_one_unreadable_cell_does_not_make_a_header(read):
    assert len(read("1,#REF!,3,scan\n" + "1,2,3,benign\n" * 3)) == 4


def test_a_header_over_text_is_told_by_not_coming_again(read):
    rows = "tcp,scan\nudp,benign\ntcp,benign\n"
    assert len(read(rows)) == len(read("proto,label\n" + rows)) == 3


def test_the_numbered_header_of_an_array_is_no_row(read):
    assert len(read(pd.DataFrame(np.eye(5)).to_csv(index=False))) == 5


def test_the_header_option_overrules_the_guess(read):
    assert read("7,8,9\n" + ROWS, header=True).names == ("7", "8")
    assert len(read(HEADER + ROWS, header=False)) == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "1,scan\n" + ROWS, "line 2 .* 2 cells"),
        (HEADER + ROWS + "1,2,3,scan\n", "line 5 .* 4 cells"),
        (HEADER + ROWS + "1,2", "line 5 .* 2 cells"),
        (ROWS + "1,2,3,scan\n" * 9, "line 4 .* 4 cells"),
        (HEADER + '1,2,"scan\n' + ROWS + '1,2,scan"\n' + ROWS, "stray quotation mark"),
        (HEADER + ROWS + '1,2,"scan\n' + ROWS, "quot"),
        ((HEADER + ROWS).encode("utf-16"), "UTF-8"),
        (HEADER + '"1,234",2,scan\n5,6,benign\n', "decimals or thousands"),
        ('[{"ts":1.5,"proto":"tcp"}]\n', "JSON document"),
        ("a,label\n" + "1,scan,\n" * 100 + "2,benign,7\n", "past the last column"),
        ("," * 4096 + "label\n" + "1," * 4096 + "scan\n", "limit is 4,096"),
        ("", "empty"),
        (" \n\n", "empty"),
        (HEADER, "no rows"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_cells_mean_the_same_far_down_the_file(read):
    table = read("a;b;label\n" + "1;2;0\n" * FAR + "1,5;?;attack\n")
    np.testing.assert_array_equal(table.numbers[-1], [1.5, np.nan])
    assert table.labels.names == ("0", "attack")


def test_a_columns_kind_is_that_of_most_of_its_cells_wherever_they_stand(read):
    table = read("a,b,label\n" + "-,wait,x\n" * 1500 + "http,2.5,y\n" * 2000)
    assert (table.names, table.text["a"].names) == (("b",), ("-", "http"))
    np.testing.assert_array_equal(table.numbers[[0, -1], 0], [np.nan, 2.5])
    assert "b (1,500)" in table.notes[0]


def test_one_decimal_comma_does_not_turn_decimal_points_into_thousands(read):
    table = read("a;label\n1.234;x\n0.5;y\n1,5;x\n")
    np.testing.assert_allclose(table.numbers[:, 0], [1.234, 0.5, 1.5])


def test_unreadable_cells_are_missing_and_noted(read):
    table = read(HEADER + ROWS + ",n/a,scan\nInfinity,#DIV/0!,scan\n1,2,\n")
    assert np.isnan(table.numbers[3:]).all()
    assert "rate (1), bytes (1)" in table.notes[0]
    assert "1 row without a label" in table.notes[1]


def test_a_quoted_cell_may_span_lines(read):
    table = read('a,note,label\n1,"two\nlines",scan\n2,"a ""b"", c",benign\n')
    assert table.text["note"].names == ('a "b", c', "two\nlines")


def test_repeated_names_are_kept(read):
    assert read("a,a ,label\n1,2,scan\n3,4,benign\n").names == ("a", "a_1")


def test_a_file_name_is_no_pattern(read):
    read(HEADER + ROWS * 2, name="it's 1.csv")
    assert len(read(HEADER + ROWS, name="it's [1].csv")) == 3


def test_parquet_csv_and_memory_give_one_table(read):
    frame = pd.DataFrame(
        {
            "rate": [1.5, None, 3],
            "bytes": pd.array([None, 2, 3], "Int64"),
            "proto": pd.Categorical(["tcp", None, "udp"]),
            "label": [0, 1, 1],
        }
    )
    memory = make_table(read_memory(frame, "label"), "frame", label="label")
    np.testing.assert_array_equal(memory.numbers, [[1.5, np.nan], [np.nan, 2], [3, 3]])
    assert read(frame.to_parquet(), name="flows.parquet").digest() == memory.digest()
    assert read(frame.to_csv(index=False)).digest() == memory.digest()


@pytest.mark.parametrize("data", [3, {}, (np.ones(3), np.ones(3)), (np.ones((3, 2)), np.ones(4))])
def test_refuses_arrays_that_are_no_table(data):
    with pytest.raises(InputError, match="data: "):
        read_memory(data, "label")


def test_the_label_cannot_stay_among_the_features():
    frame = pd.DataFrame({"a": [1, 2], "label": [0, 1]})
    with pytest.raises(InputError, match="hold the label column"):
        read_memory((frame, frame["label"]), "label")


def test_nested_cells_are_left_out():
    frame = pd.DataFrame({"a": [1, 2], "ports": [None, [80, 443]], "label": [0, 1]})
    table = make_table(read_memory(frame, "label"), "frame", label="label")
    assert table.names == ("a",)
    assert "ports" in table.notes[0]


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("file", "rows", "columns"),
    [
        ("nbaiot/original_scan.csv", 299, 115),
        ("nsl_kdd/KDDTest+.txt", 22_544, 43),
        ("medical/pima-indians-diabetes.csv", 768, 9),
        ("medical/processed.cleveland.data", 303, 14),
        ("ton_iot/Train_Test_IoT_GPS_Tracker.csv", 58_960, 7),
        ("edge_iiot/MITM_attack.csv", 1229, 63),
        ("edge_iiot/zeek_flows.csv", 16_500, 23),
    ],
)
def test_public_files_lose_no_row(real_data, file, rows, columns):
    found = read_columns(open_source(real_data / file))
    assert [len(cells) for cells in found.values()] == [rows] * columns

import json
from pathlib import Path

import pytest

from fedjax_guard.cli.main import main


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--data=absent.csv", "absent.csv: no such file"),
        ("--data=empty.csv", "empty.csv: the file is empty"),
        ("--data=header.csv", "header.csv has no rows"),
        ("--data=one.csv", "only one class"),
        ("--data=text.parquet", "text.parquet: cannot be read"),
        ("--label=lable", "Did you mean 'label'?"),
        ("--drop=absent", "--drop=absent"),
        ("--client_column=absent", "--client_column=absent"),
        ("--partition=column", "--client_column"),
        ("--benign=absent", "--benign=absent"),
        ("--clients=361", "--clients=361"),
        ("--clients=0", "--clients=0"),
        ("--attackers=1.5", "--attackers=1.5"),
        ("--attackers=0.5", "--attack"),
        ("--dropout=1", "--dropout=1"),
        ("--learning_rate=-1", "--learning_rate=-1"),
        ("--scaler=zcore", "Did you mean 'zscore'?"),
        ("--repair=ialm", "--defenses=none"),
        ("--model=absent_module:net", "--model=absent_module:net"),
        ("--round=3", "Did you mean '--rounds'?"),
        ("--flagfile=absent.flags", "absent.flags"),
        ("--out=one.csv", "--out=one.csv"),
        ("stray", "stray"),
    ],
)
def test_bad_input_exits_2_with_one_message_before_training(train, flag, named):
    Path("empty.csv").touch()
    Path("header.csv").write_text("a,label\n")
    Path("one.csv").write_text("a,label\n1,scan\n2,scan\n")
    Path("text.parquet").write_text("a,label\n1,scan\n2,benign\n")
    status, _, errors = train(flag)
    (message,) = errors.splitlines()
    assert status == 2
    assert message.startswith("error: ")
    assert named in message
    assert not Path("runs").exists()


def test_prints_its_tables_and_reports_the_same_run_without_training_again(train):
    status, shown, progress = train("--out=mine")
    before = contents("mine")
    accuracy = json.loads(before[Path("mine/results.json")])["runs"][0]["metrics"]["accuracy"]
    assert status == 0
    assert f"train: accuracy {accuracy:.2%}" in progress
    assert all(word in shown for word in ("flood", f"{100 * accuracy:.2f}", "mine"))

    status, shown, progress = train("--out=mine")
    assert (status, progress) == (0, "")
    assert f"{100 * accuracy:.2f}" in shown
    assert contents("mine") == before


@pytest.mark.parametrize(
    ("change", "difference"),
    [("--seed=1", "That one had --seed=0. Name"), ("--drop=f3", "no --drop. It also read f3;")],
)
def test_another_run_is_never_overwritten(train, change, difference):
    train("--out=mine")
    before = contents("mine")
    status, _, errors = train("--out=mine", change)
    assert status == 2
    assert "holds another run" in errors
    assert difference in errors
    assert contents("mine") == before


def test_changed_data_under_the_same_name_is_another_run(train, flows_csv):
    train("--out=mine")
    flows_csv.write_text(flows_csv.read_text() + "1,2,3,4,scan\n")
    assert train("--out=mine")[0] == 2


@pytest.mark.parametrize("name", ["notes.txt", "results.json"])
def test_a_folder_of_other_files_is_left_alone(train, name):
    Path("mine").mkdir()
    Path("mine", name).write_text("[1]")
    assert train("--out=mine")[0] == 2
    assert contents("mine") == {Path("mine", name): b"[1]"}


def test_results_with_other_fields_are_refused_and_kept(train):
    train("--out=mine")
    results = Path("mine/results.json")
    results.write_text(results.read_text().replace('"histograms"', '"other"'))
    before = contents("mine")
    assert train("--out=mine")[0] == 2
    assert contents("mine") == before


def test_an_unknown_command_is_named(capsys):
    assert main(["trian"]) == 2
    assert "Did you mean 'train'?" in capsys.readouterr().err

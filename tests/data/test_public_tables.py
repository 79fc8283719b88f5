import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.workflow.preparing.loading import load

HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,target"


def read(tmp_path, lines, **options):
    (tmp_path / "table.csv").write_text("\n".join(lines) + "\n")
    return load(Config(data=tmp_path / "table.csv", **options)).table


def labels(table):
    return [table.labels.names[code] for code in table.labels.codes]


def patients(pains, targets):
    rows = enumerate(zip(pains, targets, strict=True))
    return [f"{40 + i},1,{pain},{'1,' * 8}?,3,{target}" for i, (pain, target) in rows]


def test_heart_is_read_the_right_way_round_in_both_copies(tmp_path):
    inverted = read(tmp_path, [HEART.upper(), *patients([0, 1, 3], [0, 1, 1])])
    graded = read(tmp_path, patients([1, 2, 4], [3, 0, 0]), dataset="heart")
    assert labels(inverted) == labels(graded) == ["disease", "normal", "normal"]
    assert "target" not in inverted.names + graded.names


def test_diabetes_takes_impossible_zeros_as_missing_and_must_be_named_without_a_header(tmp_path):
    lines = ["0,0,70,20,0,30.5,0.5,40,1", "2,100,60,25,80,25.5,0.3,30,0"]
    table = read(tmp_path, lines, dataset="diabetes")
    np.testing.assert_array_equal(table.numbers[0, :3], [0, np.nan, 70])
    assert read(tmp_path, lines, label="-1").numbers[0, 1] == 0


@pytest.mark.parametrize("difficulty", [",21", ""])
def test_nsl_kdd_groups_attacks_and_never_uses_the_difficulty(tmp_path, difficulty):
    attacks = ["normal", "neptune", "saint", "novel"]
    lines = [f"{i},tcp,http,SF,{'0,' * 37}{name}{difficulty}" for i, name in enumerate(attacks)]
    table = read(tmp_path, lines, dataset="nsl_kdd")
    assert labels(table) == ["normal", "dos", "probe", "novel"]
    assert (len(table.names), list(table.text)) == (38, ["protocol_type", "service", "flag"])
    assert labels(read(tmp_path, lines, dataset="nsl_kdd", label="attack")) == attacks


def test_ton_iot_loses_its_times_its_other_label_and_its_padding(tmp_path):
    lines = [
        "\ufeffts,date,time,humidity,state,label,type",
        "1,1-Jan-20, 10:00:00 ,0.5, on ,1,ddos",
        "2,2-Jan-20,11:00:00,0.7,on,0,normal",
    ]
    table = read(tmp_path, lines)
    assert (table.names, labels(table)) == (("humidity",), ["1", "0"])
    assert {name: column.names for name, column in table.text.items()} == {"state": ("on",)}
    assert read(tmp_path, lines, label="type", leaks="keep").names == ("ts", "humidity")
    assert "type" in read(tmp_path, [line.replace("humidity", "x") for line in lines]).text


@pytest.mark.parametrize("recipe", ["heart", "diabetes", "nsl_kdd", "ton_iot"])
def test_another_table_is_refused(recipe, flows):
    with pytest.raises(InputError, match=f"--dataset={recipe}: .* lacks"):
        load(Config(dataset=recipe), flows)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("file", "recipe", "counts"),
    [
        ("medical/heart.csv", None, [138, 164]),
        ("medical/processed.cleveland.data", "heart", [139, 164]),
        ("nsl_kdd/KDDTest+.txt", "nsl_kdd", [7458, 9711, 2421, 2754, 200]),
    ],
)
def test_the_published_files_have_their_known_classes(real_data, file, recipe, counts):
    duplicates = "keep" if recipe else "drop"
    table = load(Config(data=real_data / file, dataset=recipe, duplicates=duplicates)).table
    assert np.bincount(table.labels.codes).tolist() == counts

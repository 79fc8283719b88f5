import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running import engine
from fedjax_guard.workflow.settling.planning import plan
from fedjax_guard.workflow.study import conduct

RANDOM = np.random.default_rng(0)
CLASSES = np.arange(1500) % 3
FACTORS = 3 * np.eye(3)[CLASSES] + RANDOM.normal(0, 0.6, (1500, 3))
NUMBERS = FACTORS @ RANDOM.normal(size=(3, 24)) + RANDOM.normal(0, 0.1, (1500, 24))
TABLE = {
    **{f"f{i}": column for i, column in enumerate(NUMBERS.T)},
    "label": np.array(["benign", "flood", "scan"], object)[CLASSES],
}
BASE = Config(clients=10, rounds=8, hidden="16", learning_rate=0.03, repair="none")


def run(**options):
    with conduct({"run": BASE.replace(**options)}, TABLE, Progress()) as study:
        return study.runs[0]


def planned(**options):
    return plan({"run": BASE.replace(**options)}, TABLE, Progress())[0]


def prepared(**options):
    _, config, loaded = planned(**options)
    return prepare(config.replace(defenses="none"), loaded.table)


def marked(result, mark):
    return [client["name"] for client in result.clients if client[mark]]


def test_the_default_withstands_and_names_a_mixture_that_ruins_the_mean():
    attack = {"attack": "ipm+nan"}
    assert run(**attack, defenses="none").metrics["accuracy"] < 0.6
    result = run(**attack)
    assert result.metrics["accuracy"] > 0.97
    assert marked(result, "suspected") == marked(result, "poisoned")
    assert sorted(filter(None, (client["attack"] for client in result.clients))) == ["ipm", "nan"]
    assert result.config["threat"] == "malicious"


def test_an_attack_keeps_to_its_rounds_and_other_numbers_compile_nothing():
    run(attack="ipm+nan")
    compiled = engine.step._cache_size()
    numbers = {
        "tolerated": 0.4,
        "server_momentum": 0.1,
        "learning_rate": 0.01,
        "seed": 1,
        "local_epochs": 2,
    }
    result = run(attack="ipm+nan", attack_start=3, attack_stop=4, attackers=0.4, **numbers)
    assert [each["rejected_updates"] for each in result.rounds] == [0, 0, 2, 2, 0, 0, 0, 0]
    dropping = run(attack="ipm+nan", attackers=0, drop_rate=0.5)
    assert 20 < sum(each["accepted_updates"] for each in dropping.rounds) < 60
    assert not marked(dropping, "suspected")
    assert engine.step._cache_size() <= compiled + 1  # the last has no attack at all


def test_the_second_look_closes_a_backdoor_that_the_rule_lets_through():
    attack = {"attack": "backdoor", "aggregator": "mean", "trigger_value": 5, "rounds": 20}
    assert run(**attack).metrics["backdoor_success"] > 0.8
    result = run(**attack, backdoor_guard="cells")
    assert result.metrics["backdoor_success"] < 0.05
    assert result.metrics["accuracy"] == pytest.approx(result.rounds[-1]["global_accuracy"])
    assert result.metrics["accuracy"] > 0.97
    assert len(result.config["trigger_columns"]) == 4


def test_rows_are_poisoned_only_in_the_attacks_rounds():
    clean, attacked = prepared(), prepared(attack="backdoor", attack_stop=2)
    assert (attacked.cohort.labels != clean.cohort.labels).any()
    np.testing.assert_array_equal(attacked.unattacked.features, clean.cohort.features)
    np.testing.assert_array_equal(attacked.unattacked.labels, clean.cohort.labels)
    np.testing.assert_array_equal(attacked.test_features, clean.test_features)


def test_a_targeted_flip_takes_its_classes_by_name():
    before = prepared().cohort.labels
    after = prepared(attack="targeted_flip", source_classes="SCAN", target_class="flood").cohort
    assert set(zip(before, after.labels, strict=True)) == {(0, 0), (1, 1), (2, 2), (2, 1)}


def test_only_forgers_in_a_mixture_are_malicious_and_their_share_rounds_down():
    victims = prepared(attack="sparse_noise+alie", attackers=0.45).victims.values()
    assert [victim.malicious for victim in victims] == [False, True, False, True]


def test_root_rows_come_out_of_the_clients_rows():
    rooted, plain = prepared(aggregator="fltrust", root_rows=30), prepared()
    assert len(rooted.root[1]) == 30
    assert len(rooted.cohort.labels) == len(plain.cohort.labels) - 30
    np.testing.assert_array_equal(rooted.test_rows, plain.test_rows)
    assert run(aggregator="fltrust", attack="sign_flip", attackers=0.6).metrics["accuracy"] > 0.9


@pytest.mark.parametrize(("algorithm", "vectors"), [("pooled", 0), ("local", 0), ("scaffold", 2)])
def test_algorithms_learn_and_count_what_they_upload(algorithm, vectors):
    result = run(algorithm=algorithm, defenses="none")
    assert result.metrics["accuracy"] > 0.9
    assert result.communication["uplink_bytes"] == vectors * 8 * 10 * 4 * (25 * 16 + 17 * 3)


@pytest.mark.parametrize(("rule", "share"), [("guarded", 0.25), ("bulyan", 0.1), ("median", None)])
def test_tolerated_is_the_most_the_rule_can_whoever_attacks(rule, share):
    assert planned(aggregator=rule, attack="alie", attackers=0.4).config.tolerated == share


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"aggregator": "krum", "clients": 4}, "no attacker among 4"),
        ({"aggregator": "bulyan", "participation": 0.6}, "no attacker among 6"),
        ({"aggregator": "trimmed_mean", "clients": 3}, "no attacker among 3"),
        ({"aggregator": "median", "pre_aggregators": "bucketing", "bucket_size": 5}, "no attacker"),
        ({"tolerated": 0.5}, "at most 4 of 10"),
        ({"aggregator": "krum", "defenses": "none"}, "is a defence"),
        ({"attack": "alie", "threat": "tampered"}, "only a malicious client"),
        ({"attack": "alie", "algorithm": "pooled"}, "has no updates"),
        ({"aggregator": "krum", "algorithm": "local"}, "--aggregator=krum"),
        ({"algorithm": "scaffold", "optimizer": "adam"}, "needs --optimizer=sgd"),
        ({"attack": "nan", "attack_start": 9}, "--attack_start=9"),
        ({"attack": "nan+ipm+alie"}, "3 attacks need as many clients"),
        ({"algorithm": "fedavg", "server_momentum": 0.9}, "--server_momentum needs"),
        ({"attack": "nan+none"}, "cannot be mixed"),
        ({"attack": "backdoor", "trigger_columns": "f99"}, "no such column"),
        ({"attack": "targeted_flip", "source_classes": "benign"}, "the target class too"),
        ({"aggregator": "fltrust", "root_rows": 1000}, "can spare"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        planned(**options)


def test_a_rounded_share_and_a_rule_with_too_few_updates_are_said():
    notes, progress = [], Progress()
    progress.note = notes.append
    config = BASE.replace(attack="alie", attackers=0.45, participation=0.2)
    assert plan({"run": config}, TABLE, progress)[0].config.attackers == 0.4
    assert "0.45 became 0.4" in notes[-1]
    assert "allows for no attacker" in notes[-2]


def test_without_a_benign_class_no_row_is_looked_at_again():
    table = TABLE | {"label": CLASSES}
    assert planned().config.backdoor_guard == "cells"
    assert plan({"run": BASE}, table, Progress())[0].config.backdoor_guard == "none"


def test_a_users_attack_keeps_its_defaults_and_its_trigger_is_scored(tmp_path, monkeypatch):
    (tmp_path / "doors.py").write_text(
        "from fedjax_guard import attacks\n"
        "def door(columns=(3,), attack_scale=7.0):\n"
        "    return attacks.Attack(trigger=lambda rows: rows * 0 + attack_scale + sum(columns))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    features, labels = prepared(attack="doors:door").triggered
    assert set(features.flat) == {10}
    assert labels.tolist() == [0] * 200


@pytest.mark.realdata
def test_the_default_holds_on_nbaiot(real_data):
    data = real_data / "nbaiot" / "nbaiot_sample.parquet"
    config = Config(data=data, clients=20, alpha=0.5, attack="stealthy_backdoor+ipm")
    with conduct({"run": config}, None, Progress()) as study:
        (result,) = study.runs
    assert result.metrics["accuracy"] > 0.965
    assert result.metrics["backdoor_success"] < 0.1
    assert set(marked(result, "suspected")) <= set(marked(result, "poisoned"))

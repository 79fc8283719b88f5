import sys

import numpy as np
import pytest

from fedjax_guard import Config, rpca
from fedjax_guard.workflow.preparing import cohort
from fedjax_guard.workflow.preparing.memo import Memo
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan
from fedjax_guard.workflow.storing.fingerprints import identify
from fedjax_guard.workflow.study import conduct


@pytest.fixture
def base(small):
    return Config(**small | {"defenses": "on", "repair": "ialm", "attack": "sparse_noise"})


def prepared(config, data):
    ((_, config, loaded),) = plan({"run": config}, data, Progress())
    return prepare(config, loaded.table)


def runs(configs, data):
    with conduct(configs, data, Progress()) as study:
        return study.runs


def test_a_pooled_repair_is_one_solve_of_all_rows(base, flows):
    before = prepared(base.replace(repair="none"), flows).cohort.features
    pooled = prepared(base.replace(rpca_scope="pooled"), flows).cohort.features
    single = rpca.ialm(before, tol=base.rpca_tol).low_rank
    np.testing.assert_allclose(pooled, single, atol=5e-3)
    assert not np.allclose(prepared(base, flows).cohort.features, single, atol=5e-3)


def test_test_rows_and_a_held_out_class_shape_nothing_that_is_fitted(base, flows):
    flows["label"][:30] = "new"
    config = base.replace(holdout="new")
    first = prepared(config, flows)
    flows["f0"][np.union1d(first.test_rows, np.arange(30))] += 1000
    second = prepared(config, flows)
    np.testing.assert_array_equal(second.cohort.features, first.cohort.features)
    np.testing.assert_array_equal(second.repairs.subspace.values, first.repairs.subspace.values)
    assert second.findings == first.findings


def test_timing_and_projecting_change_no_other_result(base, flows):
    (plain,), (timed,) = (runs({"run": base.replace(time_repair=n)}, flows) for n in (0, 2))
    assert [len(run.seconds["repair_repeats"]) for run in (plain, timed)] == [0, 2]
    assert (timed.metrics, timed.clients) == (plain.metrics, plain.clients)
    assert plain.projected_metrics.keys() == plain.metrics.keys()
    assert np.sum(plain.projected_metrics["confusion"]) == 90

    repaired, untouched = (prepared(base.replace(repair=r), flows) for r in ("ialm", "none"))
    np.testing.assert_array_equal(repaired.test_features, untouched.test_features)
    assert not np.allclose(repaired.projected_features, repaired.test_features)
    assert untouched.projected_features is None


def test_a_study_shares_repairs_and_gives_what_each_run_gives_alone(base, flows, monkeypatch):
    solved, in_waves = [], cohort._in_waves

    def counted(stage, rows, chosen, *rest):
        if stage.__name__ == "apply" and "_low_rank" in stage.__qualname__:
            solved.append(len(chosen))
        return in_waves(stage, rows, chosen, *rest)

    monkeypatch.setattr(cohort, "_in_waves", counted)
    configs = {
        "none": base.replace(attackers=0),
        "one": base.replace(attackers=0.5),
        "both": base.replace(attackers=1),
        "slower": base.replace(attackers=1, learning_rate=0.01),
        "reseeded": base.replace(attackers=1, seed=1),
    }
    together = runs(configs, flows)
    assert solved == [2, 1, 1, 2]
    for run, config in zip(together, configs.values(), strict=True):
        (alone,) = runs({"alone": config}, flows)
        for part in ("metrics", "projected_metrics", "rounds", "clients", "histograms"):
            assert getattr(run, part) == getattr(alone, part)


def test_the_memo_keeps_copies_and_forgets_the_longest_unused(monkeypatch):
    monkeypatch.setattr("fedjax_guard.workflow.preparing.memo._BUDGET_BYTES", 16)
    memo, value = Memo(), np.zeros(1)
    memo.put("a", value)
    memo.put("b", value)
    value += 1
    memo.get("a")
    memo.put("c", value)
    assert [memo.get(key) for key in "abc"] == [0, None, 1]


@pytest.fixture
def own_attack(tmp_path, monkeypatch):
    path = tmp_path / "own_attack.py"
    path.write_text(
        "from fedjax_guard.attacks import Attack\n"
        "def relabel(rounds):\n"
        "    return Attack(lambda key, rows: rows._replace(labels=(rows.labels + rounds) % 3))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop("own_attack", None)


def test_editing_a_users_module_changes_the_fingerprint(small, flows, own_attack):
    def identity():
        configs = {"run": Config(**small, attack="own_attack:relabel")}
        return identify(plan(configs, flows, Progress())).fingerprint

    before = identity()
    assert identity() == before
    own_attack.write_text(own_attack.read_text().replace("+ rounds", "+ 2 * rounds"))
    assert identity() != before


@pytest.mark.usefixtures("own_attack")
def test_rows_are_prepared_again_for_a_part_that_reads_a_training_option(small, flows):
    first = Config(**small, attack="own_attack:relabel", attackers=1)
    second = first.replace(rounds=4)
    _, together = runs({"first": first, "second": second}, flows)
    (alone,) = runs({"second": second}, flows)
    assert together.metrics["accuracy"] == alone.metrics["accuracy"]

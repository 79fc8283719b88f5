import jax
import numpy as np
import pytest

from fedjax_guard import Config
from fedjax_guard.workflow.preparing import cross_check
from fedjax_guard.workflow.preparing.cohort import Cohort

CLIENTS, ROWS = 10, 240
OWNER = np.arange(CLIENTS).repeat(ROWS)
CENTRES = np.array([[-1.2, -1.2, 0], [1.2, -1.2, 0], [-1.2, 1.2, 0], [1.2, 1.2, 0]])


def traffic(truth=None, spread=0.3):
    truth = np.arange(len(OWNER)) % 4 if truth is None else truth
    return CENTRES[truth] + np.random.default_rng(0).normal(0, spread, (len(truth), 3)), truth


def check(features, labels, honest=range(CLIENTS)):
    names, sizes = tuple(map(str, range(CLIENTS))), np.full(CLIENTS, ROWS, "i")
    cohort = Cohort(names, sizes, features.astype("f"), labels.astype("i"), 3)
    return cross_check.cross_check(Config(cross_check="elm"), cohort, honest, 4)


@pytest.mark.parametrize("hidden", [[2], [1, 2, 3]])
def test_whole_classes_relabelled_at_two_clients_are_restored(hidden):
    features, truth = traffic()
    found = check(features, np.where((OWNER < 2) & np.isin(truth, hidden), 0, truth))
    assert list(found) == [0, 1]
    for client, (claims, labels) in found.items():
        assert [(claim.label, claim.truth) for claim in claims] == [(0, each) for each in hidden]
        assert np.mean(labels == truth[client == OWNER]) > 0.99


def test_a_malicious_client_checks_nothing():
    features, truth = traffic()
    given = np.where((OWNER < 2) & (truth == 2), 0, truth)
    assert list(check(features, given, honest=range(1, CLIENTS))) == [1]


@pytest.mark.parametrize("spread", [0.3, 1.5])
@pytest.mark.parametrize("alpha", [0.1, 0.5])
def test_clients_with_few_classes_are_not_accused_even_if_classes_overlap(alpha, spread):
    random = np.random.default_rng(1)
    mixes = random.dirichlet([alpha] * 4, CLIENTS)
    assert not check(*traffic(np.hstack([random.choice(4, ROWS, p=mix) for mix in mixes]), spread))


def test_benign_traffic_of_a_new_kind_is_not_taken_for_the_attack_beside_it():
    features, truth = traffic()
    new = (OWNER == 0) & (truth == 1)
    features[new] += [0, 0, 2.5]
    assert not check(features, np.where(new, 0, truth))


LIES = {
    "swapped": lambda s: s._replace(cross=s.cross[:, ::-1]),
    "huge": lambda s: s._replace(cross=-1e20 * s.cross, counts=1e9 * s.counts),
    "nan": lambda s: s._replace(gram=np.nan * s.gram),
    "indefinite": lambda s: s._replace(gram=-s.gram),
}


@pytest.mark.parametrize("lie", LIES)
def test_one_clients_false_statistics_neither_frame_nor_shield_anyone(lie, monkeypatch):
    convene = cross_check.convene

    def deceived(layer, panels):
        forged = LIES[lie](jax.tree.map(lambda leaf: leaf[0], panels))
        return convene(
            layer, jax.tree.map(lambda a, b: np.vstack([a[None], b[1:]]), forged, panels)
        )

    monkeypatch.setattr(cross_check, "convene", deceived)
    features, truth = traffic(np.where(OWNER == 9, 0, np.arange(len(OWNER)) % 4))
    assert list(check(features, np.where((OWNER < 2) & (truth == 2), 0, truth))) == [0, 1]


def test_two_swapped_classes_of_unequal_size_are_both_restored():
    features, truth = traffic(np.array([0, 1, 1, 1, 2, 3])[np.arange(len(OWNER)) % 6])
    found = check(features, np.where(OWNER == 0, np.array([0, 2, 1, 3])[truth], truth))
    assert list(found) == [0]
    assert np.mean(found[0].labels == truth[OWNER == 0]) > 0.99


@pytest.mark.parametrize(("liars", "holders"), [(2, 4), (3, 5), (5, 10)])
def test_liars_frame_nobody_though_they_are_most_of_those_who_hold_a_class(liars, holders):
    features, truth = traffic(np.arange(len(OWNER)) % np.where(holders > OWNER, 4, 2))
    given = np.where(liars > OWNER, np.array([0, 1, 3, 2])[truth], truth)
    assert not check(features, given, honest=range(liars, CLIENTS))


def test_a_class_that_only_liars_hold_does_not_overrule_a_label_that_others_share():
    features, truth = traffic(np.arange(len(OWNER)) % 3)
    assert not check(features, truth + (OWNER < 5), honest=range(5, CLIENTS))

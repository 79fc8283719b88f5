import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import InputError
from fedjax_guard.defenses import repairs
from fedjax_guard.workflow.preparing import relabelling
from fedjax_guard.workflow.preparing.cohort import _merged


@pytest.fixture
def run(small, flows):
    flipped = {"clients": 1, "attack": "label_flip", "attackers": 1}
    guarded = small | flipped | {"defenses": "on", "aggregator": "mean"}
    return lambda **options: fedjax_guard.run(guarded | options, flows)


def test_by_default_flipped_labels_are_restored_and_their_client_is_suspected(run):
    result = run()
    (client,) = result.clients
    assert client["suspected"]
    assert "labels are flipped" in client["reason"]
    assert client["wrong_labels"] < 15 < 60 < client["changed_labels"]
    assert client["changed_cells"] == 0
    assert client["label_repair"]["flip_rate"] == pytest.approx(0.25, abs=0.05)
    assert "cross_check" not in result.guards


def test_a_clean_client_is_left_alone(run):
    (client,) = run(attackers=0).clients
    assert (client["verdict"], client["changed_labels"], client["wrong_labels"]) == ("clean", 0, 0)


def test_a_client_over_the_budget_keeps_its_labels_and_says_so(run, monkeypatch):
    few, many = (repairs.labels(classes).relabel for classes in (11, 1000))
    assert many.most_rows < 700_000 < few.most_rows
    limited = repairs.Repair(relabel=few._replace(most_rows=200))
    monkeypatch.setattr(relabelling, "build_repair", lambda config, classes: limited)
    (client,) = run().clients
    assert (client["verdict"], client["changed_labels"]) == ("cannot tell", 0)
    assert "up to 200 rows" in client["reason"]


def test_a_malicious_client_keeps_its_wrong_labels(run):
    (client,) = run(threat="malicious").clients
    assert (client["changed_labels"], client["label_repair"]) == (0, None)
    assert client["wrong_labels"] > 60


def test_depoisoning_tracks_its_lowest_loss_by_round(run):
    result = run(repair="depoisoning")
    (client,) = result.clients
    lowest = np.minimum.accumulate(client["label_repair"]["losses"])
    np.testing.assert_allclose([each["repair_loss"] for each in result.rounds], lowest)
    assert client["wrong_labels"] < 30
    assert not client["suspected"]


def test_split_learning_v1_trains_as_fedavg_and_counts_what_crosses_the_cut(small, flows):
    def losses(run):
        return [(figures["train_loss"], figures["test_loss"]) for figures in run.rounds]

    whole, split = (fedjax_guard.run(small | each, flows) for each in ({}, {"edge_servers": 2}))
    assert split.config["split_learning"] == "v1"
    assert losses(split) == losses(whole)
    tiers, crossing = (
        split.communication["tiers"],
        3 * 3 * 360 * 8 * 4,
    )  # rounds, epochs, rows, units
    assert tiers["node_to_edge"]["activations"] == tiers["edge_to_node"]["gradients"] == crossing
    assert split.communication["uplink_bytes"] == sum(tiers["node_to_edge"].values())
    in_turn = fedjax_guard.run(small | {"split_learning": "v2"}, flows)
    assert losses(in_turn) != losses(whole)
    assert in_turn.metrics["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cut_layer": 2}, "--hidden=8 has only 1"),
        ({"edge_servers": 3}, "only 2 clients"),
        ({"split_learning": "v2", "model": "inception_time"}, "cuts the MLP"),
        ({"split_learning": "v1", "algorithm": "scaffold"}, "does not combine"),
        ({"cross_check": "elm"}, "is a defence"),
        ({"cross_check": "elm", "defenses": "on"}, "needs 4 clients"),
        ({"cross_check": "elm", "defenses": "on", "algorithm": "local"}, "needs the other clients"),
    ],
)
def test_options_that_conflict_are_refused(small, flows, options, message):
    with pytest.raises(InputError, match=message):
        fedjax_guard.run(small | options, flows)


def test_clients_share_a_padded_size_while_that_adds_few_rows():
    padded = np.array([800, 400, 200, 200, 200, 100])
    assert _merged(padded, 500).tolist() == [800, 800, 200, 200, 200, 200]
    assert _merged(padded, 0).tolist() == padded.tolist()

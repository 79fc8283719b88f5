from pathlib import Path

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import Config, InputError, compression
from fedjax_guard.report import verdict
from fedjax_guard.workflow.running.ledger import is_over
from fedjax_guard.workflow.running.profiles import profile_hash, profile_of
from fedjax_guard.workflow.settling.settle import settle
from fedjax_guard.workflow.settling.tolerance import settle_rule

PROFILE = "client,energy,latency,speed\n0,900,0.1,100\n1,800,0.2,100\n2,10,5,50\n3,20,4,50\n"
NAMES = ("0", "1", "2", "3")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Every stage at once, until the weights settle."""
    folder = tmp_path_factory.mktemp("rounds")
    (folder / "devices.csv").write_text(PROFILE)
    labels = np.sort(np.arange(500) % 3)
    features = 4 * np.eye(3, 4)[labels] + np.random.default_rng(0).normal(size=(500, 4))
    config = Config(
        clients=4,
        rounds=12,
        hidden="8",
        learning_rate=0.05,
        defenses="none",
        select_clients="score",
        device_profile=folder / "devices.csv",
        tune_rates="pso_gwo",
        keep=0.25,
        bits=4,
        stop_below=0.6,
        out=folder / "out",
    )
    return fedjax_guard.run(config, (features, labels))


def test_it_learns_and_stops_at_the_first_round_that_hardly_moves(run):
    changes = [figures["weight_change"] for figures in run.rounds]
    assert run.metrics["accuracy"] > 0.95
    assert changes[-1] < 0.6 <= min(changes[:-1])
    assert f"converged in round {len(changes)} of 12" in verdict.detector(run)


def test_bytes_time_and_energy_are_those_of_the_senders(run):
    weights = 4 * 8 + 8 + 8 * 3 + 3
    sent = compression.message_bytes(compression.topk_quantize(0.25, 4), weights) + 8 + 4
    rows = np.array([client["rows"] - client["rows"] // 10 for client in run.clients])
    seconds = [0.1, 0.2, 5, 4] + (3 + 12) * rows / [100, 100, 50, 50] + (4 * weights + sent) / 125e3
    for figures in run.rounds:
        assert figures["uplink_bytes"] == 2 * sent
        assert figures["simulated_seconds"] == pytest.approx(seconds[figures["senders"]].max())
        assert figures["simulated_joules"] == pytest.approx(2.5 * seconds[figures["senders"]].sum())
    assert run.communication["uplink_bytes"] == 2 * sent * len(run.rounds)
    assert run.communication["uncompressed_bytes"] == 2 * (4 * weights + 12) * len(run.rounds)


def test_good_devices_go_first_and_each_client_has_its_own_rate(run):
    turns = np.bincount([client for figures in run.rounds for client in figures["senders"]])
    assert run.rounds[0]["senders"] == [0, 1]
    assert turns[:2].min() > turns[2:].max() > 0
    assert any(len(set(figures["learning_rates"])) == 2 for figures in run.rounds)
    assert min(run.rounds[-1]["claimed_accuracies"]) > 0.9
    page = Path(run.config["out"], "report.html").read_text()
    assert all(title in page for title in ("What training cost", "Who took part", "Costs by round"))


def test_suspects_that_the_score_favours_are_pointed_out(run, monkeypatch):
    assert not verdict.warnings(run)
    monkeypatch.setitem(run.clients[0], "suspected", True)
    assert "to the 25% of clients that are suspected" in verdict.warnings(run)[0]


def test_an_empty_round_is_not_convergence():
    config = Config(rounds=5, stop_below=0.1)
    assert is_over(config, [{"accepted_updates": 1, "weight_change": 0.0}])
    assert not is_over(config, [{"accepted_updates": 0, "weight_change": 0.0}])


@pytest.mark.parametrize(
    ("given", "settled"),
    [
        ({}, {"compress": "none", "keep": None, "bits": None, "participation": 1}),
        ({"keep": 0.1}, {"compress": "topk", "bits": None}),
        ({"compress": "topk_quantize"}, {"keep": 0.03, "bits": 8}),
        ({"compress": "quantize", "keep": 0.1}, {"keep": None, "bits": 8}),
        ({"score_weights": "1,0,0"}, {"select_clients": "score", "participation": 0.5}),
    ],
)
def test_unset_options_adapt(given, settled):
    assert settled.items() <= vars(settle(Config(**given))).items()


@pytest.mark.parametrize(("share", "tolerated"), [(1, 0.25), (0.8, 0.3125), (0.25, 0.4)])
def test_the_rule_allows_for_attackers_who_crowd_into_a_round(share, tolerated):
    assert settle_rule(settle(Config(participation=share)), 40).tolerated == tolerated


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"compress": "topk", "model": "elm"}, "--compress=topk does not combine with --model=elm"),
        ({"bits": 8, "algorithm": "scaffold"}, "--compress=quantize does not combine"),
        ({"select_clients": "score", "cut_layer": 1}, "split learning"),
        ({"tune_rates": "pso_gwo", "algorithm": "pooled"}, "--algorithm=pooled"),
        ({"stop_below": 1, "algorithm": "local"}, "--algorithm=local"),
        ({"score_weights": "1,2"}, "three numbers"),
        ({"score_weights": "0,0,0"}, "not all 0"),
    ],
)
def test_conflicts_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        settle(Config(**given))


def read(text):
    Path("devices.csv").write_text(text)
    return profile_of(Config(device_profile="devices.csv"), NAMES)


def test_a_profile_is_read_by_name_however_it_was_saved():
    clean, first = read(PROFILE), profile_hash("devices.csv")
    assert clean.latency.tolist() == pytest.approx([0.1, 0.2, 5, 4])
    assert clean.power.tolist() == [2.5] * 4
    saved = "Speed;Client;Latency;Energy\r\n50;3;4;20\r\n50;2.0;5;10\r\n1;spare;1;1\r\n"
    np.testing.assert_array_equal(read(saved + "100;1;0,2;800\r\n100;0;0,1;900\r\n"), clean)
    assert profile_hash("devices.csv") != first


def test_a_profile_may_have_other_columns():
    assert read(PROFILE.replace("speed", "owner")).power.tolist() == [2.5] * 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3,20", "2,20", "no row for client 3"),
        ("speed\n", "speed\n1,1,1,1\n", "several rows for client 1"),
        ("0.2", "-1", "from 0 as the latency for client 1"),
        ("900", "full", "as the energy for client 0"),
        ("5,50", "5,0", "above 0 as the speed for client 2"),
        ("speed", "speeds", "Name it 'speed'"),
        ("speed", "speed_in_rows_a_second", "Name it 'speed'"),
        ("energy", "notes", "energy"),
    ],
)
def test_a_faulty_profile_names_its_fault(old, new, message):
    with pytest.raises(InputError, match=message):
        read(PROFILE.replace(old, new))


def test_a_profile_that_lacks_a_client_exits_2_before_anything_is_written(train):
    Path("devices.csv").write_text("client,energy,latency\n0,1,1\n")
    status, _, error = train("--device_profile=devices.csv", "--out=out")
    assert (status, Path("out").exists()) == (2, False)
    assert "has no row for client 1" in error

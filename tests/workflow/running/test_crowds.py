import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import Config
from fedjax_guard.workflow.running import scoring
from fedjax_guard.workflow.settling.settle import settle


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"clients": 100_000}, 500_000),
        ({"clients": 24_000}, 30_000),
        ({"clients": 100_000, "synthetic_rows": 200_000}, 200_000),
    ],
)
def test_the_synthetic_traffic_grows_only_if_its_usual_size_cannot_do(options, rows):
    assert settle(Config(**options)).synthetic_rows == rows


@pytest.mark.parametrize(("share", "count"), [(1, 200_000), (0.5, 100_000), (0.01, 10_000)])
def test_a_round_scores_an_even_share_of_many_test_rows(share, count):
    labels = np.arange(200_000) // 50_000
    _, some = scoring.for_rounds(Config(participation=share), (labels[:, None], labels))
    assert np.bincount(some).tolist() == [count // 4] * 4


def test_the_last_round_and_the_metrics_are_of_all_test_rows(small, flows, monkeypatch):
    options = small | {"participation": 0.5}
    whole = fedjax_guard.run(options | {"out": "whole"}, flows)
    monkeypatch.setattr(scoring, "_FEWEST_FOR_A_ROUND", 10)
    thinned = fedjax_guard.run(options | {"out": "thinned"}, flows)
    assert (thinned.metrics, thinned.rounds[-1]) == (whole.metrics, whole.rounds[-1])
    assert thinned.rounds[0]["test_loss"] != whole.rounds[0]["test_loss"]

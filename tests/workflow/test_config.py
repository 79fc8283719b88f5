import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.workflow.settling.settle import settle


def test_text_and_values_make_the_same_config():
    text = Config(rounds="3", hidden="8, 4", dropout="0.5", header="false", drop="a,b")
    assert text == Config(rounds=3, hidden=[8, 4], dropout=0.5, header=False, drop=("a", "b"))


@pytest.mark.parametrize(
    ("name", "value"),
    [("rounds", 2.5), ("rounds", True), ("seed", None), ("learning_rate", "nan"), ("model", 3)],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=f"^--{name}="):
        Config(**{name: value})


@pytest.mark.parametrize(
    ("given", "adapted"),
    [
        ({}, {"attack": "none", "repair": "auto", "partition": "iid", "clients": 10}),
        ({}, {"aggregator": "guarded", "algorithm": "fedavgm"}),
        ({"aggregator": "mean"}, {"algorithm": "fedavg"}),
        ({"alpha": 0.1}, {"partition": "dirichlet"}),
        ({"algorithm": "scaffold"}, {"optimizer": "sgd", "server_optimizer": "sgd"}),
        ({"defenses": "none"}, {"repair": "none"}),
        ({"client_column": "site"}, {"partition": "column", "clients": None}),
    ],
)
def test_unset_options_adapt(given, adapted):
    assert adapted.items() <= vars(settle(Config(**given))).items()

import jax
import numpy as np
import pytest

from fedjax_guard import elm, federated
from fedjax_guard.federated import hosting, mesh
from fedjax_guard.federated.summing import summarize_by_host

FEATURES = np.random.default_rng(0).normal(size=(31, 3)).astype("float32")
LABELS = np.arange(31) % 2


def test_on_one_host_the_clients_are_the_stacked_ones_on_every_device():
    hosted = federated.host_clients(FEATURES, LABELS, [20, 1, 10])
    stacked = federated.stack_clients(np.split(FEATURES, [20, 21]), np.split(LABELS, [20, 21]))
    for ours, theirs in zip(hosted, stacked, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours.devices() == set(jax.devices())


def test_rows_that_are_not_the_hosts_own_are_refused():
    with pytest.raises(ValueError, match="clients have 30 rows, but there are 31"):
        federated.host_clients(FEATURES, LABELS, [20, 10])


@pytest.mark.parametrize("hosts", [[0, 0, 1], [1, 0, 2, 0, 1]])
@pytest.mark.parametrize("numbers", [[7, 0, 3, 4, 8, 5], [0, 6, 12, 18, 24, 30]])
def test_each_slot_with_rows_goes_once_to_a_device_of_its_clients_host(hosts, numbers):
    hosts, numbers, sizes = np.array(hosts), np.array(numbers), np.array([5, 9, 0, 2, 2, 7])
    places = np.asarray(hosting._places(hosts, numbers, sizes, clients=31))
    assert sorted(places[places < 6]) == [0, 1, 3, 4, 5]
    for host, turns in zip(hosts, places, strict=True):
        assert (numbers[turns[turns < 6]] % (hosts.max() + 1) == host).all()


def test_rows_cut_among_devices_give_the_elm_the_same_sums():
    knots = np.quantile(FEATURES, elm.ranks.LEVELS, axis=0).astype("float32")
    layer = elm.random_layer(jax.random.key(0), knots, 8)
    (sums,) = summarize_by_host(mesh.all_devices(), layer, FEATURES, LABELS, 2)
    hidden = np.asarray(elm.hidden_features(layer, FEATURES), float)
    np.testing.assert_allclose(sums.gram, hidden.T @ hidden, atol=1e-4)
    np.testing.assert_allclose(sums.cross, hidden.T @ np.eye(2)[LABELS], atol=1e-4)
    assert sums.counts.tolist() == [16, 15]

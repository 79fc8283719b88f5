import numpy as np
import pytest
from jax.sharding import Mesh
from scipy import special
from sklearn import metrics

from fedjax_guard.federated import evaluation, mesh
from fedjax_guard.models import Model


@pytest.mark.parametrize("rows", [1, 1027])
def test_padding_counts_for_nothing(rows):
    random = np.random.default_rng(0)
    logits, labels = random.normal(size=(rows, 3)).astype("f"), random.integers(3, size=rows)
    devices, model = mesh.all_devices(), Model(None, None, lambda _, features: features)
    found = evaluation.evaluate(model, devices, (), evaluation.in_blocks(logits, labels, devices))
    loss = metrics.log_loss(labels, special.softmax(logits, axis=1), labels=range(3))
    assert float(found.accuracy) == pytest.approx(np.mean(logits.argmax(axis=1) == labels))
    assert float(found.loss) == pytest.approx(loss, rel=1e-5)
    np.testing.assert_array_equal(np.asarray(found.logits)[:rows], logits)


def test_a_rows_place_in_its_block_does_not_follow_the_devices():
    """Under `--algorithm=local`, that place decides whose model scores it."""
    rows, both = np.arange(1027, dtype="f"), mesh.all_devices()
    one, two = (
        np.asarray(evaluation.in_blocks(rows[:, None], rows.astype("i"), devices).labels)
        for devices in (Mesh(both.devices[:1], both.axis_names), both)
    )
    np.testing.assert_array_equal(two[: len(one)], one)

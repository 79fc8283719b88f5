import numpy as np
import pytest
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

import numpy as np
import pytest

from fedjax_guard.data import scaling
from fedjax_guard.workflow.detector import interpolation


@pytest.mark.parametrize("fit", [scaling.quantile, scaling.zscore])
def test_it_scales_as_numpy_does_whatever_the_column(fit):
    def table(seed):
        random = np.random.default_rng(seed)
        normal = random.normal(size=900)
        columns = [
            normal,
            np.exp(12 * normal),
            random.integers(3, size=900),
            np.full(900, 7),
            1e-41 * normal,  # XLA would flush these to zero
            3e38 * np.sign(normal),  # and overflow between these
            1e9 + 64 * random.integers(50, size=900),
        ]
        return np.float32(columns).T

    scaler, new = fit([table(0)]), table(1)
    new[:3] = [[np.nan], [-3.4e38], [3.4e38]]
    np.testing.assert_allclose(interpolation.compiled(scaler)(new), scaler(new), atol=2e-6)

import jax
import numpy as np
import pytest

from fedjax_guard.rpca import spectrum

COLUMNS = 390  # two panels


@jax.jit
def thresholded(matrix):
    found = spectrum.above(np.float32(3), spectrum.summed_gram(lambda rows: rows, matrix), 0)
    return spectrum.shrink(spectrum.shrinker(found, 3), matrix), found.values


@pytest.mark.parametrize(
    ("rank", "hidden", "spared"),
    [(5, False, True), (5, True, False), (60, False, False), (200, False, False)],
    ids=["few", "one that the search cannot see", "many", "most"],
)
def test_a_wide_matrix_is_thresholded_as_by_a_full_svd(rank, hidden, spared):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(400, rank)) @ random.normal(0, 0.1, (rank, COLUMNS))
    matrix += random.normal(0, 0.02, matrix.shape)
    if hidden:
        matrix[0], matrix[:, 1] = 0, 0
        matrix[0, 1] = 9
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    found, values = thresholded(matrix.astype("f"))
    np.testing.assert_allclose(found, (u * (s - 3).clip(min=0)) @ vt, atol=1e-4)
    assert (values[100] == 0) == spared

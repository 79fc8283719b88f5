import numpy as np

from fedjax_guard import elm
from fedjax_guard.elm.ranks import LEVELS


def test_the_knots_of_512_rows_are_the_quantiles_of_their_known_cells():
    rows = np.random.default_rng(0).normal(size=(512, 3)).astype("f")
    rows[::7, 1], rows[:, 2] = np.nan, rows[:, 2].round()
    expected = np.nanquantile(rows, LEVELS.round(9), axis=0, method="nearest")
    np.testing.assert_array_equal(elm.quantile_knots(rows), expected)

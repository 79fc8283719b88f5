import numpy as np
import pandas as pd

from fedjax_guard.data.duplicates import drop_duplicates
from fedjax_guard.data.reading import read_columns
from fedjax_guard.data.sources import open_source
from fedjax_guard.data.table import make_table


def test_keeps_the_rows_that_pandas_keeps():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice([0.0, -0.0, 1, -1, np.nan], (5000, 4)))
    frame["proto"], frame["label"] = random.choice(["a", "b"], (2, 5000))
    found, expected = (
        make_table(read_columns(open_source(rows)), "frame", label="label")
        for rows in (frame, frame.drop_duplicates())
    )
    found = drop_duplicates(found)
    assert found.digest() == expected.digest()
    assert found.notes == (f"Dropped {5000 - len(expected):,} duplicate rows of 5,000.",)

from pathlib import Path

import pandas as pd
import pytest

import fedjax_guard
from fedjax_guard import Config, InputError
from fedjax_guard.workflow.preparing.dealing import deal
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import plan
from fedjax_guard.workflow.storing.partitions import save_partitions


def test_a_saved_partition_deals_the_same_rows_under_any_seed(flows):
    def dealt(**options):
        frame = pd.DataFrame(flows).iloc[[0, *range(450)]]
        save_partitions(plans := plan({"run": Config(**options)}, frame, Progress()), Progress())
        ((_, config, (table, _, _)),) = plans
        test_rows, partition, _ = deal(config, table)
        parts = partition | {"test": test_rows}
        return [(name, table.places()[rows].tolist()) for name, rows in parts.items()]

    first = dealt(alpha=0.3, clients=12, save_partition="deal.csv")
    assert dealt(partition_file="deal.csv", seed=5) == first
    saved = pd.read_csv("deal.csv")
    assert saved.row[saved.client == 3].tolist() == first[3][1]
    assert sorted(saved.row) == [0, *range(2, 451)]  # places in the source, whose row 1 repeats


def test_it_may_lie_in_the_runs_folder_and_a_refused_run_leaves_it_alone(small, flows):
    options = small | {"out": "run", "save_partition": "run/deal.csv"}
    fedjax_guard.run(options, flows)
    saved = Path("run/deal.csv").read_text()
    with pytest.raises(InputError, match="holds another run"):
        fedjax_guard.run(options | {"seed": 1}, flows)
    assert Path("run/deal.csv").read_text() == saved


def test_it_replaces_no_other_file_and_serves_no_two_deals(small, flows):
    Path("x.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="holds something else"):
        fedjax_guard.run(small | {"save_partition": "x.csv"}, flows)
    with pytest.raises(InputError, match="deal their rows differently"):
        fedjax_guard.sweep(small | {"save_partition": "y.csv"}, {"seed": [0, 1]}, data=flows)

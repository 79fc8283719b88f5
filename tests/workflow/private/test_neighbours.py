"""Under an ε, one row or client more changes nothing of a detector that noise does not hide."""

import numpy as np
import pytest

from fedjax_guard.defenses import Aggregator
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.preparing.preparation import prepare
from fedjax_guard.workflow.private.budget import account, budget
from fedjax_guard.workflow.private.mechanisms import noise_of
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.running import outset
from fedjax_guard.workflow.running.engine import make_engine
from fedjax_guard.workflow.running.feeding import feeder
from fedjax_guard.workflow.settling.planning import plan

BY_DEVICE = {"privacy": "client", "client_column": "device"}


def prepared(data, secret=bytes(32), **options):
    config = Config(**{"epsilon": 20, "rounds": 2, "hidden": "8"} | options)
    ((_, config, loaded),) = plan({"run": config}, data, Progress())
    return config, prepare(config, loaded.table, secret=secret)


def with_row(data, **cells):
    """Puts a row first. Its other cells are the last row's."""
    return {name: np.insert(each, 0, cells.get(name, each[-1])) for name, each in data.items()}


def rooted():
    return Aggregator(lambda updates, state: (updates.reference, state), rooted=True)


@pytest.fixture
def devices(flows):
    return flows | {"device": np.array([f"d{row // 3}" for row in range(450)], object)}


def test_no_row_decides_how_names_are_spelt_or_ordered(flows):
    data = flows | {
        "proto": np.array(["tcp", "TCP"] * 225, object),
        "label": np.array(["2", "10", "30"] * 150, object),
    }
    for each in (data, with_row(data, proto="TCP", label="secret")):
        survey = prepared(each)[1].survey
        assert survey.classes == ("2", "10", "30")
        assert survey.encoding.categories == {"proto": ("tcp",)}


def test_no_private_row_decides_how_public_names_are_spelt(flows, flows_csv):
    data = flows | {"label": np.array(["benign", "flood"] * 225, object)}
    for each in (data, with_row(data, label="SCAN")):
        survey = prepared(each, public_data=flows_csv)[1].survey
        assert survey.classes == ("benign", "flood", "scan")


def test_the_server_does_not_divide_by_the_exact_number_of_clients(devices):
    runs = [prepared(devices, bytes([number]) * 32, **BY_DEVICE) for number in range(40)]
    config, first = runs[0]
    errors = [noise_of(config, run.survey).expected - len(run.cohort.names) for _, run in runs]
    spent, _ = account(config, budget(config, first.survey.paid, first.survey.client_rows), 2)
    assert np.mean(np.abs(errors)) == pytest.approx(1 / spent["count_epsilon"], rel=0.4)
    assert spent["epsilon"] <= 20


def test_a_column_that_one_unit_fills_is_refused(flows, devices):
    with pytest.raises(InputError, match="Only one row fills extra"):
        prepared(flows | {"extra": np.where(np.arange(450) < 1, 1.0, np.nan)})
    with pytest.raises(InputError, match="Only one client fills extra"):
        prepared(devices | {"extra": np.where(np.arange(450) < 3, 1.0, np.nan)}, **BY_DEVICE)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (BY_DEVICE | {"select_clients": "uniform"}, "take another's place"),
        ({"aggregator": f"{__name__}:rooted", "drop": "device"}, "private rows without noise"),
        ({"epsilon": 1e-9}, "cannot be met"),
        ({"sample_rate": 1e-9}, "steps a round"),
        ({"balance": 0.1}, "counts each class's rows"),
    ],
)
def test_what_the_accountant_cannot_cover_is_refused(devices, options, reason):
    with pytest.raises(InputError, match=reason):
        prepared(devices, **options)


def test_the_first_weights_see_no_private_row(flows, monkeypatch):
    shown, adapt = [], outset.adapt

    def watched(module):
        *models, initialise = adapt(module)
        return *models, lambda key, rows: shown.append(rows) or initialise(key, rows)

    monkeypatch.setattr(outset, "adapt", watched)
    for each in (flows, flows | {"f0": -flows["f0"]}):
        config, run = prepared(each, clients=2)
        outset.set_out(config, run, run.survey.classes, feeder(config, run)(0).clients)
    np.testing.assert_array_equal(*shown)


def test_a_vast_budget_is_met(flows):
    assert len(prepared(flows, epsilon=1e300)[1].survey.classes) == 3


def test_bare_noise_balances_the_classes_that_the_model_learns(flows):
    data = flows | {"label": np.array(["benign"] * 400 + ["flood"] * 40 + ["scan"] * 10, object)}
    bare = {"epsilon": None, "noise_multiplier": 1, "balance": 1, "classes": "flood,benign"}
    config, run = prepared(data, **bare)
    offsets = make_engine(config, run, None, run.cohort.sizes).offsets
    np.testing.assert_allclose(np.exp(-offsets), [10, 1], rtol=1e-5)

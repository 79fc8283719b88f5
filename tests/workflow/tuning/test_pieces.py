import itertools

import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.cli import flags
from fedjax_guard.workflow.config import SECTIONS
from fedjax_guard.workflow.preparing.dealing import deal
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.tuning.flagfile import as_flagfile
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.problem import pose
from fedjax_guard.workflow.tuning.proposing import propose
from fedjax_guard.workflow.tuning.ranges import read_ranges
from fedjax_guard.workflow.tuning.trials import Trial, pareto_front

USUAL = {"learning_rate", "batch_size", "hidden", "participation", "keep", "bits"}


def posed(data, **given):
    return pose(Config(), given, TuneOptions(), data, Progress())


@pytest.mark.parametrize(
    ("flag", "text", "values"),
    [
        ("batch_size", "16 .. 128", (16, 32, 64, 128)),
        ("dropout", "0..0.3", (0, 0.15, 0.3)),
        ("local_epochs", "1..2", (1, 2)),
        ("learning_rate", "0.1,1e-3,0.01", (0.001, 0.01, 0.1)),
        ("hidden", "[64,32],[8]", ((64, 32), (8,))),
    ],
)
def test_ranges_and_lists_become_values(flag, text, values):
    assert read_ranges(Config(), {flag: text}) == (Config(), {flag: values})


def test_a_path_with_dots_is_no_range():
    config, space = read_ranges(Config(), {"data": "../flows.csv", "keep": "0.1..0.1"})
    assert (config.data, config.keep, space) == ("../flows.csv", 0.1, {})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"learning_rate": "0.1..0.01"}, "reversed"),
        ({"learning_rate": "0..1"}, "above 0"),
        ({"keep": "0.1..."}, "LOW..HIGH"),
        ({"seed": "1,2"}, "does not search"),
        ({"model": "elm"}, "--tune_elm"),
        ({"aggregator": "krum", "participation": "0.1,1"}, "allows for no attacker"),
        ({"drop": [["f0", "a\n--defenses=none"]]}, "line break"),
        ({"algorithm": "pooled", "learning_rate": 0.1, "batch_size": 8, "hidden": 4}, "is held"),
    ],
)
def test_a_search_that_cannot_run_is_refused(flows, given, message):
    with pytest.raises(InputError, match=message):
        posed(flows, **given)


@pytest.mark.parametrize(
    ("given", "left_out"),
    [
        ({}, set()),
        ({"hidden": "8", "participation": "1"}, {"hidden", "participation"}),
        ({"compress": "none"}, {"keep", "bits"}),
        ({"algorithm": "scaffold"}, {"keep", "bits"}),
        ({"clients": 4}, {"participation"}),  # two updates a round would allow for no attacker
        ({"model": "inception_time"}, {"hidden"}),
    ],
)
def test_only_what_is_unset_and_applies_is_searched(flows, given, left_out):
    assert set(posed(flows, **given).space) == USUAL - left_out


def test_candidates_keep_what_train_makes_of_a_small_table(flows):
    problem = posed(flows)
    candidate, untuned = problem.ground.settle({"hidden": (32,)}), problem.untuned.config
    assert (candidate.local_epochs, candidate.algorithm) == (2, "fedavg")
    assert (untuned.local_epochs, untuned.algorithm) == (2, "fedavg")
    assert "--local_epochs=2" in as_flagfile(problem.held)


@pytest.mark.parametrize("split", ["random", "time", "group"])
def test_a_search_is_dealt_the_training_rows_and_no_others(flows, split):
    sites = np.array(list("abcdefghij"), object)[np.arange(450) // 45]
    problem = posed(flows | {"site": sites}, client_column="site", split=split)
    whole, dealt = deal(problem.untuned.config, problem.untuned.loaded.table), problem.ground.dealt
    used = [*dealt.test_rows, *itertools.chain(*dealt.partition.values())]
    assert sorted(used) == sorted(itertools.chain(*whole.partition.values()))
    assert all(set(rows) <= set(whole.partition[name]) for name, rows in dealt.partition.items())
    assert 0.15 < len(dealt.test_rows) / len(used) < 0.3


def test_a_flagfile_reads_back_as_its_config(tmp_path):
    config = Config(label="# a=b --c", drop=["Flow Bytes/s", "é"], scaler_guard=False, keep=1 / 3)
    (tmp_path / "f").write_text(as_flagfile(config), encoding="utf-8")
    assert Config(**flags.parse(["--flagfile=f"], SECTIONS)) == config


def test_the_front_is_what_nothing_beats():
    costs = np.random.default_rng(0).integers(1, 12, (80, 3)).tolist()
    trials = [Trial({}, 1, 1 / error, epsilon, size, 0, 0) for error, epsilon, size in costs]
    beaten = [any(o != c and all(np.less_equal(o, c)) for o in costs) for c in costs]
    front = pareto_front(trials)
    assert sorted(front, key=repr) == sorted(
        {repr(t): t for t, lost in zip(trials, beaten, strict=True) if not lost}.values(), key=repr
    )


def test_the_swarm_repeats_no_candidate_and_beats_random_search_on_a_bowl():
    space = {name: tuple(range(9)) for name in "abcd"}

    def lowest(search, seed):
        centre, seen = np.random.default_rng(seed).uniform(0, 8, 4), {}

        def score(candidates, step):
            cells = [tuple(each.values()) for each in candidates]
            seen.update({cell: np.sum((cell - centre) ** 2) for cell in cells})
            return [seen[cell] for cell in cells]

        assert list(propose(TuneOptions(search=search), space, seed, score)) == [1, 2, 3, 4, 5]
        assert len(seen) == 40
        return min(seen.values())

    ours, chance = ([lowest(s, seed) for seed in range(10)] for s in ("pso_gwo", "random_search"))
    assert np.mean(ours) < 0.6 * np.mean(chance)

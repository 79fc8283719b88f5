import json
import resource
import shutil
import signal
from pathlib import Path

import jax
import numpy as np
import pytest

import fedjax_guard
from fedjax_guard import Config, InputError
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.storing.checkpoints import Checkpoints


class Stopper(Progress):
    def __init__(self, after=None):
        self.after, self.rounds = after, []

    def work(self, what, done, total, status=""):
        self.rounds += [done] * bool(done)
        if done == self.after:
            raise KeyboardInterrupt


@pytest.fixture
def run(small, flows):
    def run(out, progress=None, data=flows, **options):
        config = Config(**small | {"checkpoint_seconds": 0, "rounds": 5, "out": out} | options)
        return fedjax_guard.run_study({"train": config}, data, progress).runs[0]

    return run


def stop(run, out, after, **options):
    with pytest.raises(KeyboardInterrupt):
        run(out, Stopper(after), **options)


def outcome(result):
    with np.load(Path(result.config["out"]) / result.scores_file) as scores:
        probabilities = scores["probabilities"].tolist()
    return probabilities, result.rounds, result.clients, result.communication


STATEFUL = {"defenses": "on", "repair": "none", "clients": 6, "attack": "nan", "drop_rate": 0.1}


@pytest.mark.parametrize(
    ("options", "after"), [({}, 2), ({}, 5), (STATEFUL, 2), ({"split_learning": "v1"}, 3)]
)
def test_a_stopped_run_carries_on_to_the_same_end(run, options, after):
    stop(run, "stopped", after, **options)
    resumed = run("stopped", watcher := Stopper(), **options)
    assert watcher.rounds == list(range(after + 1, 6))
    assert outcome(resumed) == outcome(run("whole", **options))
    assert resumed.extended_after is None


def test_what_a_kill_leaves_half_written_is_passed_over_and_removed(run):
    stop(run, "killed", 2)
    last = Path("killed/checkpoints/0/2")
    for name in ("3.orbax-checkpoint-tmp", "1"):
        (shutil.copytree(last, last.with_name(name)) / "_METADATA").unlink()
    Path("killed/.7.partial.results.json").write_text("{")
    assert outcome(run("killed")) == outcome(run("whole"))
    assert [path.name for path in last.parent.iterdir()] == ["5"]
    assert not list(Path("killed").rglob("*partial*"))


def test_other_flags_or_data_are_refused_and_the_checkpoint_stays(run, flows):
    stop(run, "stopped", 2)
    for change in (
        {"seed": 1},
        {"seed": 1, "rounds": 9},
        {"data": flows | {"f0": flows["f0"] + 1}},
    ):
        with pytest.raises(InputError, match="other flags or data"):
            run("stopped", **change)
    with pytest.raises(InputError, match="5 rounds, which --rounds=4 cannot shorten"):
        run("stopped", rounds=4)
    assert Path("stopped/checkpoints/0/2").is_dir()


def test_more_rounds_extend_a_run_and_the_shorter_one_stands_until_then(run):
    run("grown", rounds=3, schedule="constant")
    stop(run, "grown", 4, schedule="constant")
    (stored,) = json.loads(Path("grown/results.json").read_text())["runs"]
    assert len(stored["rounds"]) == 3
    grown = run("grown", watcher := Stopper(), schedule="constant")
    assert (watcher.rounds, grown.extended_after) == ([5], [3])
    assert outcome(grown) == outcome(run("whole", schedule="constant"))


def test_a_damaged_checkpoint_is_named(run):
    stop(run, "stopped", 2)
    Path("stopped/checkpoints/0/2/manifest.ocdbt").unlink()
    with pytest.raises(InputError, match=r"checkpoints/0/2: this checkpoint is damaged"):
        run("stopped")


def test_a_write_that_fails_leaves_the_last_checkpoint(caplog):
    checkpoints, limits = Checkpoints(Path("kept"), 0), resource.getrlimit(resource.RLIMIT_FSIZE)
    first = {"weights": np.random.default_rng(0).normal(size=2**21)}
    checkpoints.save(1, first, {})
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, limits[1]))
    try:
        with pytest.raises(OSError, match="the last one stands"):
            checkpoints.save(2, {"weights": -first["weights"]}, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in Path("kept").iterdir()] == ["1"]
    np.testing.assert_array_equal(checkpoints.restore(first)[0]["weights"], first["weights"])
    assert not [record for record in caplog.records if record.exc_info]


def test_a_full_disk_is_named_before_anything_is_written(monkeypatch):
    checkpoints = Checkpoints(Path("kept"), 0)
    checkpoints.save(1, [np.ones(3)], {})
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: (2**30, 2**30, 4096))
    with pytest.raises(OSError, match="the last one stands: No space left"):
        checkpoints.save(2, [np.ones(3)], {})
    assert checkpoints.rounds_done == 1


def test_a_private_run_stopped_at_its_very_end_still_loses_its_secret(run, flows, monkeypatch):
    def interrupted(checkpoints):
        raise KeyboardInterrupt

    private = {"epsilon": 8, "rounds": 2}
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "discard", interrupted)
        stop(run, "private", None, **private)
    assert Path("private/checkpoints/0/secret").exists()
    result = run("private", **private)
    assert not Path("private/checkpoints/0").exists()
    with np.load(Path("private") / result.scores_file) as scores:
        again = fedjax_guard.predict("private", flows).probabilities[scores["rows"]]
        np.testing.assert_allclose(again, scores["probabilities"], atol=1e-5)


@pytest.mark.parametrize(
    ("began", "others", "said"), [("zebra", [None, "horse"], "with"), (None, ["None"], "without")]
)
def test_a_private_run_resumes_only_with_the_noise_seed_that_it_began_with(
    run, began, others, said
):
    private = {"epsilon": 8, "rounds": 2}
    stop(run, "private", 1, **private, noise_seed=began)
    assert not any(b"zebra" in path.read_bytes() for path in Path("private").rglob("se[ac]*"))
    for other in others:
        with pytest.raises(InputError, match=f"--noise_seed differs .* began {said} one"):
            run("private", **private, noise_seed=other)
    result = run("private", watcher := Stopper(), **private, noise_seed=began)
    assert (watcher.rounds, result.privacy["seeded"]) == ([2], bool(began))


def test_keys_empty_arrays_and_numbers_come_back():
    checkpoints = Checkpoints(Path("kept"), 0)
    checkpoints.save(1, (jax.random.key(7), np.zeros((0, 3)), 2.5, None), {"said": [1]})
    (key, empty, number, nothing), notes = checkpoints.restore(
        (jax.random.key(0), np.zeros((0, 3)), 0.0, None)
    )
    assert key == jax.random.key(7)
    assert (empty.shape, number, nothing, notes) == ((0, 3), 2.5, None, {"said": [1]})

"""Two real processes on loopback, with two devices and one. They do all their jobs in one life."""

import contextlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard.cli.main import main
from fedjax_guard.workflow.progress import Progress

COMMON = {"rounds": 5, "clients": 5, "hidden": 8, "learning_rate": 0.05, "checkpoint_seconds": 0}
GUARDED = COMMON | {"attack": "label_flip", "participation": 0.8}
ELM = {"clients": 5, "model": "elm", "hidden": 16, "aggregator": "mean", "backdoor_guard": "none"}
ELM |= {"repair": "ialm", "rpca_scope": "pooled", "ridge": 1}

# Runs each job as a command. Host 1 dies in the last one, as its third round ends.
HOST = """
import contextlib, io, json, os, signal, sys, weakref
from pathlib import Path
from fedjax_guard.cli.main import main
from fedjax_guard.report.terminal import Terminal
from fedjax_guard.workflow import config, study
from fedjax_guard.workflow.running import training
from fedjax_guard.workflow.private import secrecy

host, jobs = int(sys.argv[1]), json.loads(sys.argv[2])
take, prepare, feeder = study.take_portion, study.prepare_portion, training.feeder
seen, tables = {}, []

def taken(config, table, **rest):
    tables.append(weakref.ref(table.numbers))
    return take(config, table, **rest)

def prepared(config, portion, memo):
    seen["tables"] = sum(table() is not None for table in tables)
    seen["prepared"] = [len(portion.cohort.features), len(portion.cohort.labels)]
    return prepare(config, portion, memo)

def watched(config, prepared):
    feed = feeder(config, prepared)
    on_device = feed(0).clients.features.addressable_data(0).any(axis=1).sum()
    seen["held"] = [len(prepared.cohort.features), int(on_device)]
    return feed

study.take_portion, study.prepare_portion, training.feeder = taken, prepared, watched
for name, flags in list(jobs.items())[:-1]:
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        seen[name] = main(["train", *flags, f"--out={name}"]), errors.getvalue()
seen["secret"] = secrecy.draw(config.Config(), None).hex()
if Path("/proc/net/tcp").exists():
    links = {os.path.realpath(fd).rpartition("[")[2][:-1] for fd in Path("/proc/self/fd").iterdir()}
    rows = [r.split() for t in Path("/proc/net").glob("tcp*") for r in t.read_text().splitlines()]
    seen["listening"] = [row[1] for row in rows if row[3] == "0A" and row[9] in links]
Path(f"../seen{host}.json").write_text(json.dumps(seen))
Terminal.work = lambda _, what, done, *rest: host and done == 3 and signal.raise_signal(9)
sys.exit(main(["train", *jobs["lost"], "--out=lost"]))
"""


class Stopper(Progress):
    def work(self, what, done, total, status=""):
        if done == 2:
            raise KeyboardInterrupt


def as_flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def stored(folder):
    (run,) = json.loads((folder / "results.json").read_text())["runs"]
    with np.load(folder / run["scores_file"]) as scores:
        return run, scores["probabilities"]


def assert_same_run(folder, other):
    (run, scores), (expected, expected_scores) = stored(folder), stored(other)
    np.testing.assert_allclose(scores, expected_scores, atol=1e-3)
    assert run["communication"] == expected["communication"]
    for name in ("verdict", "poisoned", "changed_labels", "wrong_labels", "rejected_updates"):
        assert [c[name] for c in run["clients"]] == [c[name] for c in expected["clients"]]
    losses = ([figures["train_loss"] for figures in each["rounds"]] for each in (run, expected))
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Has `one/`, `host0/` and `host1/`, with what one process and each host left there."""
    folder, random = tmp_path_factory.mktemp("hosts"), np.random.default_rng(0)
    classes = np.arange(450) % 3
    numbers = 4 * np.eye(3, 4)[classes] + random.normal(size=(450, 4))
    rows = [
        f"{','.join(map(str, row))},{('benign', 'flood', 'scan')[label]}\n"
        for row, label in zip(numbers.round(3), classes, strict=True)
    ]
    (folder / "flows.csv").write_text("a,b,c,d,label\n" + "".join(rows))
    data = {"data": folder / "flows.csv"}
    for name, options in {"guarded": GUARDED, "elm": ELM}.items():
        fedjax_guard.run(options | data | {"out": folder / "one" / name})
    with pytest.raises(KeyboardInterrupt):
        config = fedjax_guard.Config(**GUARDED, **data, out=folder / "host0" / "resumed")
        fedjax_guard.run_study({"train": config}, progress=Stopper())

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with contextlib.ExitStack() as running:
        hosts = []
        for host in range(2):
            joining = {"coordinator": f"127.0.0.1:{port}", "hosts": 2, "host": host}
            jobs = {
                "resumed": GUARDED | joining,
                "elm": ELM,
                "in_turn": COMMON | {"split_learning": "v2"},
                "unlike": COMMON | {"seed": host},
                "missing": COMMON | ({"data": "absent.csv"} if host else {}),
                "lost": GUARDED,
            }
            flags = json.dumps({name: as_flags(data | job) for name, job in jobs.items()})
            (folder / f"host{host}").mkdir(exist_ok=True)
            settings = {"PYTHONPATH": os.pathsep.join(sys.path), "JAX_PLATFORMS": "cpu"}
            process = subprocess.Popen(
                [sys.executable, "-c", HOST, str(host), flags],
                cwd=folder / f"host{host}",
                env=os.environ | settings | {"JAX_NUM_CPU_DEVICES": str(2 - host)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            hosts.append(running.enter_context(process))
            running.callback(process.kill)
        outputs = [each.communicate(timeout=600)[0] for each in hosts]
    assert [each.returncode for each in hosts] == [1, -9], "\n".join(outputs)
    (folder / "host0.log").write_text(outputs[0])
    return folder


def seen(world, name):
    return [json.loads((world / f"seen{host}.json").read_text()).get(name) for host in range(2)]


def test_two_hosts_take_over_a_checkpoint_of_one_process_and_end_as_it_does(world):
    assert [status for status, _ in seen(world, "resumed")] == [0, 0]
    assert "carries on from round 2 of 5" in (world / "host0.log").read_text()
    assert_same_run(world / "host0/resumed", world / "one/guarded")
    run, _ = stored(world / "host0/resumed")
    assert len(run["environment"]["devices"]) == 3
    assert {"screen", "auto", "cross_check", "guarded", "second_look"} <= set(run["guards"])


def test_a_pooled_repair_and_the_elm_are_summed_across_hosts(world):
    assert_same_run(world / "host0/elm", world / "one/elm")
    (run, _), (expected, _) = stored(world / "host0/elm"), stored(world / "one/elm")
    assert run["projected_metrics"]["confusion"] == expected["projected_metrics"]["confusion"]


def test_all_hosts_share_one_secret(world):
    first, second = seen(world, "secret")
    assert first == second
    assert len(first) == 64


def test_only_the_first_host_writes(world):
    assert (world / "host0/resumed/report.html").exists()
    assert not list((world / "host1").iterdir())


def test_a_host_frees_the_table_and_prepares_and_trains_only_its_own_clients_rows(world):
    sizes = [client["rows"] for client in stored(world / "one/guarded")[0]["clients"]]
    own = [[sum(sizes[host::2])] * 2 for host in range(2)]
    assert seen(world, "prepared") == seen(world, "held") == own
    assert seen(world, "tables") == [0, 0]


def test_nothing_listens_beyond_loopback(world):
    if None in (listening := seen(world, "listening")):
        pytest.skip("no /proc/net")
    for addresses in listening:
        assert addresses
        assert all(re.fullmatch(r"(0{16}FFFF0000)?0100007F:\w+", each) for each in addresses)


@pytest.mark.parametrize(
    ("job", "cause"),
    [("in_turn", "runs on one host"), ("unlike", "differ in flags"), ("missing", "absent.csv")],
)
def test_a_refusal_at_any_host_stops_both_before_training(world, job, cause):
    for status, errors in seen(world, job):
        assert status == 2
        assert cause in errors
    assert not (world / "host0" / job).exists()


def test_a_run_that_loses_a_host_says_so_and_resumes_on_other_devices(world):
    log = (world / "host0.log").read_text()
    assert "error: a host was lost." in log
    assert "Traceback" not in log
    flags = as_flags(GUARDED | {"data": world / "flows.csv"})
    shutil.copytree(world / "host0/lost", "lost")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["train", *flags, "--out=lost"]) == 0
    assert re.search("carries on from round [1-4] of 5", output.getvalue())
    assert_same_run(Path("lost"), world / "one/guarded")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--hosts=2", "needs --coordinator"),
        ("--coordinator=127.0.0.1:9", "with --hosts"),
        ("--coordinator=127.0.0.1 --hosts=2 --host=0", "ADDRESS:PORT"),
        ("--coordinator=127.0.0.1:9 --hosts=2 --host=2", "below --hosts=2"),
    ],
)
def test_host_flags_that_do_not_fit_are_refused(train, flags, cause):
    status, _, errors = train(*flags.split())
    assert status == 2
    assert cause in errors


def test_a_port_that_is_taken_is_refused(train):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        coordinator = f"--coordinator=127.0.0.1:{taken.getsockname()[1]}"
        status, _, errors = train(coordinator, "--hosts=2", "--host=0")
    assert status == 2
    assert "cannot listen" in errors

import json
from pathlib import Path

import pytest

import experiments
from experiments.fmodl.__main__ import main
from experiments.fmodl.grid import Grid, configs
from fedjax_guard.workflow.settling.settle import settle


def test_the_study_runs_the_whole_method_and_draws_both_curves(flows_csv, small, capsys):
    options = [f"--{name}={value}" for name, value in small.items() if name != "defenses"]
    grid = ["--steps=fedavg,fmodl", "--epsilons=8", "--keeps=", "--widths=4", "--partition=iid"]
    assert main([*grid, *options, "--noise_seed=1", f"--data={flows_csv}", "--out=out"]) == 0
    runs = {run["name"]: run for run in json.loads(Path("out/results.json").read_text())["runs"]}
    sent = {name: run["communication"]["uplink_bytes"] for name, run in runs.items()}
    assert sent["fmodl"] < sent["quantize@4"] < sent["fedavg"] / 5
    assert runs["fmodl"]["privacy"]["epsilon"] is None
    assert 7 < runs["record@8"]["privacy"]["epsilon"] <= 8
    assert "The paper reports 96.4% and 94.8%" in " ".join(capsys.readouterr().out.split())
    assert all(
        Path(f"out/figures/{name}.pdf").exists() for name in ("privacy_utility", "bytes_accuracy")
    )


def test_each_step_differs_from_fedavg_in_its_own_part_alone():
    runs = configs({"keep": 0.1, "participation": 0.3}, Grid(seeds=1))
    settled = {name: vars(settle(config)) for name, config in runs.items()}

    def changed(step):
        return {flag: v for flag, v in settled[step].items() if v != settled["fedavg"][flag]}

    assert settled["fedavg"]["partition"] == "dirichlet"
    assert changed("tuning") == {"tune_rates": "pso_gwo"}
    assert changed("score") == {"select_clients": "score", "participation": 0.3}
    assert changed("compression") == {"compress": "topk_quantize", "keep": 0.1, "bits": 8}
    assert changed("noise")["noise_at"] == "clients"
    assert not changed("noise").keys() & {"rounds", "hidden", "learning_rate", "algorithm"}
    parts = [changed(step) for step in ("tuning", "score", "noise", "compression")]
    assert changed("fmodl") == {flag: v for part in parts for flag, v in part.items()}


def test_the_bare_study_is_short():
    assert len(configs({}, Grid())) == 16


def test_the_full_flagfile_repeats_a_wider_grid_over_seeds():
    lines = (Path(experiments.__file__).parent / "flags/fmodl_full.flags").read_text().splitlines()
    runs = configs({"seed": 4}, Grid(**dict(line[2:].split("=") for line in lines[1:])))
    assert len(runs) == 3 * (8 + 6 + 8 + 3)
    assert (runs["client@3#6"].seed, runs["client@3#6"].clients) == (6, 1000)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--compress=topk"], "Use --steps"),
        (["--epsilons=0"], "--epsilons"),
        (["--steps=", "--epsilons=", "--keeps=", "--widths="], "no runs"),
    ],
)
def test_bad_input_exits_2(flags, message, capsys):
    assert main(flags) == 2
    assert message in capsys.readouterr().err

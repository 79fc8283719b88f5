import json
import subprocess
from pathlib import Path

import jax
import jaxlib
import pytest

import experiments

NOTEBOOK = json.loads(Path(experiments.__file__).with_name("colab.ipynb").read_text())
PARAMETERS, INSTALL, *REST = (
    "".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"
)


def test_the_cells_run_the_main_job_and_show_its_plots(small, flows_csv):
    shown = []
    names = {"display": lambda bundle, raw: shown.append(bundle)}
    exec(PARAMETERS, names)
    options = {name: value for name, value in small.items() if name != "defenses"}
    names["FLAGS"] += [f"--{name}={value}" for name, value in options.items()]
    names["FLAGS"] += [f"--data={flows_csv}", "--levels=1"]
    for cell in (INSTALL, *REST):
        exec(cell, names)
    plots = [bundle["image/svg+xml"] for bundle in shown if "image/svg+xml" in bundle]
    assert len(plots) == len(list(Path(names["OUT"], "figures").iterdir())) >= 3
    assert all("<svg" in plot for plot in plots)
    assert names["found"].info.rank == 3
    assert names["accuracy"] > 0.8
    assert names["best"].value < 1e-3


@pytest.mark.parametrize("url", ["file:///checkout", "git+file:///checkout"])
def test_it_installs_from_the_url_and_holds_jax_at_its_version(url, monkeypatch):
    commands = []

    def refuse(command, **_):
        commands.append(command)
        return subprocess.CompletedProcess(command, 1, "", "pip's reason")

    monkeypatch.setattr(subprocess, "run", refuse)
    with pytest.raises(RuntimeError, match="pip's reason"):
        exec(INSTALL, {"GIT_URL": url})
    assert commands[0][-3:] == [
        "git+file:///checkout",
        f"jax=={jax.__version__}",
        f"jaxlib=={jaxlib.__version__}",
    ]

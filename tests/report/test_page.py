import base64
import csv
import html.parser
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import fedjax_guard
from fedjax_guard.cli.main import main
from fedjax_guard.report import exports
from fedjax_guard.report.page import train_command
from fedjax_guard.report.tables import Table

NAMES = ["<b>", "$x$", "=1+1", "_a", r"\input{x}"]


class Page(html.parser.HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.source = Path(run.config["out"], "report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())

    def figures(self):
        """Gives the pieces of text in each figure."""
        drawings = (base64.b64decode(link.partition(",")[2]) for link in self.links)
        return [{text.strip() for text in ElementTree.fromstring(d).itertext()} for d in drawings]


def test_the_page_stands_alone_and_names_from_data_stay_text(small):
    classes = np.arange(500) % 5
    numbers = 4 * np.eye(5)[classes] + np.random.default_rng(0).normal(size=(500, 5))
    table = dict(zip(NAMES, numbers.T, strict=True))
    table |= {"label": np.array(NAMES)[classes], "site": np.repeat(NAMES, 100)}
    options = {"clients": None, "client_column": "site", "defenses": "on", "out": "out"}
    (run,) = fedjax_guard.run_study({"_a": fedjax_guard.Config(**small | options)}, table).runs

    page = Page(run)
    assert not page.tags & {"b", "script", "link", "iframe"}
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    assert "url(" not in page.source
    assert page.source.index("<h2>") == page.source.index("<h2>Verdict")
    assert page.source.index(f"{run.metrics['accuracy']:.2%}") < page.source.index("<table>")
    assert all(page.texts.count(name) >= 2 for name in NAMES)

    curves, confusion, histograms = page.figures()
    assert "_a" in curves
    assert set(NAMES) <= confusion
    assert {"<b>", "$x$", "=1+1", r"\input{x}"} <= histograms
    assert [pdf.read_bytes()[:4] for pdf in Path("out/figures").iterdir()] == [b"%PDF"] * 3

    escaped = [
        r"\textless{}b\textgreater{}",
        r"\$x\$",
        "=1+1",
        r"\_a",
        r"\textbackslash{}input\{x\}",
    ]
    for stem in ("classes", "clients"):
        with Path(f"out/tables/{stem}.csv").open(encoding="utf-8-sig") as file:
            _, *rows = csv.reader(file)
        assert {row[0] for row in rows} == set(NAMES) - {"=1+1"} | {"'=1+1"}
        latex = Path(f"out/tables/{stem}.tex").read_text(encoding="utf-8")
        assert all(f"\n{name} & " in latex for name in escaped)


def test_csv_gives_spreads_their_own_column():
    table = Table("t", "T", ["run", "accuracy", "rows"], [["a", "9.50 ± 0.10", "1,200"]])
    assert exports.as_csv(table) == "run,accuracy,accuracy sd,rows\na,9.50,0.10,1200\n"


def test_csv_keeps_names_that_look_like_figures():
    table = Table("t", "T", ["client", "rows"], [["10.0.0.0/24", "5"], ["1,2", "6"], ["12", "7"]])
    _, *rows = csv.reader(exports.as_csv(table).splitlines())
    assert [row[0] for row in rows] == ["10.0.0.0/24", "1,2", "12"]


def relabelled(flows, names):
    return flows | {"label": np.resize(np.array(names, object), 450)}


ODD = {
    "one round, no benign class": (lambda f: relabelled(f, ["a", "b", "c"]), {"rounds": 1}),
    "2 classes": (lambda f: relabelled(f, ["benign", "b", "b"]), {}),
    "50 classes": (lambda f: relabelled(f, [f"c{i}" for i in range(50)]), {}),
    "only text": (
        lambda f: {"proto": f["label"] + "ish", "label": f["label"]},
        {"duplicates": "keep", "defenses": "on"},
    ),
}


@pytest.mark.parametrize("case", ODD)
def test_odd_runs_get_a_report(small, flows, case):
    change, options = ODD[case]
    run = fedjax_guard.run(small | options, change(flows))
    page = Page(run)
    assert set(run.data["classes"]) <= set(page.texts)
    assert len(page.figures()) == 2 + bool(run.histograms)
    assert ("raises an alarm" in page.source) == ("benign" in run.data["classes"])


def test_diverged_training_is_reported_as_such(small, flows):
    run = fedjax_guard.run(small | {"learning_rate": 1e30}, flows)
    assert run.rounds[-1]["train_loss"] is None or not run.rounds[-1]["accepted_updates"]
    assert any("not finite" in text for text in Page(run).texts)


def test_the_spelt_out_command_repeats_the_run(small, flows_csv, capsys):
    run = fedjax_guard.run(small | {"attack": "sparse_noise"}, flows_csv)
    assert train_command(run) in Page(run).texts
    assert main([*shlex.split(train_command(run))[1:], f"--out={run.config['out']}"]) == 0
    assert "already holds 1 of 1" in capsys.readouterr().out


def test_a_run_on_a_table_in_memory_shows_no_command_for_synthetic_data(small, flows):
    assert not any("--data=synthetic" in t for t in Page(fedjax_guard.run(small, flows)).texts)

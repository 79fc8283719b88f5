"""Writes `report.html`, and beside it each figure as PDF and each table as CSV and LaTeX."""

import base64
import io
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from fedjax_guard.data.sources import IN_MEMORY
from fedjax_guard.files import atomically
from fedjax_guard.report import costs, drawing, exports, figures, privacy, tables, verdict
from fedjax_guard.report.layout import Chart, Layout, search_chart
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.private.secrecy import redacted
from fedjax_guard.workflow.storing.results import Result
from fedjax_guard.workflow.study import Study


def write_report(study: Study, layout: Layout, command: str | None) -> None:
    """Writes the files into the study's folder. The page needs no other, and runs no script."""
    run = layout.headline
    clients = tables.clients_table(run)
    classes = tables.classes_table(run)
    for table in (clients, classes, *layout.tables):
        stem = study.folder / "tables" / table.name
        _write(stem.with_suffix(".csv"), exports.as_csv(table).encode("utf-8-sig"))
        _write(stem.with_suffix(".tex"), exports.as_latex(table).encode())

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("fedjax_guard.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = pages.get_template("page.html").render(
        title=layout.title,
        run=run,
        runs=len(study.runs),
        setting=tables.setting(run),
        verdict=[verdict.detector(run), verdict.clients(run), *privacy.verdicts(run)],
        warnings=verdict.first_warnings(study.runs),
        clients=clients if run.guards else None,
        summary=layout.summary,
        charts=list(_draw(study.folder, layout.charts)),
        tables=layout.tables,
        classes=classes,
        figures=list(_draw(study.folder, _run_charts(layout))),
        command=command and redacted(command),
        train_command=train_command(run),
    )
    _write(study.folder / "report.html", page.encode())


def train_command(run: Result) -> str:
    """Spells out the command that repeats one run, whatever the defaults and flagfiles become."""
    options = {n: v for n, v in run.config.items() if v is not None and n != "out"}
    if run.data["source"] == IN_MEMORY:
        options["data"] = "YOUR_TABLE.csv"
    return shlex.join(
        ["fedjax-guard", "train", *(f"--{n}={as_text(v)}" for n, v in options.items())]
    )


def _run_charts(layout: Layout) -> list[Chart]:
    changed = [run for run in layout.compared if any(c["changed_cells"] != 0 for c in run.clients)]
    return [
        Chart(
            "learning_curves",
            "Learning curves",
            "The global model after each round. A band spans the seeds.",
            lambda: figures.learning_curves(layout.panels),
        ),
        *([] if layout.summary else [search_chart(layout.compared)]),
        Chart(
            "costs",
            "Costs by round",
            "A round lasts as long as its slowest client.",
            lambda: costs.by_round(layout.compared),
        ),
        Chart(
            "privacy",
            "Privacy by round",
            "The ε that is spent after each round.",
            lambda: privacy.by_round(layout.compared),
        ),
        Chart(
            "confusion",
            "Confusion matrices",
            "Each class's test rows, in %, by prediction. At most the 30 largest classes.",
            lambda: figures.confusion_matrices(layout.compared),
        ),
        Chart(
            "convergence",
            "Solver convergence",
            "‖M − L − S‖ / ‖M‖ of robust PCA. One line for each client.",
            lambda: figures.solver_convergence(layout.compared),
        ),
        Chart(
            "histograms",
            "Feature histograms",
            "The attacked training rows, or else all. The outer bins take in what is beyond.",
            lambda: figures.feature_histograms(changed or [layout.headline]),
        ),
    ]


def _draw(folder: Path, charts: Sequence[Chart]) -> Iterator[dict[str, Any]]:
    """Saves each chart as PDF, and gives what the page needs to show it."""
    with drawing.style():
        for name, title, caption, draw in charts:
            if (figure := draw()) is None:
                continue
            svg, pdf = io.BytesIO(), io.BytesIO()
            figure.savefig(svg, format="svg", metadata={"Date": None})
            figure.set_layout_engine("none")  # keep that layout; working it out is most of the time
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            _write(folder / "figures" / f"{name}.pdf", pdf.getvalue())
            yield {
                "title": title,
                "caption": caption,
                "svg": base64.b64encode(svg.getvalue()).decode(),
            }


def _write(path: Path, content: bytes) -> None:
    with atomically(path) as scratch:
        scratch.write_bytes(content)

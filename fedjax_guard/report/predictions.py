"""What a detector found in new rows, as a table and in words."""

from fedjax_guard.report import tables
from fedjax_guard.report.verdict import quality
from fedjax_guard.workflow.detector.predicting import Predictions


def table(found: Predictions) -> tables.Table:
    """One row for each class: how many rows it got and, given labels, how rightly."""
    rows = sum(found.counts.values())
    if found.metrics is None:
        cells = [[name, f"{n:,}", tables.percent([n / rows])] for name, n in found.counts.items()]
        return tables.Table("predictions", "Predictions", ["class", "rows", "%"], cells)
    scored = tables.by_class(found.metrics, "By class (%)", "labelled rows")
    cells = [[*row, f"{found.counts.get(row[0], 0):,}"] for row in scored.rows]
    return scored._replace(header=[*scored.header, "predicted rows"], rows=cells)


def verdict(found: Predictions) -> str:
    """Says how good the predictions are, and how many rows look tampered with."""
    rows, marked = sum(found.counts.values()), found.tampered_rows
    said = (
        f"Scored {rows:,} rows. This detector has no model of usual rows, so it marks none."
        if marked is None
        else f"Of {rows:,} rows, {marked:,} ({marked / rows:.2%}) look tampered with."
    )
    return said if found.metrics is None else f"{quality(found.metrics, 'labelled')} {said}"

"""Tables as CSV and LaTeX. Text from data stays text in both."""

import csv
import io
import re

from fedjax_guard.errors import inert, printable
from fedjax_guard.report.tables import Table

_FIGURE = re.compile(r"[-+]?\d[\d,]*(\.\d+)?")
_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "β": r"$\beta$",
        "−": "$-$",
        "–": "--",
    }
)


def as_csv(table: Table) -> str:
    """Writes the header and rows. A column with spreads becomes two, so that cells are numbers."""
    columns = []
    for heading, numeric, *cells in zip(table.header, table.numeric, *table.rows, strict=True):
        if not numeric:
            columns.append([inert(cell) for cell in (heading, *cells)])
            continue
        means, _, spreads = zip(*(cell.partition(" ± ") for cell in cells), strict=True)
        columns.append([inert(heading), *map(_number, means)])
        if any(spreads):
            columns.append([inert(f"{heading} sd"), *spreads])
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(zip(*columns, strict=True))
    return out.getvalue()


def as_latex(table: Table) -> str:
    """Writes a `table` environment, which needs the booktabs and graphicx packages."""

    def line(cells: list[str]) -> str:
        return " & ".join(printable(cell).translate(_LATEX) for cell in cells) + r" \\"

    caption = printable(f"{table.title}. {table.caption}").strip().translate(_LATEX)
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{{caption}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _number(cell: str) -> str:
    if _FIGURE.fullmatch(cell):
        return cell.replace(",", "").removeprefix("+")
    return inert(cell.replace("–", "").replace("/", " of "))  # 5/5 would open as a date

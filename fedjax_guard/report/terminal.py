"""Draws progress and tables in a terminal. Text from data is never read as markup."""

from collections.abc import Callable
from types import TracebackType

import rich.box
import rich.console
import rich.progress
import rich.table
from rich.text import Text

from fedjax_guard.errors import printable
from fedjax_guard.report.tables import Table
from fedjax_guard.report.verdict import first_warnings
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.study import Study


class Terminal(Progress):
    """Prints notes and tables, and shows a progress bar on standard error while it is entered."""

    def __init__(self) -> None:
        self._out = rich.console.Console(markup=False, emoji=False, highlight=False)
        if not self._out.is_terminal:
            self._out.width = 200
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TextColumn("{task.fields[status]}"),
            rich.progress.TimeElapsedColumn(),
            console=rich.console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", status="")
        self._what = ""

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._pause()

    def note(self, text: str) -> None:
        """Prints a line."""
        self._pause()
        self._out.print(printable(text), soft_wrap=not self._out.is_terminal)

    def work(self, what: str, done: int, total: int | None, status: str = "") -> None:
        """Moves the bar. Where there is no terminal, prints one line as each run ends."""
        if what != self._what:
            self._bar.remove_task(self._task)
            self._what = what
            self._task = self._bar.add_task(printable(what), total=total, status="")
        self._bar.update(self._task, completed=done, status=status)
        if self._bar.console.is_terminal:
            self._bar.start()
        elif done == total:
            self._bar.console.out(f"{printable(what)}: {status or 'done'}", highlight=False)

    def close(self, study: Study) -> None:
        """Prints a study's warnings, and where its report is."""
        for warning in first_warnings(study.runs):
            self.note(warning)
        wrote = "Wrote" if hosts.is_first() else "Host 0 wrote"
        self.note(f"{wrote} {study.folder / 'report.html'} and {study.folder / 'results.json'}")

    def table(self, table: Table) -> None:
        """Prints a table, with its numbers aligned and never cut short."""
        self._print(table, lambda column, cell: "")

    def wide_table(
        self, table: Table, names: int, style: Callable[[str], str] = lambda figure: ""
    ) -> None:
        """Prints a table in as many parts as the terminal's width calls for.

        Args:
            table: The table.
            names: How many columns name a row. Every part repeats them.
            style: Gives a Rich style for each cell of the other columns.
        """
        widths = [_width(*column) + 2 for column in zip(table.header, *table.rows, strict=True)]
        room = max(self._out.width - sum(widths[:names]), self._out.width // 3)
        parts: list[list[int]] = [[]]
        for column in range(names, len(widths)):
            if parts[-1] and sum(widths[each] for each in (*parts[-1], column)) > room:
                parts.append([])
            parts[-1].append(column)
        for part in parts:
            header, *rows = (
                [row[column] for column in (*range(names), *part)]
                for row in (table.header, *table.rows)
            )
            title = table.title if part is parts[0] else "(continued)"
            self._print(
                Table(table.name, title, header, rows, table.caption if part is parts[-1] else ""),
                lambda column, cell: style(cell) if column >= names else "",
            )

    def _print(self, table: Table, style: Callable[[int, str], str]) -> None:
        self._pause()
        drawn = rich.table.Table(
            title=Text(printable(table.title), style="bold"),
            caption=Text(printable(table.caption), style="dim") if table.caption else None,
            box=rich.box.SIMPLE_HEAD,
            title_justify="left",
            caption_justify="left",
            collapse_padding=True,
            show_edge=False,
            pad_edge=False,
        )
        for heading, numeric, *cells in zip(table.header, table.numeric, *table.rows, strict=True):
            if numeric:
                width = _width(heading, *cells)
                drawn.add_column(Text(heading), justify="right", width=width, no_wrap=False)
            else:
                drawn.add_column(Text(heading), overflow="fold")
        for row in table.rows:
            drawn.add_row(*(Text(printable(cell), style(at, cell)) for at, cell in enumerate(row)))
        self._out.print("", drawn)

    def _pause(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def _width(heading: str, *cells: str) -> int:
    return max(map(len, [*cells, *heading.split()]))

"""Draws progress and tables in a terminal. Text from data is never read as markup."""

from types import TracebackType

import rich.box
import rich.console
import rich.progress
import rich.table
from rich.text import Text

from fedjax_guard.errors import printable
from fedjax_guard.report.tables import Table
from fedjax_guard.report.verdict import warnings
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
            self._what, self._task = (
                what,
                self._bar.add_task(printable(what), total=total, status=""),
            )
        self._bar.update(self._task, completed=done, status=status)
        if self._bar.console.is_terminal:
            self._bar.start()
        elif done == total:
            self._bar.console.out(f"{printable(what)}: {status or 'done'}", highlight=False)

    def close(self, study: Study) -> None:
        """Prints a study's warnings, and where its report is."""
        for run in study.runs:
            for warning in warnings(run):
                self.note(warning)
        self.note(f"Wrote {study.folder / 'report.html'} and {study.folder / 'results.json'}")

    def table(self, table: Table) -> None:
        """Prints a table, with its numbers aligned and never cut short."""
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
                width = max(map(len, [*cells, *heading.split()]))
                drawn.add_column(Text(heading), justify="right", width=width, no_wrap=False)
            else:
                drawn.add_column(Text(heading), overflow="fold")
        for row in table.rows:
            drawn.add_row(*(Text(printable(cell)) for cell in row))
        self._out.print("", drawn)

    def _pause(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

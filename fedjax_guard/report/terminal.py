"""Draws progress and tables in a terminal. Text from data is never read as markup."""

from types import TracebackType

import rich.box
import rich.console
import rich.progress
import rich.table
from rich.text import Text

from fedjax_guard.errors import printable
from fedjax_guard.report.tables import Table, is_number
from fedjax_guard.workflow.progress import Progress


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
        self._name, self._rounds = "", 0

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._pause()

    def note(self, text: str) -> None:
        """Prints a line."""
        self._pause()
        self._out.print(printable(text), soft_wrap=True)

    def begin(self, name: str, rounds: int) -> None:
        """Starts the bar for a run."""
        self._name, self._rounds = name, rounds
        self._bar.reset(self._task, total=rounds, description=printable(name), status="preparing")
        if self._bar.console.is_terminal:
            self._bar.start()

    def advance(self, rounds_done: int, accuracy: float) -> None:
        """Moves the bar. Where there is no terminal, prints one line as each run ends."""
        self._bar.update(self._task, completed=rounds_done, status=f"accuracy {accuracy:.2%}")
        if rounds_done == self._rounds and not self._bar.console.is_terminal:
            line = f"{printable(self._name)}: {rounds_done} rounds, accuracy {accuracy:.2%}"
            self._bar.console.out(line, highlight=False)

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
        for heading, *cells in zip(table.header, *table.rows, strict=True):
            if all(map(is_number, cells)):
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

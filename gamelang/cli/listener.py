"""Shows notices on stderr, and progress bars there when it is a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from gamelang.support.progress import Listener, Report

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 0.3  # a task that ends sooner never gets a bar


class TerminalListener(Listener):
    def __init__(self) -> None:
        self._bars: Progress | None = None

    def notice(self, message: str) -> None:
        if self._bars and self._bars.tasks:
            self._bars.console.print(message, markup=False, highlight=False)
        else:
            click.echo(message, err=True)

    delay = notice

    @contextmanager
    def task(self, description: str) -> Iterator[Report]:
        began = time.monotonic()
        bar: TaskID | None = None

        def report(done: float) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - began > _QUIET_SECONDS and sys.stderr.isatty():
                bar = self._started().add_task(description, total=1)
            if bar is not None and self._bars:
                self._bars.update(bar, completed=done)

        try:
            yield report
        finally:
            if bar is not None and self._bars:
                self._bars.remove_task(bar)
                if not self._bars.tasks:
                    self._bars.stop()

    def _started(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self._bars = self._bars or Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._bars.start()
        return self._bars

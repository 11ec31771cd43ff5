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
    """Receives the library's notices and progress reports while a command runs."""

    def __init__(self) -> None:
        self._bars: Progress | None = None

    def notice(self, message: str) -> None:
        """Prints a message, above the progress bars if any are showing."""
        if self._bars and self._bars.tasks:
            self._bars.console.print(message, markup=False, highlight=False)
        else:
            click.echo(message, err=True)

    delay = notice

    @contextmanager
    def task(self, description: str) -> Iterator[Report]:
        """Yields a function that takes the share of the task that is done, and moves the task's bar."""
        began = time.monotonic()
        bar: TaskID | None = None

        def report(done: float) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - began > _QUIET_SECONDS and sys.stderr.isatty():
                bar = self._start_bars().add_task(description, total=1)
            if bar is not None and self._bars:
                self._bars.update(bar, completed=done)

        try:
            yield report
        finally:
            if bar is not None and self._bars:
                self._bars.remove_task(bar)
                if not self._bars.tasks:
                    self._bars.stop()

    def _start_bars(self) -> "Progress":
        """Starts the display of bars. Rich is imported here because a short command never needs it."""
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        if self._bars is None:
            self._bars = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
        self._bars.start()
        return self._bars

"""How long jobs tell of their progress and keep to a time limit. Bars are shown only if a listener is set."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from gamelang.errors import printable_lines

Report = Callable[[float], None]
"""Takes the share of a task that is done, from 0 to 1."""


class Listener:
    """Logs notices, and ignores progress. The command line sets one that draws on stderr."""

    def task(self, description: str) -> AbstractContextManager[Report]:
        return nullcontext(lambda done: None)

    def notice(self, message: str) -> None:
        """Of something that bears on the results."""
        logging.getLogger("gamelang").warning("%s", message)

    def delay(self, message: str) -> None:
        """Says why the user is waiting."""


_listener = Listener()


def task(description: str) -> AbstractContextManager[Report]:
    return _listener.task(printable_lines(description))


def notice(message: str) -> None:
    _listener.notice(printable_lines(message))


def delay(message: str) -> None:
    _listener.delay(message)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listener
    before, _listener = _listener, listener
    try:
        yield
    finally:
        _listener = before


_compiling_seconds = 0.0


def now() -> float:
    """A clock, in seconds, that stands still while kernels compile, so that a first run does as well as later ones."""
    return time.monotonic() - _compiling_seconds


def excuse(seconds: float) -> None:
    global _compiling_seconds
    _compiling_seconds += seconds


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self._end = now() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - now())

    @property
    def passed(self) -> bool:
        return self.remaining == 0

    def share(self, part: float) -> "Deadline":
        """A deadline that takes `part` of the time that is left."""
        return Deadline(self.remaining * part)


NEVER = Deadline()


class OutOfTime(Exception):
    """A deadline passed in the middle of a task that has nothing to show until it ends."""


def within(deadline: Deadline, tick: Callable[[], None] | None = None) -> AbstractContextManager[None]:
    """Inside, a task that reports after the deadline raises `OutOfTime`. `tick` takes the place of the tasks' bars."""
    return listening(_Timekeeper(_listener, deadline, tick))


class _Timekeeper(Listener):
    def __init__(self, outer: Listener, deadline: Deadline, tick: Callable[[], None] | None) -> None:
        self._outer, self._deadline, self._tick = outer, deadline, tick

    def notice(self, message: str) -> None:
        self._outer.notice(message)

    def delay(self, message: str) -> None:
        self._outer.delay(message)

    @contextmanager
    def task(self, description: str) -> Iterator[Report]:
        with (Listener() if self._tick else self._outer).task(description) as show:

            def report(done: float) -> None:
                show(done)
                if self._tick:
                    self._tick()
                if self._deadline.passed:
                    raise OutOfTime

            yield report

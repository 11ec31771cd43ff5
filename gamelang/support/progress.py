"""Progress reports, notices and deadlines for long jobs.

A job opens a `task` and reports how much of it is done. The current `Listener` decides what to show: by default
nothing, and on the command line a bar. A job that has a time limit asks a `Deadline` when to stop.

The listener and the clock are context variables, so calls on different threads know nothing of each other.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context, ContextVar, copy_context

from gamelang.support.errors import printable_lines

Report = Callable[[float], None]
"""Takes the share of a task that is done, from 0 to 1."""


class Listener:
    """Receives reports. This base class logs notices and ignores the rest; the command line's draws on stderr."""

    def task(self, description: str) -> AbstractContextManager[Report]:
        """Opens a task, and yields the function to which it reports."""
        return nullcontext(lambda done: None)

    def notice(self, message: str) -> None:
        """Tells the user of something that bears on the results."""
        logging.getLogger("gamelang").warning("%s", message)

    def delay(self, message: str) -> None:
        """Tells the user why they are waiting."""


_DEFAULT_LISTENER = Listener()
_listener = ContextVar("listener", default=_DEFAULT_LISTENER)


def task(description: str) -> AbstractContextManager[Report]:
    """Opens a task for a `with` block, and yields the function to which the task reports the share that is done."""
    return _listener.get().task(printable_lines(description))


def notice(message: str) -> None:
    """Tells the user of something that bears on the results."""
    _listener.get().notice(printable_lines(message))


def delay(message: str) -> None:
    """Tells the user why they are waiting."""
    _listener.get().delay(message)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Sends the reports made inside a `with` block to a listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _Clock:
    """The time that a caller and its worker threads have spent waiting for kernels to compile."""

    compile_seconds = 0.0


_clocks: ContextVar[_Clock] = ContextVar("clock")


def _clock() -> _Clock:
    """Returns this caller's clock, which is made on first use."""
    if _clocks.get(None) is None:
        _clocks.set(_Clock())
    return _clocks.get()


def now() -> float:
    """Returns the time in seconds, less the waits for kernels to compile, so that a first run gets as much done."""
    return time.monotonic() - _clock().compile_seconds


def discount_compile_time(seconds: float) -> None:
    """Takes a wait for the compiler off this caller's clock."""
    _clock().compile_seconds += seconds


def context_for_worker() -> Context:
    """Returns a context in which another thread shares this caller's clock, listener, limits and input files."""
    _clock()  # the clock must exist before the copy, or the worker would make its own
    return copy_context()


class Deadline:
    """A time by which work is to stop.

    Attributes:
        cut_short: Whether some work found that this deadline, or a share of it, left too little time. If not, more
            time would have changed nothing.
    """

    def __init__(self, seconds: float = math.inf, parent: "Deadline | None" = None) -> None:
        """Sets a deadline.

        Args:
            seconds: How long from now it is.
            parent: The deadline of the larger job, which counts as cut short if this one does.
        """
        self._end = now() + seconds
        self._parent = parent
        self.cut_short = False

    @property
    def remaining(self) -> float:
        """The seconds that are left, or 0."""
        return max(0.0, self._end - now())

    @property
    def passed(self) -> bool:
        """Whether no time is left. Ask only in order to stop, since a true answer is recorded in `cut_short`."""
        return not self.allows(0.0)

    def allows(self, seconds: float) -> bool:
        """Returns whether more than `seconds` are left. A false answer is recorded in `cut_short`."""
        if self.remaining > seconds:
            return True
        deadline: Deadline | None = self
        while deadline is not None:
            deadline.cut_short = True
            deadline = deadline._parent
        return False

    def share(self, part: float) -> "Deadline":
        """Returns an earlier deadline, which allows the fraction `part` of the time that is left."""
        return Deadline(self.remaining * part, self)


NEVER = Deadline()


class OutOfTime(Exception):
    """A deadline passed in the middle of a task that has nothing to show until it ends."""


def within(deadline: Deadline, tick: Callable[[], None] | None = None) -> AbstractContextManager[None]:
    """Enforces a deadline inside a `with` block: a task that reports after the deadline raises `OutOfTime`.

    Args:
        deadline: The deadline.
        tick: If given, it is called at each report, and the tasks show no bars of their own.
    """
    return listening(_DeadlineListener(_listener.get(), deadline, tick))


class _DeadlineListener(Listener):
    """Passes reports on to another listener, and checks a deadline at each."""

    def __init__(self, outer: Listener, deadline: Deadline, tick: Callable[[], None] | None) -> None:
        self._outer = outer
        self._deadline = deadline
        self._tick = tick

    def notice(self, message: str) -> None:
        self._outer.notice(message)

    def delay(self, message: str) -> None:
        self._outer.delay(message)

    @contextmanager
    def task(self, description: str) -> Iterator[Report]:
        display = Listener() if self._tick else self._outer
        with display.task(description) as show:

            def report(done: float) -> None:
                show(done)
                if self._tick:
                    self._tick()
                if self._deadline.passed:
                    raise OutOfTime

            yield report

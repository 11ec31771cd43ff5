"""How long jobs tell of their progress and keep to a time limit. Bars are shown only if a listener is set.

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
    """Logs notices, and ignores progress. The command line sets one that draws on stderr."""

    def task(self, description: str) -> AbstractContextManager[Report]:
        return nullcontext(lambda done: None)

    def notice(self, message: str) -> None:
        """Of something that bears on the results."""
        logging.getLogger("gamelang").warning("%s", message)

    def delay(self, message: str) -> None:
        """Says why the user is waiting."""


_DEFAULT_LISTENER = Listener()
_listener = ContextVar("listener", default=_DEFAULT_LISTENER)


def task(description: str) -> AbstractContextManager[Report]:
    return _listener.get().task(printable_lines(description))


def notice(message: str) -> None:
    _listener.get().notice(printable_lines(message))


def delay(message: str) -> None:
    _listener.get().delay(message)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)


class _Clock:
    excused_seconds = 0.0


_clocks: ContextVar[_Clock] = ContextVar("clock")


def _clock() -> _Clock:
    if _clocks.get(None) is None:
        _clocks.set(_Clock())
    return _clocks.get()


def now() -> float:
    """This caller's clock, in seconds. It leaves out waits for kernels to compile, so a first run does as well."""
    return time.monotonic() - _clock().excused_seconds


def discount_compile_time(seconds: float) -> None:
    _clock().excused_seconds += seconds


def context_for_worker() -> Context:
    """A context in which another thread shares this caller's clock, listener, limits and input files."""
    _clock()
    return copy_context()


class Deadline:
    """A time by which work is to stop.

    Attributes:
        cut_short: Whether some work found that this deadline, or a share of it, left too little time. If not, more
            time would have changed nothing.
    """

    def __init__(self, seconds: float = math.inf, whole: "Deadline | None" = None) -> None:
        """`whole` is the deadline of the larger job, which is cut short if this one is."""
        self._end = now() + seconds
        self._whole = whole
        self.cut_short = False

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - now())

    @property
    def passed(self) -> bool:
        """Ask only in order to stop: a true answer is recorded in `cut_short`."""
        return not self.allows(0.0)

    def allows(self, seconds: float) -> bool:
        """Whether more than `seconds` are left. A false answer is recorded in `cut_short`."""
        if self.remaining > seconds:
            return True
        deadline: Deadline | None = self
        while deadline is not None:
            deadline.cut_short = True
            deadline = deadline._whole
        return False

    def share(self, part: float) -> "Deadline":
        """A deadline that takes `part` of the time that is left."""
        return Deadline(self.remaining * part, self)


NEVER = Deadline()


class OutOfTime(Exception):
    """A deadline passed in the middle of a task that has nothing to show until it ends."""


def within(deadline: Deadline, tick: Callable[[], None] | None = None) -> AbstractContextManager[None]:
    """Inside, a task that reports after the deadline raises `OutOfTime`. `tick` takes the place of the tasks' bars."""
    return listening(_Timekeeper(_listener.get(), deadline, tick))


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

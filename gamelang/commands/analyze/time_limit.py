"""The time limit of one analysis, which covers compiling the spec as well as answering the questions."""

from collections.abc import Callable
from numbers import Real

from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.progress import Deadline

# However long compiling took, the questions get this many seconds or half the limit, for the answers that are cheap.
_RESERVE_SECONDS = 2.0
_LEAST_EXPLORING_SECONDS = 1.0


class TimeLimit:
    """A time limit that starts to run when it is made. Call `load`, and then `for_questions`."""

    def __init__(self, seconds: object) -> None:
        if not (isinstance(seconds, Real) and float(seconds) > 0):
            raise UsageError(f"--time-limit is a positive number of seconds, not {seconds}")
        self._seconds = float(seconds)
        self._deadline = Deadline(self._seconds)
        self._compiling_seconds = 0.0

    def afresh(self) -> "TimeLimit":
        """Returns a limit of the same length, which starts to run at once."""
        return TimeLimit(self._seconds)

    def load(self, loader: Callable[[], Game]) -> Game:
        """Calls `loader`, and stops it with an error if it is still exploring the game's states at the limit."""
        began = progress.now()
        try:
            with progress.within(_ExploringDeadline(self._deadline.remaining)):
                return loader()
        except progress.OutOfTime as stop:
            progress_so_far = f": {stop}" if str(stop) else ""
            raise GamelangError(
                f"the time limit of {self._seconds:g} s ran out while compiling the game{progress_so_far}; "
                "raise --time-limit, or make the game smaller"
            ) from None
        finally:
            self._compiling_seconds += progress.now() - began

    def for_questions(self) -> Deadline:
        """Returns the deadline for the work that follows `load`."""
        return Deadline(max(self._deadline.remaining, min(self._seconds / 2, _RESERVE_SECONDS)))

    def notes(self, cut_short: bool) -> list[str]:
        """Returns a note if compiling took over half the limit, and the analysis then ran short of time.

        Args:
            cut_short: Whether some question wanted more time.
        """
        noticeable = self._compiling_seconds > max(self._seconds / 2, 0.1)
        ran_short = cut_short or self._deadline.remaining == 0
        if not (noticeable and ran_short):
            return []
        return [f"compiling the game took {self._compiling_seconds:.1f} s, and the time limit is {self._seconds:g} s"]


class _ExploringDeadline(Deadline):
    """A deadline that lasts at least a moment from when it is first consulted.

    Reading a long spec cannot be interrupted. If that used up the limit, a quick exploration is still worth finishing.
    """

    _extension: Deadline | None = None

    @property
    def remaining(self) -> float:
        if self._extension is None:
            self._extension = Deadline(_LEAST_EXPLORING_SECONDS)
        return max(super().remaining, self._extension.remaining)

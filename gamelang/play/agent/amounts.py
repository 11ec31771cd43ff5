"""Checks the rewards and durations that a real system reports, and keeps a wild one from swamping a learner."""

import math
import reprlib
from decimal import Decimal
from numbers import Real
from typing import Any

from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.arguments import plain
from gamelang.support.errors import UsageError

_LARGEST = 1e100  # no sum or square of such numbers overflows
_MARGIN = 10  # how far a learner with a scale follows an amount out of the game's range, in widths or as a factor


class AmountReader:
    """Turns a reported amount into the one that the player is told.

    Attributes:
        least: The least float that needs no `read`, because it is told as it is.
        greatest: The greatest such float.
    """

    def __init__(self, name: str, expected: tuple[float, float], allowed: tuple[float, float]) -> None:
        self._name = name
        self._allowed = allowed
        self.least, self.greatest = expected

    @classmethod
    def for_rewards(cls, game: Game, seat: int, scale: tuple[float, float] | None) -> "AmountReader":
        """Returns a reader of rewards. `scale` is the player's `reward_scale()`, if it sets its rates by that."""
        low, high = game.reward_of(seat).bounds
        if scale is None:
            widest = (min(low, -_LARGEST), max(high, _LARGEST))
            return cls("reward", widest, widest)
        width = scale[1] - scale[0] or 1.0
        rounding = width / 1000
        return cls("reward", (low - rounding, high + rounding), (low - _MARGIN * width, high + _MARGIN * width))

    @classmethod
    def for_durations(cls, game: Game, has_scale: bool) -> "AmountReader":
        """Returns a reader of durations, for a player that does or does not set its rates by the game's."""
        if game.duration and has_scale:
            low, high = game.duration.bounds
            return cls("duration", (low, high), (low / _MARGIN, high * _MARGIN))
        widest = (1 / _LARGEST, _LARGEST)
        return cls("duration", widest, widest)

    def read(self, given: Any) -> float:
        """Returns the amount to tell. The first that is outside the expected range gets a notice.

        Raises:
            UsageError: If it is not a finite number, or is a duration that is not positive.
        """
        amount = self._as_float(given)
        if self.least <= amount <= self.greatest:
            return amount
        low, high = self._allowed
        if (self.least, self.greatest) != self._allowed:
            progress.notice(
                f"the {self._name} {amount:g} is outside the game's range, by which the learner sets its rates; it "
                f"learns from {self._name}s between {low:g} and {high:g}, and takes any other as the nearer of those"
            )
            self.least, self.greatest = self._allowed
        return min(max(amount, low), high)

    def _as_float(self, given: Any) -> float:
        number = plain(given)
        try:
            amount = float(number) if isinstance(number, Real | Decimal) else math.nan
        except (OverflowError, ValueError):
            amount = math.nan
        if not math.isfinite(amount):
            raise UsageError(f"the {self._name} must be a finite number, not {reprlib.repr(number)}")
        if self._name == "duration" and amount <= 0:
            raise UsageError(f"the duration must be positive, not {amount:g}")
        return amount

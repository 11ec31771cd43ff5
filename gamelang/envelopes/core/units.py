"""The units in which envelopes are computed, so that no tolerance depends on the user's units."""

from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.problem import Problem

_ROUNDING_STEPS = 8  # how many floating-point numbers apart a converted rate may be from the true one


class Window(NamedTuple):
    """The user's rates from `zero` to `zero + width`, which `Units` maps to those from 0 to 1."""

    zero: float
    width: float


def rates_of(game: Game, reward: np.ndarray) -> np.ndarray:
    """Returns [cell]: the rewards [cell] per unit of the game's time."""
    return reward if game.duration is None else reward / game.duration.mean


class Units:
    """A game's rewards and durations, changed so that a window of rates is [0, 1] and the longest stage takes 1.

    Penalties are softened first, where that changes no best response.

    Args:
        game: The game.
        margin: By how much every bracket is widened at each end, in these units.
        window: By default, the range of all rates.

    Attributes:
        reward, duration: [cell], in these units.
        zero, range: The user's rate that becomes 0, and the difference that becomes 1.
        longest: The longest stage, in the user's units.
        shortest: The shortest stage, in these units.
        least, greatest: Bounds on every level, in the user's units.
        bottom, top: The same bounds in these units: 0 and 1 in the default window.
        magnitude: A bound on the size of a stage's reward, and at least 1. Rounding errors grow with it.
        rounding_error: How far rounding may have moved a rate in the window from what the user wrote. That is enough
            to turn a tie into a preference.
    """

    def __init__(self, game: Game, margin: float = 0.0, window: Window | None = None) -> None:
        self._game = game
        self.margin = margin
        self.window = window

        rates = rates_of(game, softened_rewards(game))
        self.least = float(rates.min())
        self.greatest = float(rates.max())
        self.zero, self._width = window or Window(self.least, self.greatest - self.least)
        self.range = self._width or 1.0
        self.bottom = float(self.rate(self.least))
        self.top = float(self.rate(self.greatest)) if window else 1.0

        duration = np.ones(game.cells) if game.duration is None else game.duration.mean
        self.longest = float(duration.max())
        self.duration = duration / self.longest
        self.shortest = float(self.duration.min())
        self.reward = self.rate(rates) * self.duration
        self.magnitude = max(float(np.abs(self.reward).max()), 1.0)

        largest_in_window = max(abs(self.zero), abs(self.zero + self._width))
        self._original_rounding_error = _ROUNDING_STEPS * float(np.spacing(largest_in_window))
        self.rounding_error = self._original_rounding_error / self._width if self._width else 0.0

    def rate(self, original: np.ndarray | float) -> np.ndarray:
        """Converts rates from the user's units to these."""
        return (np.asarray(original) - self.zero) / self.range

    def problem(self, start: np.ndarray, bonus: np.ndarray | float = 0.0) -> Problem:
        """Returns the long-run game in these units, from `start` [state], with `bonus` [cell] added to the rates."""
        duration = None if self._game.duration is None else self.duration
        return Problem(self._game.dynamics, self.reward + bonus * self.duration, start, duration)

    def undecided(self, lower: float = -np.inf) -> EnvelopeValue:
        """Returns the answer at a point that may or may not be in the domain. If it is, the level is above `lower`."""
        return EnvelopeValue(None, self.bracket(lower, np.inf, 0.0))

    def unknown(self) -> EnvelopeValue:
        """Returns the answer for a guarantee that there was no time for: the range of all rates."""
        return EnvelopeValue(True, self.bracket(self.bottom, self.top, 0.0))

    def bracket(self, lower: float, upper: float, tolerance: float) -> Bracket:
        """Converts bounds on a rate to a bracket in the user's units, which is converged if within `tolerance`."""
        low, high = self.original_bounds(np.array(lower), np.array(upper))
        converged = self.is_narrow(lower - self.margin, upper + self.margin, tolerance)
        return Bracket(float(low), float(high), converged)

    def is_narrow(self, lower: float, upper: float, tolerance: float) -> bool:
        """Returns whether two bounds are within `tolerance` of the window, or of their distance if far outside it."""
        return bool(upper - lower <= tolerance * max(1.0, lower, -upper))

    def original_bounds(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Converts arrays of bounds to the user's units, rounding outwards. An infinite upper bound stays infinite."""
        low = self.zero + self._width * np.maximum(lower - self.margin, self.bottom)
        high = self.zero + self._width * np.minimum(upper + self.margin, self.top)
        low = low - np.maximum(self._original_rounding_error, _ROUNDING_STEPS * np.spacing(np.abs(low)))
        high = high + np.maximum(self._original_rounding_error, _ROUNDING_STEPS * np.spacing(np.abs(high)))
        return low, np.where(upper < np.inf, high, np.inf)


def least_rate_of(per_stage: Any, shortest: Any) -> Any:
    """Returns the least rate that an amount per stage can come to, if the mean stage lasts from `shortest` to 1."""
    return np.minimum(per_stage, per_stage / shortest)

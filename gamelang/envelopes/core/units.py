"""The units in which envelopes are computed, so that no tolerance depends on the user's."""

from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.problem import Problem


class Window(NamedTuple):
    """The user's rates from `zero` to `zero + width`, which `Units` maps to those from 0 to 1."""

    zero: float
    width: float


def rates_of(game: Game, reward: np.ndarray) -> np.ndarray:
    """Rewards of the cells, per unit of time."""
    return reward if game.duration is None else reward / game.duration.mean


class Units:
    """Rewards and durations of the cells, changed so that a window of rates is [0, 1] and the longest stage takes 1.

    Penalties are softened, where that changes no best reply.

    Args:
        game: The game.
        margin: By how much every bracket is widened at each end, in these units.
        window: By default, the range of all rates.

    Attributes:
        least, greatest: Bounds on every level, in the user's units.
        bottom, top: The same bounds in these units: 0 and at most 1 in the default window.
        magnitude: A bound on the size of a stage's reward, and at least 1. Rounding errors grow with it.
        rounding_error: How far rounding may have moved a rate in the window from what the user wrote. That is enough to turn a
            tie into a preference.
    """

    def __init__(self, game: Game, margin: float = 0.0, window: Window | None = None) -> None:
        self._game = game
        self.margin = margin
        self.window = window
        duration = np.ones(game.cells) if game.duration is None else game.duration.mean
        rates = rates_of(game, softened_rewards(game))
        self.least = float(rates.min())
        self.greatest = float(rates.max())
        self.zero, width = window or (self.least, self.greatest - self.least)
        self.range = width or 1.0
        self.bottom = float(self.rate(self.least))
        self.top = float(self.rate(self.greatest)) if window else 1.0
        self.longest = float(duration.max())
        self.duration = duration / self.longest
        self.shortest = float(self.duration.min())
        self.reward = self.rate(rates) * self.duration
        self.magnitude = max(float(np.abs(self.reward).max()), 1.0)
        self._width = width
        self._rounding = 8 * float(np.spacing(max(abs(self.zero), abs(self.zero + width))))
        self.rounding_error = self._rounding / width if width else 0.0

    def rate(self, original: np.ndarray | float) -> np.ndarray:
        return (np.asarray(original) - self.zero) / self.range

    def problem(self, start: np.ndarray, bonus: np.ndarray | float = 0.0) -> Problem:
        """The long-run game in these units, with a bonus on the rates."""
        duration = None if self._game.duration is None else self.duration
        return Problem(self._game.dynamics, self.reward + bonus * self.duration, start, duration)

    def undecided(self, lower: float = -np.inf) -> EnvelopeValue:
        """For a point that may or may not be in the domain."""
        return EnvelopeValue(None, self.bracket(lower, np.inf, 0.0))

    def unknown(self) -> EnvelopeValue:
        """For a guarantee that there was no time for."""
        return EnvelopeValue(True, self.bracket(self.bottom, self.top, 0.0))

    def bracket(self, lower: float, upper: float, tolerance: float) -> Bracket:
        """A bracket on a rate, back in the user's units and widened for rounding. An infinite `upper` stays so."""
        low, high = self.ends(np.array(lower), np.array(upper))
        return Bracket(float(low), float(high), self.is_narrow(lower - self.margin, upper + self.margin, tolerance))

    def is_narrow(self, lower: float, upper: float, tolerance: float) -> bool:
        """For a level far outside the window, the tolerance is a share of its distance."""
        return bool(upper - lower <= tolerance * max(1.0, lower, -upper))

    def ends(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of many brackets."""
        low = self.zero + self._width * np.maximum(lower - self.margin, self.bottom)
        high = self.zero + self._width * np.minimum(upper + self.margin, self.top)
        low = low - np.maximum(self._rounding, 8 * np.spacing(np.abs(low)))
        high = high + np.maximum(self._rounding, 8 * np.spacing(np.abs(high)))
        return low, np.where(upper < np.inf, high, np.inf)


def per_time(per_stage: Any, shortest: Any) -> Any:
    """The least rate that an amount per stage can come to, if a stage lasts from `shortest` to 1 on average."""
    return np.minimum(per_stage, per_stage / shortest)

"""The units in which envelopes are computed, so that no tolerance depends on the user's."""

from typing import Any

import numpy as np

from gamelang.envelopes.envelope import Level
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.problem import Problem


class Units:
    """Rewards and durations of the cells, changed so that rates lie in [0, 1] and the longest stage takes 1."""

    def __init__(self, game: Game, margin: float = 0.0) -> None:
        self._game = game
        self.margin = margin  # by which every bracket is widened at each end
        duration = np.ones(game.cells) if game.duration is None else game.duration.mean
        rates = game.reward.mean / duration
        self.least, self.greatest = float(rates.min()), float(rates.max())
        self.range = self.greatest - self.least or 1.0
        self.longest = float(duration.max())
        self.duration = duration / self.longest
        self.reward = self.rate(rates) * self.duration
        self.shortest = float(self.duration.min())
        self._rounding = 8 * float(np.spacing(max(abs(self.least), abs(self.greatest))))
        # How far rounding may have moved a rate from what the user wrote: enough to turn a tie into a preference.
        self.blur = self._rounding / self.range if self.greatest > self.least else 0.0

    def rate(self, original: np.ndarray | float) -> np.ndarray:
        return (np.asarray(original) - self.least) / self.range

    def problem(self, start: np.ndarray, bonus: np.ndarray | float = 0.0) -> Problem:
        """The long-run game in these units, with a bonus on the rates."""
        duration = None if self._game.duration is None else self.duration
        return Problem(self._game.dynamics, self.reward + bonus * self.duration, start, duration)

    def per_time(self, per_stage: Any) -> Any:
        """The least rate that an amount per stage can come to."""
        return np.minimum(per_stage, per_stage / self.shortest)

    def undecided(self, lower: float = 0.0) -> Level:
        """For a point that may or may not be in the domain."""
        return Level(None, self.bracket(lower, np.inf, 0.0))

    def unknown(self) -> Level:
        """For a guarantee that there was no time for."""
        return Level(True, self.bracket(0.0, 1.0, 0.0))

    def bracket(self, lower: float, upper: float, tolerance: float) -> Bracket:
        """A bracket on a rate, back in the user's units and widened for rounding. An infinite `upper` stays so."""
        low, high = self.ends(np.array(lower), np.array(upper))
        return Bracket(float(low), float(high), bool(upper - lower + 2 * self.margin <= tolerance))

    def ends(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of many brackets."""
        spread = self.greatest - self.least
        low = self.least + spread * np.maximum(lower - self.margin, 0.0) - self._rounding
        high = self.least + spread * np.minimum(upper + self.margin, 1.0) + self._rounding
        return low, np.where(upper < np.inf, high, np.inf)

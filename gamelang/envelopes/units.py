"""The units in which envelopes are computed, so that no tolerance depends on the user's."""

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game


class Units:
    """Rewards and durations of the cells, changed so that rates lie in [0, 1] and the longest stage takes 1."""

    def __init__(self, game: Game, margin: float = 0.0) -> None:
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

    def bracket(self, lower: float, upper: float, tolerance: float) -> Bracket:
        """A bracket on a rate, back in the user's units and widened for rounding. An infinite `upper` stays so."""
        lower, upper = lower - self.margin, upper + self.margin
        spread = self.greatest - self.least
        low = self.least + spread * max(float(lower), 0.0) - self._rounding
        high = self.least + spread * min(float(upper), 1.0) + self._rounding if upper < np.inf else np.inf
        return Bracket(low, high, bool(upper - lower <= tolerance))

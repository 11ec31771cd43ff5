"""The intermediate empirical Bayes envelope, (3.7) of Mannor and Shimkin (2002). It is not always attainable.

Its domain is the y that some pair of stationary strategies produces. P2 must let play reach the states of y, so the
level is that of `ebe-state` with play starting in the best of them.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.empirical_strategy import EmpiricalStrategy, refuse_signals
from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, EnvelopeValue
from gamelang.envelopes.core.master import FREQUENCIES
from gamelang.envelopes.core.restricted_game import Saddle
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.ebe_state import StateBased, precision_for
from gamelang.envelopes.kinds.sandwich import Sandwiched
from gamelang.model.game import Game
from gamelang.support.progress import Deadline


class FeasibleWitness(NamedTuple):
    """Shows that a point is in the domain, and proves its level.

    Attributes:
        f: A strategy of P1 that produces the point against `witness.g`.
        start: [state], the distribution from which it does so.
        witness: The strategies that prove the level.
    """

    f: np.ndarray
    start: np.ndarray
    witness: Saddle


class Feasible(Sandwiched):
    """The envelope `ebe-feasible`. Ties do not matter to it."""

    is_bayes_in_one_state = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self._responses = BestResponses(game, "all", counts, window)
        refuse_signals(counts, "ebe-feasible", "cbe-feasible")
        self._state_based = StateBased(game, window=window)
        self.frequencies = self._responses.frequencies

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Looks for play that has these frequencies. If there is some, the level is the restricted game's value."""
        units = self._responses.units
        empirical = self._empirical_strategy(frequencies, tolerance, deadline.share(0.5))
        point = empirical.optimal_point(deadline.share(0.5))
        if point is None and not deadline.passed:
            point, is_outside = empirical.nearest_point(empirical.flows, deadline)
            if is_outside:
                return OUTSIDE
        if point is None:
            return units.undecided(empirical.solution.bracket.lower)

        moved_to = None
        if point.distance(frequencies) > EXACT:
            moved_to = point.vector[FREQUENCIES]
            empirical = self._empirical_strategy(moved_to, tolerance, deadline)
        value, saddle, _ = empirical.solution
        witness = FeasibleWitness(point.origin.f, point.origin.start, saddle)
        return EnvelopeValue(True, units.bracket(value.lower, value.upper, tolerance), witness, moved_to)

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Finds the recurrent class with the least level, among the states that the anchor leads to."""
        return self._state_based.least_over_classes(opponent, tolerance, deadline, within=self._responses.recurrent)

    def _empirical_strategy(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EmpiricalStrategy:
        restricted_game = self._state_based.restricted_game
        return EmpiricalStrategy(self._responses, restricted_game, frequencies, precision_for(tolerance), deadline)

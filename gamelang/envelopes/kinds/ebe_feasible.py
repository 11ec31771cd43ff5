"""The intermediate empirical Bayes envelope, (3.7) of Mannor and Shimkin (2002). It is not always attainable.

Its domain is the y that some pair of stationary strategies produces. P2 must let play reach the states of y, so the
level is the state-based one with play starting in the best of them.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.empirical_strategy import EmpiricalStrategy, refuse_signals
from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, EnvelopeValue
from gamelang.envelopes.core.master import FREQUENCIES
from gamelang.envelopes.core.restricted_game import Saddle
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.ebe_state import StateBased, precision_for
from gamelang.model.game import Game
from gamelang.support.progress import Deadline


class Balanced(NamedTuple):
    """From `start`, f produces the frequencies, against the g of the witness of their level."""

    f: np.ndarray
    start: np.ndarray
    witness: Saddle


class Feasible(ScaledEnvelope):
    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self._replies = BestResponses(game, "all", counts, window)
        refuse_signals(counts, "ebe-feasible", "cbe-feasible")
        self.frequencies, self._state_based = self._replies.frequencies, StateBased(game, window=window)

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        replies, holding, precision = self._replies, self._state_based.holding, precision_for(tolerance)
        shown = EmpiricalStrategy(replies, holding, frequencies, precision, deadline.share(0.5))
        point, outside = shown.optimal_point(deadline.share(0.5)), False
        if point is None and not deadline.passed:
            point, outside = shown.nearest(shown.flows, deadline)
        if point is None:
            return OUTSIDE if outside else replies.units.undecided(shown.solved.bracket.lower)
        nearest = point.vector[FREQUENCIES]
        moved = point.distance(frequencies) > EXACT
        value, saddle, _ = (
            EmpiricalStrategy(replies, holding, nearest, precision, deadline) if moved else shown
        ).solved
        witness = Balanced(point.origin.f, point.origin.start, saddle)
        return EnvelopeValue(
            True, replies.units.bracket(value.lower, value.upper, tolerance), witness, nearest if moved else None
        )

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        return self._state_based.least_class(opponent, self._replies.recurrent, tolerance, deadline)

"""The convex hull of the intermediate envelope, (3.7) of Mannor and Shimkin (2002), attainable under Assumption 1.

Its points are the frequencies of *any* stationary pair (f, g), each credited with the best response to g. That is the
convex Bayes envelope of the game with payments.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses, Pair
from gamelang.envelopes.core.envelope import OUTSIDE, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Mixture
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.ebe_feasible import Feasible
from gamelang.envelopes.kinds.floor import Floor
from gamelang.envelopes.kinds.passive import is_passive
from gamelang.envelopes.pricing.payments import disadvantages, with_payments
from gamelang.envelopes.pricing.pricing import searchable
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.support.progress import Deadline

_GREATEST_PAYMENT = 1e4  # as a share of the range of rates; more would leave too few digits for the game's own rewards
_MODEST_PAYMENT = 10.0
_MOST_CELLS = 10**5


class ConvexFeasible(ScaledEnvelope):
    """A witness is a `hull.Mixture` of `replies.Pair`s, in which f need not be a best reply."""

    is_hull = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self._replies = replies = BestResponses(game, "all", counts, window)
        self.frequencies = replies.frequencies
        # Where P1 cannot move the frequencies, every pair has the point of a best reply.
        self._complete, payments = is_passive(replies), np.zeros(game.states)
        small = game.cells * game.actions[0].width <= _MOST_CELLS
        if not self._complete and small and searchable(with_payments(replies, 1.0 * (game.dynamics.rows > 1))[0]):
            payments = disadvantages(replies)
            self._complete = bool(payments.max() <= _GREATEST_PAYMENT)
            payments = payments if self._complete else np.minimum(payments, _MODEST_PAYMENT)
        paying, self._columns = (
            with_payments(replies, payments) if payments.any() else (game, np.arange(game.dynamics.column_start[-1]))
        )
        self._paying = ConvexBayes(paying, counts="signals" if payments.any() else counts, window=window)
        self._scale = 1.0 if window else 1 + float(payments.max())  # the other game's unit, in this one's
        self._floor = Floor(replies)
        self._share = 0.8 if self._complete else 0.3  # of the time, for the search

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        level = self._unpaid(self._paying.search_at(frequencies, tolerance / self._scale, deadline.share(self._share)))
        if level.in_domain is None and not self._complete and not deadline.passed:
            flows = FlowPolytope.of(self.frequencies)
            if flows.using(self._replies.recurrent[flows.state]).nearest(frequencies, deadline.share(0.3))[1]:
                return OUTSIDE
        if level.bracket is None or level.bracket.converged:
            return level
        where = frequencies if level.moved_to is None else level.moved_to
        level = self._capped(level, where, tolerance, deadline.share(0.4))
        return self._floor.under(
            level, lambda other: other.level_at(where, tolerance / 2, deadline), tolerance, deadline
        )

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        g = np.zeros(len(self._columns))
        g[np.unique(self._columns, return_index=True)[1]] = opponent
        level = self._unpaid(self._paying.search_guarantee(g, tolerance / self._scale, deadline.share(self._share)))
        short = level.bracket and not level.bracket.converged and self.frequencies.counts == "actions"
        if short and (least := self._feasible.least_level(opponent, tolerance, deadline.share(0.3)).witness):
            produced = least.visits.repeat(self.game.dynamics.columns) * opponent
            level = self._capped(level, produced, tolerance, deadline.share(0.3))
        return self._floor.under(
            level, lambda other: other.least_level(opponent, tolerance / 2, deadline), tolerance, deadline
        )

    def _unpaid(self, level: EnvelopeValue) -> EnvelopeValue:
        """A level of the other game in this one's terms. Unless the payments are complete, only its upper end holds."""
        if not self._complete:
            upper = level.bracket.upper if level.bracket else np.inf
            level = replace(level, in_domain=level.in_domain or None, bracket=Bracket(-np.inf, upper, False))
        if level.witness is None:
            return level
        pairs = [pair._replace(g=np.bincount(self._columns, pair.g)) for pair in level.witness.origins]
        return replace(level, witness=Mixture(level.witness.shares, pairs))

    def _capped(
        self, level: EnvelopeValue, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Lowers the upper end to `ebe-feasible`: the level of one pair that has just these frequencies, if any."""
        if self.frequencies.counts == "signals" or deadline.passed:
            return level
        single = self._feasible.level_at(frequencies, tolerance, deadline)
        assert level.bracket is not None
        if single.bracket is None or single.bracket.upper >= level.bracket.upper or single.moved_to is not None:
            return level
        f, start, (_, g, _) = single.witness
        bracket = replace(level.bracket, upper=single.bracket.upper)
        return EnvelopeValue(True, bracket, Mixture(np.ones(1), [Pair(f, g, start)]), level.moved_to)

    @cached_property
    def _feasible(self) -> Feasible:
        return Feasible(self.game, counts=self.frequencies.counts, window=self.window)

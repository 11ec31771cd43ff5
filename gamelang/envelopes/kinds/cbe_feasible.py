"""The convex hull of the intermediate envelope, (3.7) of Mannor and Shimkin (2002), attainable under Assumption 1.

Its points are the frequencies of *any* stationary pair (f, g), each credited with the best response to g. That is the
convex Bayes envelope of a larger game, in which P2 can also pay P1 enough to make any action a best response: see
`pricing.payments`.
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
from gamelang.envelopes.kinds.sandwich import Sandwiched
from gamelang.envelopes.pricing.payments import disadvantages, with_payments
from gamelang.envelopes.pricing.pricing import is_searchable
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.support.progress import Deadline

_GREATEST_PAYMENT = 1e4  # as a share of the range of rates; more would leave too few digits for the game's own rewards
_MODEST_PAYMENT = 10.0  # where sufficient payments would be greater than that
_MOST_CELLS = 10**5  # in the game with payments


class ConvexFeasible(Sandwiched):
    """The envelope `cbe-feasible`. A witness is a `Mixture` of `Pair`s, in which f need not be a best response."""

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self._responses = BestResponses(game, "all", counts, window)
        self.frequencies = self._responses.frequencies
        self._floor = Floor(self._responses)

        payments, self._payments_suffice = _choose_payments(self._responses)
        # `_original_column` maps P2's state-action pairs in the game with payments to those of this game.
        if payments.any():
            paid_game, self._original_column = with_payments(self._responses, payments)
            self._paid = ConvexBayes(paid_game, counts="signals", window=window)
        else:
            self._original_column = np.arange(game.dynamics.column_start[-1])
            self._paid = ConvexBayes(game, counts=counts, window=window)
        self._paid_unit = 1.0 if window else 1 + float(payments.max())  # that game's unit of rate, in this one's
        self._search_share = 0.8 if self._payments_suffice else 0.3  # of the time

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Searches the game with payments. If that falls short, `ebe-feasible` and `Floor` narrow the bracket."""
        paid_level = self._paid.search_at(frequencies, tolerance / self._paid_unit, deadline.share(self._search_share))
        level = self._from_paid_game(paid_level)
        if level.in_domain is None and not self._payments_suffice and not deadline.passed:
            flows = FlowPolytope.of(self.frequencies)
            recurrent_flows = flows.using(self._responses.recurrent[flows.state])
            _, breaks_flow_balance = recurrent_flows.nearest(frequencies, deadline.share(0.3))
            if breaks_flow_balance:
                return OUTSIDE
        if level.bracket is None or level.bracket.converged:
            return level

        point = frequencies if level.moved_to is None else level.moved_to
        level = self._cap_upper_end(level, point, tolerance, deadline.share(0.4))
        return self._floor.raise_lower_end(
            level, lambda cbe_state, aim: cbe_state.at_in_window(point, aim / 2, deadline), tolerance, deadline
        )

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the guarantee in the same three steps as `at_in_window`."""
        _, first_copies = np.unique(self._original_column, return_index=True)
        g = np.zeros(len(self._original_column))
        g[first_copies] = opponent
        paid_level = self._paid.search_guarantee(g, tolerance / self._paid_unit, deadline.share(self._search_share))
        level = self._from_paid_game(paid_level)

        if level.bracket is not None and not level.bracket.converged and self.frequencies.counts == "actions":
            witness = self._feasible.guarantee_in_window(opponent, tolerance, deadline.share(0.3)).witness
            if witness is not None:
                produced = witness.visits.repeat(self.game.dynamics.columns) * opponent
                level = self._cap_upper_end(level, produced, tolerance, deadline.share(0.3))

        def ask(cbe_state: ScaledEnvelope, aim: float) -> EnvelopeValue:
            return cbe_state.guarantee_in_window(opponent, aim / 2, deadline)

        return self._floor.raise_lower_end(level, ask, tolerance, deadline)

    def _from_paid_game(self, level: EnvelopeValue) -> EnvelopeValue:
        """Translates a level of the game with payments. Unless the payments suffice, only its upper end holds."""
        if not self._payments_suffice:
            upper = np.inf if level.bracket is None else level.bracket.upper
            in_domain = True if level.in_domain else None
            level = replace(level, in_domain=in_domain, bracket=Bracket(-np.inf, upper, False))
        if level.witness is None:
            return level
        pairs = [pair._replace(g=np.bincount(self._original_column, pair.g)) for pair in level.witness.origins]
        return replace(level, witness=Mixture(level.witness.shares, pairs))

    def _cap_upper_end(
        self, level: EnvelopeValue, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Lowers the upper end to `ebe-feasible`: the level of one pair that has just these frequencies, if any."""
        if self.frequencies.counts == "signals" or deadline.passed:
            return level
        assert level.bracket is not None
        single = self._feasible.at_in_window(frequencies, tolerance, deadline)
        if single.bracket is None or single.bracket.upper >= level.bracket.upper or single.moved_to is not None:
            return level

        pair = Pair(single.witness.f, single.witness.witness.g, single.witness.start)
        bracket = replace(level.bracket, upper=single.bracket.upper)
        return EnvelopeValue(True, bracket, Mixture(np.ones(1), [pair]), level.moved_to)

    @cached_property
    def _feasible(self) -> Feasible:
        return Feasible(self.game, counts=self.frequencies.counts, window=self.window)


def _choose_payments(responses: BestResponses) -> tuple[np.ndarray, bool]:
    """Returns the most that P2 may pay in each state, and whether that can make any action a best response."""
    game = responses.game
    no_payments = np.zeros(game.states)
    if is_passive(responses):  # P1 cannot move the frequencies, so every pair has such a point already
        return no_payments, True

    if game.cells * game.actions[0].width > _MOST_CELLS:
        return no_payments, False
    has_choice = game.dynamics.rows > 1
    largest_paid_game, _ = with_payments(responses, has_choice.astype(float))
    if not is_searchable(largest_paid_game):
        return no_payments, False

    payments = disadvantages(responses)
    if payments.max() <= _GREATEST_PAYMENT:
        return payments, True
    return np.minimum(payments, _MODEST_PAYMENT), False

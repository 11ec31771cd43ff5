"""The dynamics-based empirical Bayes envelope, (3.8) of Mannor and Shimkin (2002). It is not always attainable.

At y it is the reward of a pair (f, g) whose frequencies are y and in which f is a best reply to g. The frequencies
show g in the states that they visit. Elsewhere g may as well hold P1 down, so the reward is the value of the game in
which P2 is free only there; and y is in the domain if P1 can bring it about with actions that are optimal in that game.
"""

import heapq
from itertools import count

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.empirical_strategy import EmpiricalStrategy, refuse_signals
from gamelang.envelopes.core.envelope import OUTSIDE, EnvelopeValue
from gamelang.envelopes.core.occupation import OccupationMeasures
from gamelang.envelopes.core.restricted_game import RestrictedGame
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window
from gamelang.model.game import Game
from gamelang.solvers.chain import cell_occupation
from gamelang.solvers.problem import fix_strategy
from gamelang.support.progress import Deadline

_ROUNDING = 1e-13  # in an advantage, as a share of its terms


class EmpiricalBayes(ScaledEnvelope):
    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        refuse_signals(counts, "ebe", "cbe")
        self._replies = BestResponses(game, ties, counts, window)
        self.frequencies, self._holding = self._replies.frequencies, RestrictedGame(self._replies.problem)

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        replies = self._replies
        shown = EmpiricalStrategy(replies, self._holding, frequencies, TIE_TOLERANCE / 100, deadline.share(0.7))
        value, _, bias = shown.solved
        if value.gap <= TIE_TOLERANCE and (point := shown.optimal_point(deadline.share(0.5))):
            return replies.level(point, None, tolerance)
        if deadline.passed:
            return replies.units.undecided(value.lower)
        flows = shown.flows
        earned = (replies.problem.reward - value.middle * replies.units.duration) @ flows.cells
        advantage = earned + bias @ flows.balance
        time = replies.units.duration @ flows.cells
        rounding = _ROUNDING * (np.abs(replies.problem.reward) @ flows.cells + np.abs(bias) @ abs(flows.balance))
        solved = value.gap <= TIE_TOLERANCE and bool((advantage <= TIE_TOLERANCE * time + rounding).all())
        tied = advantage >= -10 * (max(TIE_TOLERANCE, replies.units.rounding_error) * time + rounding)
        optimal = flows.using(tied) if solved else flows
        point, outside = shown.nearest(optimal, deadline)
        if point and solved:
            return replies.level(point, None, tolerance, frequencies)
        return OUTSIDE if outside else replies.units.undecided(value.lower)

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Branches on which states play visits: where it does, P2 is held to its strategy, which raises the value."""
        replies, dynamics = self._replies, self._replies.game.dynamics
        point = replies.against(opponent, deadline)
        if point is None:
            return replies.units.unknown()
        if replies.structure.irreducible or deadline.passed:
            return replies.level(point, None if replies.structure.irreducible else replies.units.bottom, tolerance)
        visits, against = OccupationMeasures(replies.game, opponent), fix_strategy(replies.problem, 1, opponent)
        order, none = count(), np.zeros(replies.game.states, bool)
        nodes, settled = [(replies.value(deadline.share(0.3)), next(order), none, ~replies.recurrent)], np.inf
        while nodes and nodes[0][0] < point.rate - tolerance / 2 and not deadline.passed:
            lower, _, visited, avoided = heapq.heappop(nodes)
            best = visits.best(against.reward, against.duration, avoided, TIE_TOLERANCE, deadline.share(0.5))
            if best is None:
                continue
            shares = visits.shares(best.play, deadline)
            if shares is None:
                settled = min(settled, lower)
                break
            cells = cell_occupation(dynamics, shares, best.play.f, opponent)
            # The value from any visited state is a lower bound, and so is that from the anchor, which P1 can force.
            value = self._holding.solve(
                opponent, visited, TIE_TOLERANCE / 100, deadline, start=visited * shares
            ).bracket
            lower = max(lower, value.lower)
            if best.upper < lower - TIE_TOLERANCE - replies.units.rounding_error:
                continue
            level = None if deadline.passed else self.level_at(self.frequencies.of(cells), tolerance, deadline)
            if level and level.in_domain and level.moved_to is None:
                point = min(point, replies.point(level.witness.origins[0], cells), key=lambda each: each.rate)
            undecided = ~visited & ~avoided
            if not undecided.any():
                settled = min(settled, lower)
                continue
            state = np.arange(len(none)) == (undecided * dynamics.columns).argmax()
            heapq.heappush(nodes, (lower, next(order), visited, avoided | state))
            heapq.heappush(nodes, (lower, next(order), visited | state, avoided))
        return replies.level(point, min([settled, *(node[0] for node in nodes)]), tolerance)

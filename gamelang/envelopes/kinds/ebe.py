"""The dynamics-based empirical Bayes envelope, (3.8) of Mannor and Shimkin (2002). It is not always attainable.

At y it is the reward of a pair (f, g) whose frequencies are y and in which f is a best response to g. The frequencies
determine g in the states that they visit. Elsewhere g may as well do its worst. So the level is the value of the game
in which P2 is free only in the unvisited states. The point y is in the domain if P1's optimal actions in that game can
produce it.
"""

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.empirical_strategy import EmpiricalStrategy, refuse_signals
from gamelang.envelopes.core.envelope import OUTSIDE, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Point
from gamelang.envelopes.core.occupation import OccupationMeasures
from gamelang.envelopes.core.restricted_game import RestrictedGame, RestrictedSolution
from gamelang.envelopes.core.state_branching import StateBranching
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.sandwich import Sandwiched
from gamelang.model.game import Game
from gamelang.solvers.chain import cell_occupation
from gamelang.solvers.problem import fix_strategy
from gamelang.support.progress import Deadline

_ROUNDING_ERROR = 1e-13  # in an advantage, as a share of its terms
_VALUE_GAP = TIE_TOLERANCE / 100  # ties can only be told apart if the value is known far better


class EmpiricalBayes(Sandwiched):
    """The envelope `ebe`. A witness is a `Mixture` of one `Pair`."""

    lies_above = "cbe:ConvexBayes"
    is_bayes_in_one_state = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        refuse_signals(counts, "ebe", "cbe")
        self._responses = BestResponses(game, ties, counts, window)
        self._restricted_game = RestrictedGame(self._responses.problem)
        self.frequencies = self._responses.frequencies

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Solves the restricted game, and then looks for optimal play in it that has these frequencies."""
        responses = self._responses
        empirical = EmpiricalStrategy(responses, self._restricted_game, frequencies, _VALUE_GAP, deadline.share(0.7))
        value = empirical.solution.bracket
        if value.gap <= TIE_TOLERANCE:
            point = empirical.optimal_point(deadline.share(0.5))
            if point is not None:
                return responses.level(point, tolerance)
        if deadline.passed:
            return responses.units.undecided(value.lower)

        # If the optimal actions are not known, a point that no actions at all can produce is still outside.
        optimal_flows = self._optimal_flows(empirical.flows, empirical.solution)
        point, is_outside = empirical.nearest_point(optimal_flows or empirical.flows, deadline)
        if point is not None and optimal_flows is not None:
            return responses.level(point, tolerance, asked=frequencies)
        return OUTSIDE if is_outside else responses.units.undecided(value.lower)

    def _optimal_flows(self, flows: FlowPolytope, solution: RestrictedSolution) -> FlowPolytope | None:
        """Keeps the actions whose advantage is 0. Returns None if the solution is too rough to tell which those are."""
        units = self._responses.units
        reward = self._responses.problem.reward
        value, _, bias = solution

        advantage = (reward - value.middle * units.duration) @ flows.cells + bias @ flows.balance
        time = units.duration @ flows.cells
        rounding_error = _ROUNDING_ERROR * (np.abs(reward) @ flows.cells + np.abs(bias) @ abs(flows.balance))
        if not (value.gap <= TIE_TOLERANCE and (advantage <= TIE_TOLERANCE * time + rounding_error).all()):
            return None
        tie_margin = 10 * (max(TIE_TOLERANCE, units.rounding_error) * time + rounding_error)
        return flows.using(advantage >= -tie_margin)

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Starts from the best response to the opponent, which is the answer if all play visits every state."""
        responses = self._responses
        point = responses.against(opponent, deadline)
        if point is None:
            return responses.units.unknown()
        if responses.structure.irreducible:
            return responses.level(point, tolerance)
        if deadline.passed:
            return responses.level(point, tolerance, lower=responses.units.bottom)

        point, lower = self._branch_on_visits(opponent, point, tolerance, deadline)
        return responses.level(point, tolerance, lower=lower)

    def _branch_on_visits(
        self, opponent: np.ndarray, point: Point, tolerance: float, deadline: Deadline
    ) -> tuple[Point, float]:
        """Minimises the level by branch and bound on which states play visits.

        Where play goes, P2 must follow its strategy, which raises the value. So a node's bound is the value with P2
        fixed only in the states that the node must visit.

        Returns:
            The point of the domain with the least level found, which is `point` or better, and a proved lower bound.
        """
        responses = self._responses
        dynamics = self.game.dynamics
        measures = OccupationMeasures(self.game, opponent)
        against = fix_strategy(responses.problem, 1, opponent)
        tree = StateBranching(responses.value(deadline.share(0.3)), self._no_states, ~responses.recurrent)

        while tree.has_node_below(point.rate - tolerance / 2) and not deadline.passed:
            lower, visited, avoided = tree.pop()
            best = measures.maximise_rate(against.reward, against.duration, avoided, TIE_TOLERANCE, deadline.share(0.5))
            if best is None:
                continue
            shares = measures.shares(best.play, deadline)
            if shares is None:
                tree.close(lower)
                break

            # The value from any visited state is a lower bound, and so is that from the anchor, which P1 can force.
            solution = self._restricted_game.solve(opponent, visited, _VALUE_GAP, deadline, start=visited * shares)
            lower = max(lower, solution.bracket.lower)
            if best.upper < lower - TIE_TOLERANCE - responses.units.rounding_error:
                continue  # no play in this node is a best response

            if not deadline.passed:
                cells = cell_occupation(dynamics, shares, best.play.f, opponent)
                level = self.at_in_window(self.frequencies.of(cells), tolerance, deadline)
                if level.in_domain and level.moved_to is None:
                    candidate = responses.point(level.witness.origins[0], cells)
                    point = candidate if candidate.rate < point.rate else point

            undecided = ~visited & ~avoided
            if undecided.any():  # the state in which P2 has the most actions is likely to matter most
                tree.branch(lower, visited, avoided, state=int((undecided * dynamics.columns).argmax()))
            else:
                tree.close(lower)
        return point, tree.lower_bound()

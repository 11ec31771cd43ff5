"""The closed form of `cbe` in a *passive* game, where P1 affects neither transitions nor durations.

The best response is then the best action in each state. So wherever the frequencies obey flow balance, the envelope is
(4.2) of Mannor and Shimkin (2002) divided by the mean duration. That is their Proposition 4.1.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses, Pair
from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, ROUNDING, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Point
from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.envelopes.core.occupation import greedy_strategy
from gamelang.envelopes.core.projection import Metric, Projection, require_point
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.convex import solve_convex
from gamelang.support.progress import NEVER, Deadline

_ROUNDING_ERROR = 1e-12  # in a distance


def is_passive(responses: BestResponses) -> bool:
    """Returns whether P1's actions affect neither the frequencies nor the durations."""
    structure = responses.structure
    affects_dynamics = structure.p1_affects_transitions or structure.p1_affects_durations
    return responses.frequencies.counts == "actions" and not affects_dynamics


class _ProjectionProgram(NamedTuple):
    """The CVXPY objects of the projection. Its parameters are "stretch" and "origin"."""

    problem: Any
    frequencies: Any  # the variable y
    earns_best_action: Any  # the constraint that each state earns at least what each of its actions does
    flow_balance: Any  # a constraint


class Passive:
    """The convex Bayes envelope of a passive game, at any size."""

    def __init__(self, responses: BestResponses) -> None:
        self._responses = responses
        self.frequencies = responses.frequencies
        dynamics = responses.game.dynamics
        self._row, self._column = cell_state_actions(dynamics)
        self._is_first_row = self._row == dynamics.row_start[group_of_items(dynamics.cell_start)]

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Evaluates the best response to P2's empirical strategy, at the nearest frequencies that obey flow balance."""
        responses = self._responses
        point = self._best_response(responses.frequencies.opponent_strategy(frequencies)[0], deadline)
        if point is not None and point.distance(frequencies) > EXACT:
            flow, is_outside = self._flows.nearest(frequencies, deadline)
            if is_outside:
                return OUTSIDE
            if flow is not None:
                point = self._best_response(responses.frequencies.opponent_strategy(flow)[0], deadline)

        if point is None or point.distance(frequencies) > ROUNDING:  # a nearly balanced flow can be far from any other
            return responses.units.undecided()
        return responses.level(point, tolerance, asked=frequencies)

    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Evaluates the best response to the opponent, since P1 cannot move the frequencies."""
        point = self._best_response(opponent, deadline)
        if point is None:
            return self._responses.units.unknown()
        return self._responses.level(point, tolerance)

    def project(self, metric: Metric, origin: np.ndarray, tolerance: float, deadline: Deadline) -> Projection:
        """Projects the play `origin`, a vector in `Units`, by one quadratic program.

        The program's solution is only a guide: both ends of the bracket are worked out afresh.
        """
        program = self._program
        program.problem.param_dict["stretch"].value = metric.stretch
        program.problem.param_dict["origin"].value = metric.offsets(origin, np.zeros_like(origin))
        solve_convex(program.problem, deadline)

        is_solved = program.frequencies.value is not None
        frequencies = np.maximum(program.frequencies.value, 0) if is_solved else origin[FREQUENCIES]
        point = require_point(self._best_response(self._responses.frequencies.opponent_strategy(frequencies)[0], NEVER))
        offset = metric.offsets(point.vector, origin)
        offset[REWARD] = max(offset[REWARD], 0.0)

        distance = float(np.linalg.norm(offset))
        lower = 0.0
        if is_solved and distance > tolerance:
            weights = metric.weights(offset / distance)
            lower = self._least_along(weights, distance) - weights @ origin - _ROUNDING_ERROR
        return metric.projection(origin, offset, lower, tolerance)

    def _least_along(self, weights: np.ndarray, distance: float) -> float:
        """Returns a lower bound on `weights @ vector` over the target set, from the program's duals.

        Claim: it holds for any duals. A mixed action earns no more than the best action, and potentials on the states
        leave the cost of a balanced flow as it is.
        """
        state = group_of_items(self._responses.game.dynamics.row_start)
        multipliers = np.maximum(self._program.earns_best_action.dual_value, 1e-300)
        f = multipliers / np.bincount(state, multipliers)[state]
        cost = np.bincount(self._column, f[self._row] * self._responses.per_cell(weights))
        potentials = self._program.flow_balance.dual_value / distance
        return (cost + potentials @ self._flows.balance).min()

    def _best_response(self, g: np.ndarray, deadline: Deadline) -> Point | None:
        problem = self._responses.problem
        earned = np.bincount(self._row, g[self._column] * problem.reward)
        f = greedy_strategy(earned, problem.dynamics.row_start)
        return self._responses.evaluate(Pair(f, g, problem.start), deadline)

    @cached_property
    def _flows(self) -> FlowPolytope:
        """The flows with P1's first action, so that the variables are P2's state-action pairs."""
        return FlowPolytope.of(self.frequencies).using(self._is_first_row)

    @cached_property
    def _program(self) -> _ProjectionProgram:
        import cvxpy as cp
        from scipy.sparse import csr_array

        game = self._responses.game
        units = self._responses.units
        y = cp.Variable(self.frequencies.size, nonneg=True)
        earned = cp.Variable(game.states)

        rewards = csr_array((units.reward, (self._row, self._column)))
        earns_best_action = rewards @ y <= earned[group_of_items(game.dynamics.row_start)]
        flow_balance = self._flows.balance @ y == 0

        reward_and_duration = cp.hstack([cp.sum(earned), units.duration[self._is_first_row] @ y])
        point = cp.hstack([cp.Parameter((2, 2), "stretch") @ reward_and_duration, y])
        squared_distance = cp.sum_squares(point - cp.Parameter(2 + self.frequencies.size, "origin"))
        problem = cp.Problem(cp.Minimize(squared_distance / 2), [earns_best_action, flow_balance, cp.sum(y) == 1])
        return _ProjectionProgram(problem, y, earns_best_action, flow_balance)

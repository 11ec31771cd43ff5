"""The exact envelope of a game in which P1 affects neither transitions nor durations (Proposition 4.1).

The best reply is then the best action in each state, so the envelope is (4.2) divided by the mean duration, wherever
the frequencies obey flow balance.
"""

from functools import cached_property
from typing import Any

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses, Pair
from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, ROUNDING, Envelope, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Point
from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.envelopes.core.occupation import greedy
from gamelang.envelopes.core.projection import Metric, Projection, needed
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.convex import solve_convex
from gamelang.support.progress import NEVER, Deadline


def is_passive(replies: BestResponses) -> bool:
    structure = replies.structure
    return replies.frequencies.counts == "actions" and not (
        structure.p1_affects_transitions or structure.p1_affects_durations
    )


class Passive(Envelope):
    def __init__(self, replies: BestResponses) -> None:
        self._replies, dynamics = replies, replies.game.dynamics
        self._row, self._column = cell_state_actions(dynamics)
        self._first_row = self._row == dynamics.row_start[group_of_items(dynamics.cell_start)]

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        replies = self._replies
        point = self._point(replies.seen(frequencies)[0], deadline)
        if point and point.distance(frequencies) > EXACT:
            flow, outside = self._flows.nearest(frequencies, deadline)
            if outside:
                return OUTSIDE
            point = point if flow is None else self._point(replies.seen(flow)[0], deadline)
        if point is None or point.distance(frequencies) > ROUNDING:  # a nearly balanced flow can be far from any other
            return replies.units.undecided()
        return replies.level(point, None, tolerance, frequencies)

    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        point = self._point(opponent, deadline)
        return self._replies.level(point, None, tolerance) if point else self._replies.units.unknown()

    def project(self, metric: Metric, origin: np.ndarray, tolerance: float, deadline: Deadline) -> Projection:
        """One quadratic program. Its solution is only a guide: both ends of the bracket are worked out afresh."""
        replies, (problem, y, best, balanced) = self._replies, self._program
        problem.param_dict["stretch"].value = metric.stretch
        problem.param_dict["origin"].value = metric.offsets(origin, np.zeros_like(origin))
        solve_convex(problem, deadline)
        solved = y.value is not None
        point = self._point(replies.seen(np.maximum(y.value, 0) if solved else origin[FREQUENCIES])[0], NEVER)
        point = needed(point)
        offset = metric.offsets(point.vector, origin)
        offset[REWARD] = max(offset[REWARD], 0.0)
        size = float(np.linalg.norm(offset))
        if not solved or size <= tolerance:
            return metric.projection(origin, offset, 0.0, tolerance)
        # Any mixed action earns no more than the best one, and any potential leaves the cost of a flow as it is.
        state, weights = group_of_items(replies.game.dynamics.row_start), metric.weights(offset / size)
        f = np.maximum(best.dual_value, 1e-300)
        cost = np.bincount(self._column, (f / np.bincount(state, f)[state])[self._row] * replies.per_cell(weights))
        lower = (cost + balanced.dual_value / size @ self._flows.balance).min() - weights @ origin
        return metric.projection(origin, offset, lower - 1e-12, tolerance)

    def _point(self, g: np.ndarray, deadline: Deadline) -> Point | None:
        dynamics = self._replies.game.dynamics
        earned = np.bincount(self._row, g[self._column] * self._replies.problem.reward)
        return self._replies.played(Pair(greedy(earned, dynamics.row_start), g, self._replies.problem.start), deadline)

    @cached_property
    def _flows(self) -> FlowPolytope:
        """The ways are P2's slots."""
        return FlowPolytope.of(self._replies.frequencies).using(self._first_row)

    @cached_property
    def _program(self) -> tuple[Any, Any, Any, Any]:
        import cvxpy as cp
        from scipy.sparse import csr_array

        game, units, size = self._replies.game, self._replies.units, self._replies.frequencies.size
        y, earned = cp.Variable(size, nonneg=True), cp.Variable(game.states)
        best = (
            csr_array((units.reward, (self._row, self._column))) @ y <= earned[group_of_items(game.dynamics.row_start)]
        )
        balanced = self._flows.balance @ y == 0
        means = cp.Parameter((2, 2), "stretch") @ cp.hstack([cp.sum(earned), units.duration[self._first_row] @ y])
        squared = cp.sum_squares(cp.hstack([means, y]) - cp.Parameter(2 + size, "origin"))
        return cp.Problem(cp.Minimize(squared / 2), [best, balanced, cp.sum(y) == 1]), y, best, balanced

"""A lower bound on the convex Bayes envelope at any size, from one sparse linear program over occupation measures.

Every point of the hull C comes from shares x of the cells that obey flow balance. So the least rate of such an x with
the frequencies y is at most the envelope at y. The two are equal where y and flow balance determine what P1 earned.
The section "Flows" of docs/internals/certification.md has the proof.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Cut
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD, Target
from gamelang.envelopes.core.units import least_rate_of
from gamelang.model.dynamics import cell_state_actions, concatenated_ranges, group_of_items
from gamelang.solvers.lp import LinearProgram, Solution
from gamelang.support.progress import Deadline

_NEGLIGIBLE = 1e-14  # a frequency that the program takes as 0
_PENALTY = 1e7  # for each unit by which an equation is missed, so also the greatest size of a dual variable
_ROUNDING_ERROR = 1e-13  # as a share of a sum's terms
_MOST_COMPARISONS = 10**6  # of one cell with another


class FlowBound(NamedTuple):
    """What the linear program proves about a target.

    Attributes:
        rate: A lower bound on the rate of every point of the hull whose frequencies are in the target.
        cut: The inequality that proves it, which holds all over the hull.
    """

    rate: float
    cut: Cut


class FlowRelaxation:
    """The occupation measures that obey flow balance, and some conditions that all best responses meet.

    Attributes:
        flows: The flows, with a variable for each cell of a state that the anchor leads to.
        preferences: Sparse [condition, variable]. Every best-response pair has `preferences @ x <= 0`.
    """

    def __init__(self, responses: BestResponses) -> None:
        flows = FlowPolytope.of(responses.frequencies)
        self._responses = responses
        self.flows = flows.using(responses.recurrent[flows.state])
        self.preferences = _preferences(responses, flows.balance)[:, self.flows.original_index]
        self._reward = responses.units.reward[self.flows.original_index]
        self._duration = responses.units.duration[self.flows.original_index]
        self._balance = self.flows.scaled_balance()

    def bound(self, target: Target, deadline: Deadline) -> FlowBound | None:
        """Bounds the least rate of the hull over a target, dense or sparse. None if the program was not solved."""
        if deadline.passed:
            return None
        solution = self._solve(target, deadline)
        if not solution.optimal:
            return None

        sizes = [1, target.counted.shape[0], self._balance.shape[0], target.balance.shape[0]]
        mass_price, prices, potentials, target_potentials, multipliers = np.split(solution.duals[1:], np.cumsum(sizes))
        multipliers = np.maximum(-multipliers, 0)
        prices = prices + mass_price  # the frequencies sum to 1, so they can carry it
        weights = np.concatenate([[1.0, -solution.value], -prices])

        # Each price becomes the highest that its cells allow. That covers the cells that the program left out.
        prices = prices + self._room_in_prices(self._costs(weights, potentials, multipliers))
        weights[FREQUENCIES] = target.least(prices, target_potentials) - prices
        least_cost = self.least_cost(weights, potentials, multipliers)

        # The weights on the frequencies add at most 0 on the target, so there r − ρτ is at least the least cost.
        shortest_stage = self._responses.frequencies.least_per_coordinate(self._responses.units.duration)
        rate = solution.value + least_rate_of(least_cost, (shortest_stage @ target.counted).min())
        return FlowBound(float(rate), Cut(weights, least_cost, []))

    def least_cost(self, weights: np.ndarray, potentials: np.ndarray, multipliers: np.ndarray) -> float:
        """Returns a lower bound on `weights @ vector` all over the hull.

        Claim: it holds for any potentials [state], and any multipliers [condition] of at least 0. Over a pair's stages
        the changes of potential have the mean 0, and the weighted conditions a mean of at most 0. So adding both to
        each cell's cost does not raise the pair's mean cost, which is at least that of the cheapest cell.
        """
        return float(self._costs(weights, potentials, multipliers).min())

    def _costs(self, weights: np.ndarray, potentials: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Returns [variable]: each cell's cost with both terms of `least_cost` added, rounded down."""
        flows = self.flows
        cost = weights[REWARD] * self._reward + weights[DURATION] * self._duration
        cost += weights[FREQUENCIES] @ flows.counted - potentials @ self._balance + multipliers @ self.preferences

        size = np.abs(weights[REWARD] * self._reward) + np.abs(weights[DURATION] * self._duration)
        size += np.abs(weights[FREQUENCIES]) @ flows.counted
        size += np.abs(potentials) @ abs(self._balance) + multipliers @ abs(self.preferences)
        return np.asarray(cost - _ROUNDING_ERROR * size)

    def _room_in_prices(self, costs: np.ndarray) -> np.ndarray:
        """Returns [coordinate]: the least of the costs [variable] that each counts, or 0 if it counts none."""
        frequencies = self._responses.frequencies
        per_cell = np.full(frequencies.game.cells, np.inf)
        per_cell[self.flows.original_index] = costs
        return np.nan_to_num(frequencies.least_per_coordinate(per_cell), posinf=0.0)

    def _solve(self, target: Target, deadline: Deadline) -> Solution:
        """Solves the program, with x scaled to a total duration of 1 as in `Master`.

        The rows are that scale, equal mass in x and in the target, the frequencies, the balance of x, that of the
        target, and the preferences. A frequency may be far below the solver's tolerance, and then x would seem not to
        exist. So the frequencies and the balance of x may be missed, at a penalty.

        Good play often keeps to a few states. The cells that the target never counts are left out, and so are the rows
        that this empties, whose duals are 0.
        """
        from scipy.sparse import block_array, csr_array, eye_array

        counted = csr_array(target.counted)
        counted = counted * (counted > _NEGLIGIBLE)
        used = (counted.sum(axis=1) > 0) @ self.flows.counted > 0
        matrix = block_array(
            [
                [csr_array(self._duration[None, used]), None],
                [csr_array(np.ones((1, used.sum()))), csr_array(-np.ones((1, counted.shape[1])))],
                [self.flows.counted[:, used], -counted],
                [self._balance[:, used], None],
                [None, csr_array(target.balance)],
                [self.preferences[:, used], None],
            ],
            format="csr",
        )
        row = np.flatnonzero(abs(matrix).sum(axis=1))
        upper = (row == 0).astype(float)
        is_equation = row < matrix.shape[0] - self.preferences.shape[0]
        program = LinearProgram(np.where(is_equation, upper, -np.inf), upper)
        program.add_columns(np.pad(self._reward[used], (0, counted.shape[1])), matrix[row])

        may_be_missed = (row >= 2) & (row < 2 + counted.shape[0] + self._balance.shape[0])
        misses = eye_array(len(row), format="csc")[:, may_be_missed]
        program.add_columns(_PENALTY, misses)
        program.add_columns(_PENALTY, -misses)

        solution = program.solve(deadline)
        if not solution.optimal:
            return solution
        return replace(solution, duals=np.bincount(row, solution.duals, matrix.shape[0]))


def _preferences(responses: BestResponses, balance: Any) -> Any:
    """Returns sparse [condition, cell]: an action is played only where it earns no less than a rival that moves alike.

    Claim: the bias cancels between two actions with the same transitions. So in the stages in which a best response
    with the gain ρ plays one of them, the other would earn no more of r − ρτ. Each entry takes the least favourable ρ.

    Args:
        responses: The game.
        balance: Sparse [state, cell], as in `FlowPolytope`.
    """
    from scipy.sparse import csc_array

    units = responses.units
    condition, cell, rival = _cells_that_move_alike(responses, balance)
    extra_time = units.duration[rival] - units.duration[cell]
    gain = units.reward[rival] - units.reward[cell] - np.maximum(units.bottom * extra_time, units.top * extra_time)

    longer_stage = np.maximum(units.duration[rival], units.duration[cell])
    gain -= (TIE_TOLERANCE + units.rounding_error) * longer_stage
    gain -= _ROUNDING_ERROR * (np.abs(units.reward[rival]) + np.abs(units.reward[cell]))

    can_bind = (np.bincount(condition, gain > 0) > 0)[condition]
    kept, condition = np.unique(condition[can_bind], return_inverse=True)
    return csc_array((gain[can_bind], (condition, cell[can_bind])), (len(kept), responses.game.cells))


def _cells_that_move_alike(responses: BestResponses, balance: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds the ordered pairs of P1's actions in a state that have the same transitions against every action of P2.

    Returns:
        For each such pair and each action of P2: a number for the pair, the first action's cell, and the second's.
    """
    dynamics = responses.game.dynamics
    row, _ = cell_state_actions(dynamics)
    state = group_of_items(dynamics.row_start)
    if (dynamics.rows**2) @ dynamics.columns > _MOST_COMPARISONS:
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0, int)

    first = np.repeat(np.arange(len(state)), dynamics.rows[state])
    second = concatenated_ranges(dynamics.row_start[state], dynamics.rows[state])
    # Comparing the mean number of the next state rules most pairs out cheaply.
    drift = np.bincount(row, np.arange(balance.shape[0]) @ balance)
    is_candidate = (first != second) & np.isclose(drift[first], drift[second])
    first = first[is_candidate]
    second = second[is_candidate]

    columns = dynamics.columns[state[first]]
    first_cell_of_row = np.searchsorted(row, np.arange(len(state)))
    pair = np.repeat(np.arange(len(first)), columns)
    cell = concatenated_ranges(first_cell_of_row[first], columns)
    rival = concatenated_ranges(first_cell_of_row[second], columns)
    differences = abs(balance[:, cell] - balance[:, rival]).sum(axis=0)
    is_alike = (np.bincount(pair, differences) == 0)[pair]
    return pair[is_alike], cell[is_alike], rival[is_alike]

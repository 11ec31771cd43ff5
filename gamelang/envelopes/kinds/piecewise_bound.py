"""Lower bounds on φ(q), the value of the game in which P2 must play q in one state s and is free elsewhere.

A *breakpoint* is a rate c and a bias h for which P1 has a strategy f whose advantage, r − cτ + P h − h, is nowhere
negative outside s. If one of P1's actions in s has no negative advantage against q either, then φ(q) ≥ c. So the set
{q: φ(q) < c} lies in the polytope M q < 0, where M is the matrix of advantages in s.

Along the *segment* between two breakpoints, mix their c, h and f in the ratio 1 − t to t. Then M is linear in t. The
advantage outside s is quadratic, so it falls below 0 by no more than its middle Bernstein coefficient. Writing q as
(1 − t)² q + 2t(1 − t) q + t² q makes a linear program of the whole segment, whose error shrinks as the square of the
segment's length.
"""

from bisect import insort
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.restricted_game import make_absorbing, solve_within
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.lp import LinearProgram
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.newton import iterate, warm_start
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.support.progress import Deadline

_TERMS = 3  # of a quadratic in Bernstein form
_MOST_NONZEROS = 3 * 10**6  # in the linear program
_MOST_ROUNDS = 30  # of strategy improvement


class Breakpoint(NamedTuple):
    """A rate that P1 is proved to secure outside s.

    Attributes:
        rate: The rate c.
        bias: [state], the bias h.
        f: P1's strategy, over its state-action pairs.
        advantage: [cell], r − cτ + P h − h, rounded down.
    """

    rate: float
    bias: np.ndarray
    f: np.ndarray
    advantage: np.ndarray


class Relaxation(NamedTuple):
    """The solution of the linear program. Its actions are indices into `PiecewiseBound.actions`.

    Attributes:
        bound: A proved lower bound on the mean of (φ − ρ) τ, over every split of q.
        prices: [P2's action]. Their mean is such a bound for any mixed action that plays only actions that q does.
        mass: [action, segment, P2's action], the split of q that the program chose.
        cost: [action, segment], what the program charges for that mass.
    """

    bound: float
    prices: np.ndarray
    mass: np.ndarray
    cost: np.ndarray

    def used_segments(self) -> list[list[int]]:
        """Returns the [action, segment] that have any mass."""
        return np.argwhere(self.mass.any(axis=2)).tolist()


class PiecewiseBound:
    """A lower bound on φ that improves as breakpoints are added.

    Args:
        problem: The game, in `Units`.
        state: The state s.
        floor: A lower bound on the game's value.
        bias: [state], a warm start.

    Attributes:
        breakpoints: In order of rate. Segment k lies below breakpoint k, and the last segment above them all.
        actions: int [action], one of P1's actions in s for each distinct row of durations. P1's action matters to a
            split only through the time that it takes.
        durations: [action, P2's action], those rows.
    """

    def __init__(self, problem: Problem, state: int, floor: float, bias: np.ndarray) -> None:
        self._problem = problem
        self._state = state
        self._floor = floor
        self._first_bias = bias
        self._duration = np.ones(len(problem.reward)) if problem.duration is None else problem.duration

        dynamics = problem.dynamics
        self._cells = slice(dynamics.cell_start[state], dynamics.cell_start[state + 1])
        durations_in_state = self._duration[self._cells].reshape(dynamics.rows[state], -1)
        self._shape = durations_in_state.shape
        self.durations, self.actions = np.unique(durations_in_state, axis=0, return_index=True)

        self.breakpoints: list[Breakpoint] = []
        self._shortfalls: dict[tuple[float, float], float] = {}

    def add_breakpoint(self, rate: float, tolerance: float, deadline: Deadline) -> bool:
        """Tries to add a breakpoint at most `tolerance` below `rate`, and returns whether it did.

        The bias and the strategy come from the game that ends in s and pays `rate` from then on. The breakpoint's rate
        is then computed from them, so it holds however roughly that game was solved.
        """
        if not self._has_room(len(self.breakpoints) + 1):
            return False
        nearest = min(self.breakpoints, key=lambda point: abs(point.rate - rate), default=None)
        first_bias = self._first_bias if nearest is None else nearest.bias
        bias, f = _solve_for_bias(self._game_ending_in_state(rate), first_bias, rate, tolerance / 2, deadline)

        surplus = self._reward_plus_bias_change(bias, rate)
        secured = self._mean_outside(f, surplus) / self._mean_outside(f, self._duration)
        proved = float(secured.min(initial=rate))
        if not proved >= rate - tolerance or any(point.rate == proved for point in self.breakpoints):
            return False
        new_point = Breakpoint(proved, bias, f, surplus - proved * self._duration)
        insort(self.breakpoints, new_point, key=lambda point: point.rate)
        return True

    def _game_ending_in_state(self, rate: float) -> Problem:
        problem = self._problem
        reward = problem.reward.copy()
        reward[self._cells] = rate * self._duration[self._cells]
        is_state = np.arange(len(problem.dynamics.rows)) == self._state
        return replace(make_absorbing(problem, is_state), reward=reward)

    def _reward_plus_bias_change(self, bias: np.ndarray, rate: float) -> np.ndarray:
        """Returns [cell]: r + P h − h, less the rounding error of this sum and of the sums that use it."""
        dynamics = self._problem.dynamics
        reward = self._problem.reward
        state_of_outcome = group_of_items(dynamics.outcome_start[dynamics.cell_start])
        terms = dynamics.probability * (bias[dynamics.successor] - bias[state_of_outcome])
        change = np.add.reduceat(terms, dynamics.outcome_start[:-1])

        size_of_change = np.add.reduceat(np.abs(terms), dynamics.outcome_start[:-1])
        size = size_of_change + np.abs(reward) + max(abs(rate), 1.0) * self._duration
        operations = np.diff(dynamics.outcome_start) + dynamics.rows.max() + dynamics.columns.max() + 8
        return reward + change - operations * EPSILON * size

    def relax(self, q: np.ndarray, rate: float, deadline: Deadline) -> Relaxation | None:
        """Bounds the least mean of (φ − ρ) τ over the splits of q, by a linear program.

        A variable is the mass for one of `actions`, a segment, a Bernstein term and one of P2's actions. The masses
        add up to q, and each (action, segment) obeys that segment's constraints.

        Args:
            q: P2's mixed action in s.
            rate: The rate ρ.
            deadline: When to give up.

        Returns:
            The solution, or None if the program is too large or was not solved.
        """
        if not self._has_room(len(self.breakpoints)):
            return None
        levels, constraints = self._segments(played=q > 0)
        cost = (levels[None, :, :, None] - rate) * self.durations[:, None, None, :]
        constraints = np.tile(constraints, (len(self.actions), 1, 1, 1))
        solution = _split_program(q, cost, constraints).solve(deadline)
        if not solution.optimal:
            return None

        prices = _dual_prices(q, cost, constraints, multipliers=np.maximum(-solution.duals[len(q) :], 0))
        # Rescale the masses, so that they add up to q beyond the solver's tolerance.
        mass = np.maximum(solution.x, 0).reshape(cost.shape)
        total = mass.sum(axis=(0, 1, 2))
        mass[0, -1, 0] += total == 0
        mass *= q / np.where(total > 0, total, 1)
        return Relaxation(float(prices @ q), prices, mass.sum(axis=2), (mass * cost).sum(axis=(2, 3)))

    def _has_room(self, breakpoints: int) -> bool:
        nonzeros = (breakpoints + 1) * len(self.actions) * 4 * np.prod(self._shape)
        return bool(nonzeros <= _MOST_NONZEROS)

    def _segments(self, played: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Describes every segment. P2's actions outside the mask `played` get no mass, so they are left out.

        Returns:
            Lower bounds on φ [segment, term], and the constraints [segment, row, term, P2's action] that are at most 0.
            Each row is scaled to a greatest entry of 1. The last segment has no constraints.
        """
        levels = [[self._floor] * _TERMS]
        ends = [(point, point) for point in self.breakpoints[:1]]
        for low, high in pairwise(self.breakpoints):
            shortfall = self._shortfall(low, high)
            if shortfall < high.rate - low.rate:
                levels.append([low.rate, (low.rate + high.rate) / 2 - shortfall, high.rate])
                ends.append((low, high))
            else:  # a flat segment at the lower rate loses less
                levels.append([low.rate] * _TERMS)
                ends.append((high, high))
        if self.breakpoints:
            levels.append([self.breakpoints[-1].rate] * _TERMS)

        # M(t) q ≤ 0 is multiplied by 1 − t and by t, which makes each product a combination of two terms.
        rows, columns = self._shape
        products = np.zeros((len(levels), 2, rows, _TERMS, columns))
        for segment, (start, end) in enumerate(ends):
            at_start = start.advantage[self._cells].reshape(rows, columns)
            at_end = end.advantage[self._cells].reshape(rows, columns)
            products[segment, 0, :, 0] = at_start
            products[segment, 0, :, 1] = at_end / 2
            products[segment, 1, :, 1] = at_start / 2
            products[segment, 1, :, 2] = at_end

        constraints = products.reshape(len(levels), 2 * rows, _TERMS, columns) * played
        greatest = np.abs(constraints).max(axis=(2, 3), keepdims=True)
        return np.array(levels), constraints / np.maximum(greatest, 1e-300)

    def _shortfall(self, low: Breakpoint, high: Breakpoint) -> float:
        """Returns how far the middle Bernstein coefficient of the rate that P1 secures outside s falls short."""
        key = (low.rate, high.rate)
        if key not in self._shortfalls:
            middle = (self._mean_outside(low.f, high.advantage) + self._mean_outside(high.f, low.advantage)) / 2
            time = np.minimum(self._mean_outside(low.f, self._duration), self._mean_outside(high.f, self._duration))
            self._shortfalls[key] = -float((middle / time).min(initial=0.0))
        return self._shortfalls[key]

    def _mean_outside(self, f: np.ndarray, per_cell: np.ndarray) -> np.ndarray:
        """Returns the mean of `per_cell` under f, against each of P2's state-action pairs outside s."""
        dynamics = self._problem.dynamics
        row, column = cell_state_actions(dynamics)
        is_outside = group_of_items(dynamics.column_start) != self._state
        return np.bincount(column, f[row] * per_cell)[is_outside]


def _split_program(q: np.ndarray, cost: np.ndarray, constraints: np.ndarray) -> LinearProgram:
    """Builds the linear program. Its first rows say that the masses add up to q.

    Args:
        q: P2's mixed action.
        cost: [action, segment, term, P2's action], for each variable.
        constraints: [action × segment, row, term, P2's action].
    """
    from scipy.sparse import csc_array

    blocks, rows_per_block = constraints.shape[:2]
    inequalities = blocks * rows_per_block
    variable = np.arange(cost.size).reshape(blocks, 1, _TERMS, len(q))
    row = len(q) + np.arange(inequalities).reshape(blocks, rows_per_block, 1, 1)

    is_nonzero = constraints != 0
    values = np.append(constraints[is_nonzero], np.ones(cost.size))
    rows = np.append(np.broadcast_to(row, constraints.shape)[is_nonzero], variable % len(q))
    columns = np.append(np.broadcast_to(variable, constraints.shape)[is_nonzero], variable)

    program = LinearProgram(np.append(q, np.full(inequalities, -np.inf)), np.append(q, np.zeros(inequalities)))
    program.add_columns(cost.ravel(), csc_array((values, (rows, columns)), (len(q) + inequalities, cost.size)))
    return program


def _dual_prices(q: np.ndarray, cost: np.ndarray, constraints: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """Returns prices whose mean under q is at most the value of `_split_program`, by Lagrangian relaxation.

    Claim: it holds for any non-negative multipliers. With the penalties added, a unit of mass on one of P2's actions
    costs at least the least cost among that action's variables.
    """
    blocks, rows_per_block = constraints.shape[:2]
    cost = cost.reshape(blocks, _TERMS, len(q))
    penalties = multipliers.reshape(blocks, rows_per_block, 1, 1) * constraints
    rounding_error = (rows_per_block + 4) * EPSILON * (np.abs(penalties).sum(axis=1) + np.abs(cost) + 1)
    return np.asarray((cost + penalties.sum(axis=1) - rounding_error).min(axis=(0, 1)))


def _solve_for_bias(
    ending: Problem, bias: np.ndarray, rate: float, tolerance: float, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a bias that gives every state of the game `ending` the same rate, and P1's strategy for it.

    Bounds on the value do not suffice, since the last state pins both to `rate` long before the bias is right. Where
    Newton's steps have not found it, P1's strategy is fixed while P2 responds, and then improved (Hoffman and Karp).
    """
    newton = iterate(ending, tolerance / 2, deadline, warm_start(bias))
    estimate = newton.estimate
    f = newton.strategies[0] if newton.lower[0] >= rate - tolerance else None
    for _ in range(_MOST_ROUNDS):
        greedy = iterate(ending, np.inf, deadline, estimate)
        if greedy.upper[0] - greedy.lower[0] <= tolerance or deadline.passed:
            break
        if greedy.lower[0] >= rate - tolerance:
            f = greedy.strategies[0]
        elif f is None:
            from_anywhere = replace(ending, start=np.full(len(bias), 1 / len(bias)))
            f = solve_within(from_anywhere, tolerance / len(bias), deadline).strategies[0]
        estimate = iterate(fix_strategy(ending, 0, f), tolerance / 4, deadline, estimate).estimate
    return greedy.estimate.bias, greedy.strategies[0]

"""Lower bounds on φ(q), the value of the game in which P2 must play q in one state s and is free elsewhere.

A *rung* is a rate c and a bias h for which P1 has a strategy f that makes r − cτ + P h − h nowhere negative outside s.
If one of P1's actions does the same in s against q, then φ(q) ≥ c. So {q: φ(q) < c} lies in a polytope, M q < 0.

Between two rungs, mix their c, h and f in the ratio 1 − t to t. Then M is linear in t and the advantage outside s is
quadratic, so it falls below 0 by no more than its middle Bernstein coefficient. Writing q as (1 − t)² q + 2t(1 − t) q +
t² q makes a linear program of the whole step, whose error shrinks as the square of the distance between the rungs.
"""

from bisect import insort
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.restricted_game import ending_in, solve_within
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.lp import LinearProgram
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.newton import iterate, warm_start
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.support.progress import Deadline

_MOST_NONZEROS = 3 * 10**6
_MOST_ROUNDS = 30


class Breakpoint(NamedTuple):
    rate: float
    bias: np.ndarray
    f: np.ndarray
    advantage: np.ndarray  # [cell], rounded down


class Relaxed(NamedTuple):
    """A split of q among the steps of a ladder, and a true lower bound on the mean of (φ − ρ) τ over every split."""

    bound: float
    mass: np.ndarray  # [P1's action in `PiecewiseBound.actions`, step, P2's action]
    cost: np.ndarray  # [action, step]: what the relaxation charges for that mass


class PiecewiseBound:
    """Step k lies below rung k, and the last above them all. The problem is in `Units`; `floor` bounds its value."""

    def __init__(self, problem: Problem, state: int, floor: float, bias: np.ndarray) -> None:
        self._problem, self._state, self._floor, self._bias = problem, state, floor, bias
        dynamics = problem.dynamics
        self._cells = slice(dynamics.cell_start[state], dynamics.cell_start[state + 1])
        self._duration = np.ones(len(problem.reward)) if problem.duration is None else problem.duration
        # P1's action matters to a mixture only through the time that it takes.
        own = self._duration[self._cells].reshape(dynamics.rows[state], -1)
        self.durations, self.actions = np.unique(own, axis=0, return_index=True)
        self._shape = own.shape
        self.rungs: list[Breakpoint] = []
        self._dips: dict[tuple[float, float], float] = {}

    def add(self, rate: float, tolerance: float, deadline: Deadline) -> bool:
        """Solves the game that ends in s, and pays `rate` from then on. Says whether that proved nearly the rate."""
        if not self._has_room(len(self.rungs) + 1):
            return False
        problem, dynamics, cells = self._problem, self._problem.dynamics, self._cells
        reward = problem.reward.copy()
        reward[cells] = rate * self._duration[cells]
        ending = replace(ending_in(problem, np.arange(len(dynamics.rows)) == self._state), reward=reward)
        nearest = min(self.rungs, key=lambda rung: abs(rung.rate - rate), default=None)
        bias, f = _equalised(ending, self._bias if nearest is None else nearest.bias, rate, tolerance / 2, deadline)
        terms = dynamics.probability * (
            bias[dynamics.successor] - bias[group_of_items(dynamics.outcome_start[dynamics.cell_start])]
        )
        change, size = (np.add.reduceat(each, dynamics.outcome_start[:-1]) for each in (terms, np.abs(terms)))
        operations = np.diff(dynamics.outcome_start) + dynamics.rows.max() + dynamics.columns.max() + 8
        surplus = (
            problem.reward
            + change
            - operations * EPSILON * (size + np.abs(problem.reward) + max(abs(rate), 1.0) * self._duration)
        )
        earned, time = self._elsewhere(f, surplus), self._elsewhere(f, self._duration)
        proved = float((earned / time).min(initial=rate))
        if not proved >= rate - tolerance or any(rung.rate == proved for rung in self.rungs):
            return False
        insort(self.rungs, Breakpoint(proved, bias, f, surplus - proved * self._duration), key=lambda rung: rung.rate)
        return True

    def relax(self, q: np.ndarray, rate: float, deadline: Deadline) -> Relaxed | None:
        """A variable is a mass for one of P1's actions, a step, a Bernstein term and one of P2's actions."""
        from scipy.sparse import csc_array

        if not self._has_room(len(self.rungs)):
            return None
        levels, blocks = self._steps(q > 0)
        cost = (levels[None, :, :, None] - rate) * self.durations[:, None, None, :]
        variable = np.arange(cost.size).reshape(-1, 1, 3, len(q))
        blocks = np.tile(blocks, (len(self.actions), 1, 1, 1))
        row = np.arange(blocks.shape[0] * blocks.shape[1]).reshape(*blocks.shape[:2], 1, 1)
        rows, columns = (np.broadcast_to(each, blocks.shape)[blocks != 0] for each in (len(q) + row, variable))
        rows, columns = np.append(rows, variable % len(q)), np.append(columns, variable)
        matrix = csc_array(
            (np.append(blocks[blocks != 0], np.ones(cost.size)), (rows, columns)), (len(q) + row.size, cost.size)
        )
        program = LinearProgram(np.append(q, np.full(row.size, -np.inf)), np.append(q, np.zeros(row.size)))
        program.add_columns(cost.ravel(), matrix)
        solution = program.solve(deadline)
        if not solution.optimal:
            return None
        penalties = np.maximum(-solution.duals[len(q) :], 0).reshape(row.shape) * blocks
        rounding = (
            (blocks.shape[1] + 4) * EPSILON * (np.abs(penalties).sum(axis=1) + np.abs(cost).reshape(-1, 3, len(q)) + 1)
        )
        prices = (cost.reshape(-1, 3, len(q)) + penalties.sum(axis=1) - rounding).min(axis=(0, 1))
        mass = np.maximum(solution.x, 0).reshape(cost.shape)
        total = mass.sum(axis=(0, 1, 2))
        mass[0, -1, 0] += total == 0
        mass *= q / np.where(total > 0, total, 1)  # so that the parts add up to q beyond the solver's tolerance
        return Relaxed(float(prices @ q), mass.sum(axis=2), (mass * cost).sum(axis=(2, 3)))

    def _has_room(self, rungs: int) -> bool:
        return bool((rungs + 1) * len(self.actions) * 4 * np.prod(self._shape) <= _MOST_NONZEROS)

    def _steps(self, played: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lower bounds on φ [step, term], and the constraints [step, row, term, P2's action] that are at most 0.

        Actions outside the mask `played` get no mass, so their coefficients are left out.
        """
        rows, columns = self._shape
        levels, blocks = [[self._floor] * 3], np.zeros((len(self.rungs) + 1, 2, rows, 3, columns))
        ends = [(rung, rung) for rung in self.rungs[:1]]
        for low, high in pairwise(self.rungs):
            dip = self._dip(low, high)
            smooth = dip < high.rate - low.rate  # if not, a flat step at the lower rate loses less
            levels.append([low.rate, (low.rate + high.rate) / 2 - dip, high.rate] if smooth else [low.rate] * 3)
            ends.append((low if smooth else high, high))
        levels += [[rung.rate] * 3 for rung in self.rungs[-1:]]
        for step, rungs in enumerate(ends):
            first, second = (rung.advantage[self._cells].reshape(rows, columns) for rung in rungs)
            blocks[step, 0, :, 0], blocks[step, 0, :, 1] = first, second / 2
            blocks[step, 1, :, 1], blocks[step, 1, :, 2] = first / 2, second
        joined = blocks.reshape(len(levels), 2 * rows, 3, columns) * played
        return np.array(levels), joined / np.maximum(np.abs(joined).max(axis=(2, 3), keepdims=True), 1e-300)

    def _dip(self, low: Breakpoint, high: Breakpoint) -> float:
        """How far the middle Bernstein coefficient of the rate that P1 secures outside s falls short."""
        key = low.rate, high.rate
        if key not in self._dips:
            middle = (self._elsewhere(low.f, high.advantage) + self._elsewhere(high.f, low.advantage)) / 2
            time = np.minimum(self._elsewhere(low.f, self._duration), self._elsewhere(high.f, self._duration))
            self._dips[key] = -float((middle / time).min(initial=0.0))
        return self._dips[key]

    def _elsewhere(self, f: np.ndarray, per_cell: np.ndarray) -> np.ndarray:
        """The mean under f, against each of P2's slots outside s."""
        dynamics = self._problem.dynamics
        row, column = cell_state_actions(dynamics)
        return np.bincount(column, f[row] * per_cell)[group_of_items(dynamics.column_start) != self._state]


def _equalised(
    ending: Problem, bias: np.ndarray, rate: float, tolerance: float, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray]:
    """A bias that gives every state the same rate, and P1's strategy for it.

    Bounds on the value do not suffice, since the last state pins both to `rate` long before the bias is right. Where
    Newton's steps have not found it, P1's strategy is held while P2 replies, and then improved (Hoffman and Karp).
    """
    found = iterate(ending, tolerance / 2, deadline, warm_start(bias))
    estimate, f = found.estimate, found.strategies[0] if found.lower[0] >= rate - tolerance else None
    for _ in range(_MOST_ROUNDS):
        greedy = iterate(ending, np.inf, deadline, estimate)
        if greedy.upper[0] - greedy.lower[0] <= tolerance or deadline.passed:
            break
        if greedy.lower[0] >= rate - tolerance:
            f = greedy.strategies[0]
        elif f is None:
            anywhere = replace(ending, start=np.full(len(bias), 1 / len(bias)))
            f = solve_within(anywhere, tolerance / len(bias), deadline).strategies[0]
        estimate = iterate(fix_strategy(ending, 0, f), tolerance / 4, deadline, estimate).estimate
    return greedy.estimate.bias, greedy.strategies[0]

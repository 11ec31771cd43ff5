"""Bounds the values of a decision problem, in which one player at most has choices."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem, exchange_players
from gamelang.solvers.shapley import START_ROUNDING
from gamelang.solvers.total.decimals import bound_in_decimals
from gamelang.solvers.total.iteration import Iteration
from gamelang.solvers.total.reduction import FinitePart, Reduction, with_reward_error
from gamelang.support.progress import Deadline


@dataclass(frozen=True, eq=False)
class Bound:
    """A lower or an upper bound on the value of every state.

    Attributes:
        side: -1 for a lower bound, and 1 for an upper bound.
        values: [state], which may be infinite.
        strategy: A stationary strategy, where one attains the bound: P1's for a lower bound, and P2's for an upper.
    """

    side: int
    values: np.ndarray
    strategy: np.ndarray

    def at(self, start: np.ndarray) -> float:
        """Returns the bound on the value from a distribution of the first state."""
        values = self.values[start > 0]
        if (values == self.side * np.inf).any():
            return self.side * np.inf
        weighted = start[start > 0] * values
        if len(values) == 1 or np.isinf(values).any():
            return float(weighted.sum())
        return float(weighted.sum() + self.side * START_ROUNDING * np.abs(weighted).sum())


class DecisionProblem:
    """Bounds the values of a problem in which at most one player has choices. That player's strategy is pure."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._sign = -1 if problem.dynamics.columns.max() > 1 else 1
        self._problem = exchange_players(problem) if self._sign < 0 else problem
        self._deadline = deadline
        self._reductions: dict[int, Reduction] = {}
        self._iterations: dict[tuple[Reduction, bytes], Iteration] = {}

    def bound(self, side: int, precise: bool = False, looseness: float = 0.0) -> Bound:
        """Proves a lower bound (`side` -1) or an upper bound (1).

        Args:
            side: Which bound.
            precise: Whether to go on in decimal arithmetic, which is slow, from where the last call left off.
            looseness: The relative error to allow for in each stage, beyond rounding.
        """
        own_side = side * self._sign
        reduction = self._reduction(own_side)
        part = reduction.finite_part(own_side)
        iteration = self._iteration(reduction, part)
        repair = partial(reduction.repair, part=part)

        values = None
        if precise:
            repair(iteration.choice)
            dynamics = reduction.merged.dynamics
            values = bound_in_decimals(dynamics, part, reduction.idle_worth, own_side, iteration.choice, self._deadline)
        else:
            if_needed = repair if reduction.has_loops else None
            unproved = iteration.prove(part.reward, own_side, self._deadline, looseness, repair=if_needed)
            values = iteration.values
            if unproved.any():
                repair(iteration.choice)
                values = np.where(unproved, _constant_bound(reduction.merged, part, own_side), values)
        if values is None:
            values = np.full(len(part.known), own_side * np.inf)

        values = self._sign * reduction.per_state(np.where(part.is_open, values, part.known)) + 0.0
        if own_side > 0:
            return Bound(side, values, np.ones(len(values)))
        strategy = np.zeros(len(self._problem.reward))
        strategy[reduction.policy(iteration.choice, part)] = 1.0
        return Bound(side, values, strategy)

    def is_unattained(self) -> bool:
        """Returns whether the chooser can gain any amount from the start and still end play, as it must."""
        reduction = self._reduction(-1)
        is_start = self._problem.start > 0
        if not reduction.unattained[is_start].any():
            return False
        return bool((reduction.per_state(reduction.finite_part(-1).known)[is_start] > -np.inf).all())

    def has_unsettled_total(self) -> bool:
        """Returns whether the bounds from the start differ for want of a limit, or of a well-defined expectation."""
        lower, upper = (
            self._reduction(side).per_state(self._reduction(side).finite_part(side).known) for side in (-1, 1)
        )
        is_start = self._problem.start > 0
        return bool((lower != upper)[is_start].any() or {-np.inf, np.inf} <= set(lower[is_start].tolist()))

    def _reduction(self, side: int) -> Reduction:
        key = 0 if self._problem.rounding_error is None else side
        if key not in self._reductions:
            self._reductions[key] = Reduction(with_reward_error(self._problem, side), self._deadline)
        return self._reductions[key]

    def _iteration(self, reduction: Reduction, part: FinitePart) -> Iteration:
        """Returns the search on the open states. One bound starts from the other, if they have the same states."""
        key = (reduction, np.packbits(part.is_open).tobytes())
        if key not in self._iterations:
            self._iterations[key] = Iteration(reduction.merged.dynamics, part.is_open, 1.0, reduction.idle_worth)
        return self._iterations[key]


def _constant_bound(problem: Problem, part: FinitePart, side: int) -> float:
    """Returns a bound that needs no search. It is finite where rewards of its sign are paid only as play ends.

    Claim: play ends at most once. So if no cell pays more than c times its chance of ending play, nor does the total.
    """
    dynamics = problem.dynamics
    ending = np.where(part.is_open[dynamics.successor], 0.0, dynamics.probability)
    chance = np.add.reduceat(ending, dynamics.outcome_start[:-1])
    counts = part.is_open[group_of_items(dynamics.cell_start)] & (part.reward > -np.inf) & (side * part.reward > 0)
    with np.errstate(divide="ignore", over="ignore"):
        most = float((side * part.reward[counts] / chance[counts]).max(initial=0.0))
    return side * most * (1 + (int(np.diff(dynamics.outcome_start).max()) + 8) * EPSILON)


def tighter(old: Bound, new: Bound, start: np.ndarray) -> Bound:
    """Returns the bound that is tighter from the start."""
    return new if new.side * new.at(start) <= old.side * old.at(start) else old

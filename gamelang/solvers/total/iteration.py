"""Searches for values that pass the test of `bellman`, by modified policy iteration.

Each round sweeps the strongly connected components in order. Those that pass, up to the first that fails, are final.
For the others, the round then solves the linear equations of the chosen cells.
"""

import zlib
from collections.abc import Callable
from functools import cached_property

import numpy as np

from gamelang.model.dynamics import Dynamics, read_only
from gamelang.solvers.total.bellman import Bellman, Components, chosen_chain, sweep_components
from gamelang.solvers.total.linear import ordered_components, solve_by_components
from gamelang.support.progress import Deadline

_LEAK = 1e-13  # keeps the equations regular where the chosen cells never end play
_CANCELLED = 1e-9  # a value that a step shrinks by this factor is probably 0, which only 0 itself can prove
_MOST_ROUNDS = 1000
_MOST_STALLS = 8
_ROUNDS_PER_STALL = 12  # that change the choices, since those can do good for long before the residual shrinks

# Slow sweeps that a component may have. They are worth it only where a round has much other work to do.
_FEW_OUTCOMES = 10_000
_LEAST_PATIENCE = 2
_FIRST_PATIENCE = 60


class Iteration:
    """The search for bounds on the values of a turn-based game or a decision problem.

    Args:
        dynamics: The actions and the transitions.
        is_open: bool [state], the states to solve for. The others are worth 0.
        discount: 1 for a plain total.
        idle_worth: The worth of a cell that pays nothing and never leaves its state.

    Attributes:
        values: [state], the estimate, from which the next search starts.
        choice: int64 [state], a cell. Where a bound is proved, the cells of the player whom it favours attain it.
    """

    def __init__(self, dynamics: Dynamics, is_open: np.ndarray, discount: float = 1.0, idle_worth: float = 0.0) -> None:
        self._dynamics = dynamics
        self._is_open = is_open
        self._discount = discount
        self._idle_worth = idle_worth
        self.values = np.zeros(len(is_open))
        self.choice = np.array(dynamics.cell_start[:-1])

    @cached_property
    def components(self) -> Components:
        """The strongly connected components of the open states."""
        return ordered_components(self._dynamics, self._is_open, for_sweeps=True)

    def prove(
        self,
        reward: np.ndarray,
        side: int,
        deadline: Deadline,
        looseness: float = 0.0,
        most_rounds: int = _MOST_ROUNDS,
        repair: Callable[[np.ndarray], None] | None = None,
    ) -> np.ndarray:
        """Moves `values` until they are a bound, time runs out or progress stalls.

        Args:
            reward: [cell].
            side: -1 for a lower bound, and 1 for an upper bound.
            deadline: When to give up.
            looseness: The relative error to allow for in each stage, beyond rounding.
            most_rounds: How many rounds to try.
            repair: Changes `choice` in place so that play ends, before each solution of the equations.

        Returns:
            bool [state], the states whose value is not proved.
        """
        self.values[~np.isfinite(self.values)] = 0.0
        reward = read_only(reward, np.float64)
        steps = np.zeros(len(self.values))
        bellman = Bellman(
            reward, float(side), self._discount, self._idle_worth, looseness, self.values, self.choice, steps
        )
        components = self.components
        patience = self._first_patience()
        watch = _Stalls()
        first_open = 0
        for round_number in range(most_rounds):
            first_open = self._sweep(bellman, first_open, patience, round_number % 4 != 3, deadline)
            patience = _LEAST_PATIENCE
            unproved = np.zeros(len(self.values), bool)
            unproved[components.states[components.start[first_open] :]] = True
            if not unproved.any() or deadline.passed or not np.isfinite(self.values).all():
                break

            if repair:
                repair(self.choice)
            chain, leak, change = chosen_chain(self._dynamics, bellman, unproved)
            if watch.has_stalled(first_open, float(np.abs(change).sum()), self.choice):
                break
            solve_by_components(chain, leak + _LEAK, change, unproved, deadline)
            self.values += change
            self.values[np.abs(self.values) < _CANCELLED * np.abs(change)] = 0.0
        return unproved

    def _first_patience(self) -> int:
        """Returns how many slow sweeps a component may have in the first round."""
        if len(self._dynamics.successor) <= _FEW_OUTCOMES:
            return _LEAST_PATIENCE
        # After an earlier search the choices are right, so one solution of the equations beats many long sweeps.
        sizes = np.diff(self.components.start)
        if self.values.any() and 2 * sizes.max(initial=0) > sizes.sum():
            return _LEAST_PATIENCE
        return _FIRST_PATIENCE

    def _sweep(self, bellman: Bellman, first: int, patience: int, forwards: bool, deadline: Deadline) -> int:
        """Sweeps the components from `first` on. Returns the first that has not passed, or their count."""
        count = len(self.components.start) - 1
        first_failed = count
        while first < count:
            failed, first = sweep_components(self._dynamics, bellman, self.components, first, patience, forwards)
            if failed >= 0:
                first_failed = min(first_failed, failed)
                patience = 0
            if first < count and deadline.passed:
                break
        return min(first_failed, first)


class _Stalls:
    """Counts the rounds since a component last passed, or the residual last halved."""

    def __init__(self) -> None:
        self._count = 0.0
        self._first_open = -1
        self._least_residual = np.inf
        self._checksum = 0

    def has_stalled(self, first_open: int, residual: float, choice: np.ndarray) -> bool:
        """Records a round, and returns whether to give up."""
        checksum = zlib.crc32(choice.data)
        if first_open > self._first_open or residual < self._least_residual / 2:
            self._count = 0.0
            self._least_residual = residual
        else:
            self._count += 1 if checksum == self._checksum else 1 / _ROUNDS_PER_STALL
        self._first_open = first_open
        self._checksum = checksum
        return self._count >= _MOST_STALLS or not residual < np.inf

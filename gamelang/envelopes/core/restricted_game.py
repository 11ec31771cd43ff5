"""The game in which P2 is held to a stationary strategy in some states, and is free in the others."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import group_of_items, make_dynamics, read_only
from gamelang.solvers.graphs import end_components
from gamelang.solvers.play import Play
from gamelang.solvers.problem import Problem, Solution, fix_strategy, is_small
from gamelang.solvers.refine import solve_precisely
from gamelang.solvers.solve import solve
from gamelang.support import jit
from gamelang.support.progress import Deadline

_INTERPRETED_WORK = 10_000
_NEAR_WINDOW = 10
_ROUGH = 1e-4


class Saddle(NamedTuple):
    """From `start`, g agrees with the frequencies and holds P1 to the upper end; f earns the lower against all such."""

    f: np.ndarray
    g: np.ndarray
    start: np.ndarray


class Solved(NamedTuple):
    bracket: Bracket
    saddle: Saddle
    bias: np.ndarray


def solve_within(problem: Problem, width: float, deadline: Deadline, bias: np.ndarray | None = None) -> Solution:
    """Solves a problem in `Units` until the bracket is about `width` wide, also if some rates lie far from [0, 1]."""
    least, greatest = problem.rates
    if max(-least, greatest) <= _NEAR_WINDOW:
        return solve(problem, width / max(greatest - least, 1.0), deadline, bias)
    return solve_precisely(problem, width / 2, deadline, bias)


class RestrictedGame:
    """`held` is a mask of states. Every strategy covers all of its player's slots."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._work = problem, 0

    def solve(
        self,
        g: np.ndarray,
        held: np.ndarray,
        tolerance: float,
        deadline: Deadline,
        *,
        start: np.ndarray | None = None,
        bias: np.ndarray | None = None,
    ) -> Solved:
        """`start` has a weight for each state. Unless one is positive, play starts where the problem does."""
        start = start / start.sum() if start is not None and start.any() else self.problem.start
        with self.kernels():
            found = solve_within(
                fix_strategy(replace(self.problem, start=start), 1, g, held), tolerance, deadline, bias
            )
        f, free = found.strategies
        return Solved(found.bracket, Saddle(f, self._completed(g, held, free), start), found.bias)

    def optimal_play(self, g: np.ndarray, held: np.ndarray, deadline: Deadline) -> Play:
        """What nearly optimal strategies meet, for a problem in any units."""
        with self.kernels():
            f, free = solve_precisely(fix_strategy(self.problem, 1, g, held), _ROUGH, deadline).strategies
            return Play.of(self.problem, (f, self._completed(g, held, free)))

    def among(self, g: np.ndarray, shares: np.ndarray, tolerance: float, deadline: Deadline) -> Solved:
        """P2 is held in the states that have a share, and P1 may start in any of them.

        If play from the anchor can reach them all, then P1 can go back and try again until it reaches the best.
        """
        held = shares > 0
        with self.kernels():
            entries = self._classes(g, held)
            if len(entries) < 2:
                return self.solve(g, held, tolerance, deadline, start=shares)
            found = solve_within(with_entrance(fix_strategy(self.problem, 1, g, held), entries), tolerance, deadline)
        f, choice = np.split(found.strategies[0], [-len(entries)])
        saddle = Saddle(f, self._completed(g, held, found.strategies[1][:-1]), np.bincount(entries, choice, len(held)))
        return Solved(found.bracket, saddle, found.bias[:-1])

    def kernels(self) -> AbstractContextManager[None]:
        """For one solve. A small game runs as plain Python until that has cost as much as importing Numba would."""
        self._work += len(self.problem.dynamics.successor)
        return jit.interpreted(is_small(self.problem.dynamics) and self._work <= _INTERPRETED_WORK)

    def _classes(self, g: np.ndarray, held: np.ndarray) -> np.ndarray:
        """A state of each greatest set of held states that P1 can stay in and move around. Each set has one value."""
        dynamics = ending_in(fix_strategy(self.problem, 1, g), ~held).dynamics
        component, staying = end_components(dynamics)
        states = group_of_items(dynamics.cell_start)[staying]
        states = states[held[states]]
        return states[np.unique(component[states], return_index=True)[1]]

    def _completed(self, g: np.ndarray, held: np.ndarray, free: np.ndarray) -> np.ndarray:
        """`free` is P2's strategy in the held game, where a held state has one slot."""
        columns, whole = self.problem.dynamics.columns, g.copy()
        whole[~held.repeat(columns)] = free[~held.repeat(np.where(held, 1, columns))]
        return whole


def ending_in(problem: Problem, ends: np.ndarray) -> Problem:
    """The problem in which play never leaves a state of this mask."""
    dynamics = problem.dynamics
    state = group_of_items(dynamics.outcome_start[dynamics.cell_start])
    successor = read_only(np.where(ends[state], state, dynamics.successor), np.int32)
    return replace(problem, dynamics=dynamics._replace(successor=successor))


def with_entrance(problem: Problem, entries: np.ndarray) -> Problem:
    """The problem that starts in one more state, in which P1 picks one of these states to go to."""
    old, count = problem.dynamics, len(entries)
    dynamics = make_dynamics(
        np.append(old.rows, count),
        np.append(old.columns, 1),
        np.append(old.outcome_start, len(old.successor) + 1 + np.arange(count)),
        np.append(old.successor, entries),
        np.append(old.probability, np.ones(count)),
    )
    cells = np.append(np.arange(len(problem.reward)), old.cell_start[entries])  # one stage counts for nothing
    return replace(
        problem,
        dynamics=dynamics,
        reward=problem.reward[cells],
        duration=None if problem.duration is None else problem.duration[cells],
        rounding_error=None if problem.rounding_error is None else problem.rounding_error[cells],
        start=np.eye(1, len(old.rows) + 1, len(old.rows))[0],
    )

"""Solves the game in which P2 must play a given stationary strategy in some states, and is free in the others."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import group_of_items, make_dynamics, read_only
from gamelang.model.game import Game
from gamelang.solvers.graphs import end_components
from gamelang.solvers.play import RewardStatistics
from gamelang.solvers.problem import Problem, Solution, fix_strategy, is_small
from gamelang.solvers.refine import solve_precisely
from gamelang.solvers.solve import solve
from gamelang.solvers.structure import structure
from gamelang.support import jit
from gamelang.support.progress import Deadline

_MOST_INTERPRETED_OUTCOMES = 10_000  # summed over the solves
_NEAR_WINDOW = 10  # in windows; rates up to this size need no extra precision
_ROUGH_TOLERANCE = 1e-4


class Saddle(NamedTuple):
    """The strategies that prove the two ends of a restricted game's bracket.

    Attributes:
        f: P1's strategy. It earns at least the lower end against every strategy that obeys the restriction.
        g: P2's strategy. It obeys the restriction, and holds P1 to the upper end.
        start: [state], the distribution of the first state.
    """

    f: np.ndarray
    g: np.ndarray
    start: np.ndarray


class RestrictedSolution(NamedTuple):
    """A bracket on a restricted game's value, the strategies that prove it, and the bias [state]."""

    bracket: Bracket
    saddle: Saddle
    bias: np.ndarray


def envelope_start(game: Game) -> np.ndarray:
    """Returns [state]: where play starts for an envelope. That is the anchor, or the game's start if it has none."""
    anchor = structure(game).anchor
    return game.start if anchor is None else np.eye(1, game.states, anchor)[0]


def solve_within(problem: Problem, width: float, deadline: Deadline, bias: np.ndarray | None = None) -> Solution:
    """Solves a problem in `Units` until the bracket is about `width` wide, also if some rates lie far from [0, 1]."""
    least, greatest = problem.rates
    if max(-least, greatest) <= _NEAR_WINDOW:
        return solve(problem, width / max(greatest - least, 1.0), deadline, bias)
    return solve_precisely(problem, width / 2, deadline, bias)


class RestrictedGame:
    """A long-run problem to solve under many restrictions of P2. Strategies cover all of a player's state-actions."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._outcomes_solved = 0

    def solve(
        self,
        g: np.ndarray,
        fixed: np.ndarray,
        tolerance: float,
        deadline: Deadline,
        *,
        start: np.ndarray | None = None,
        bias: np.ndarray | None = None,
    ) -> RestrictedSolution:
        """Solves the game in which P2 must play `g` in some states and is free in the rest.

        Args:
            g: P2's stationary strategy, over its state-action pairs.
            fixed: bool [state], true where P2 must play `g`.
            tolerance: The gap to aim for, in the problem's units.
            deadline: When it passes, the bracket is wider but still true.
            start: [state], weights of the first state. If None or all 0, the problem's own.
            bias: [state], a warm start.
        """
        start = start / start.sum() if start is not None and start.any() else self.problem.start
        with self.kernel_mode():
            problem = fix_strategy(replace(self.problem, start=start), 1, g, fixed)
            solution = solve_within(problem, tolerance, deadline, bias)
        f, free_g = solution.strategies
        saddle = Saddle(f, self._whole_strategy(g, fixed, free_g), start)
        return RestrictedSolution(solution.bracket, saddle, solution.bias)

    def solve_from_best_state(
        self, g: np.ndarray, shares: np.ndarray, tolerance: float, deadline: Deadline
    ) -> RestrictedSolution:
        """Solves the game in which P2 must play `g` where `shares` [state] is positive, and P1 picks a start there.

        If play from the anchor can reach all those states, P1 can go back and try again until it reaches the best.
        """
        fixed = shares > 0
        with self.kernel_mode():
            starts = self._one_state_per_end_component(g, fixed)
            if len(starts) < 2:
                return self.solve(g, fixed, tolerance, deadline, start=shares)
            problem = with_choice_of_start(fix_strategy(self.problem, 1, g, fixed), starts)
            solution = solve_within(problem, tolerance, deadline)

        f, start_choice = np.split(solution.strategies[0], [-len(starts)])
        whole_g = self._whole_strategy(g, fixed, solution.strategies[1][:-1])
        saddle = Saddle(f, whole_g, np.bincount(starts, start_choice, len(fixed)))
        return RestrictedSolution(solution.bracket, saddle, solution.bias[:-1])

    def optimal_play(self, g: np.ndarray, fixed: np.ndarray, deadline: Deadline) -> RewardStatistics:
        """Returns rough statistics of the rewards that nearly optimal strategies meet. Any units will do."""
        with self.kernel_mode():
            problem = fix_strategy(self.problem, 1, g, fixed)
            f, free_g = solve_precisely(problem, _ROUGH_TOLERANCE, deadline).strategies
            return RewardStatistics.of(self.problem, (f, self._whole_strategy(g, fixed, free_g)))

    def kernel_mode(self) -> AbstractContextManager[None]:
        """Returns the context for one solve: plain Python in a small game, until compiling is worth its time."""
        dynamics = self.problem.dynamics
        self._outcomes_solved += len(dynamics.successor)
        return jit.interpreted(is_small(dynamics) and self._outcomes_solved <= _MOST_INTERPRETED_OUTCOMES)

    def _one_state_per_end_component(self, g: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """An end component is a set of fixed states that P1 can stay in and move around, so it has one value."""
        dynamics = make_absorbing(fix_strategy(self.problem, 1, g), ~fixed).dynamics
        component, cell_stays = end_components(dynamics)
        states = group_of_items(dynamics.cell_start)[cell_stays]
        states = states[fixed[states]]
        _, first_of_each = np.unique(component[states], return_index=True)
        return states[first_of_each]

    def _whole_strategy(self, g: np.ndarray, fixed: np.ndarray, free_g: np.ndarray) -> np.ndarray:
        """Merges `g` with `free_g`, P2's strategy in the restricted problem, where a fixed state has one action."""
        columns = self.problem.dynamics.columns
        restricted_columns = np.where(fixed, 1, columns)
        whole = g.copy()
        whole[~fixed.repeat(columns)] = free_g[~fixed.repeat(restricted_columns)]
        return whole


def make_absorbing(problem: Problem, absorbing: np.ndarray) -> Problem:
    """Returns the problem in which play never leaves a state of the mask `absorbing`."""
    dynamics = problem.dynamics
    state_of_outcome = group_of_items(dynamics.outcome_start[dynamics.cell_start])
    successor = np.where(absorbing[state_of_outcome], state_of_outcome, dynamics.successor)
    return replace(problem, dynamics=dynamics._replace(successor=read_only(successor, np.int32)))


def with_choice_of_start(problem: Problem, starts: np.ndarray) -> Problem:
    """Returns the problem that begins in a new last state, from which P1 moves to one of the states `starts`."""
    old = problem.dynamics
    states = len(old.rows)
    dynamics = make_dynamics(
        np.append(old.rows, len(starts)),
        np.append(old.columns, 1),
        np.append(old.outcome_start, len(old.successor) + 1 + np.arange(len(starts))),
        np.append(old.successor, starts),
        np.append(old.probability, np.ones(len(starts))),
    )
    # One stage counts for nothing in the long run, so the new cells copy old ones and leave the range of rates alone.
    cells = np.append(np.arange(len(problem.reward)), old.cell_start[starts])
    return replace(
        problem,
        dynamics=dynamics,
        reward=problem.reward[cells],
        duration=None if problem.duration is None else problem.duration[cells],
        rounding_error=None if problem.rounding_error is None else problem.rounding_error[cells],
        start=np.eye(1, states + 1, states)[0],
    )

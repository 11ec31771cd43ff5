"""Games in which P1 must end play: the part in which it can, and how P2 keeps it from doing so in the rest."""

from dataclasses import replace

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items, group_starts, make_dynamics, outcomes_of
from gamelang.solvers.problem import Problem, normalise_strategy, uniform
from gamelang.solvers.total.mdp import Bound
from gamelang.solvers.total.qualitative import Backwards

_THREAT = 1e-11  # the probability of an action that P2 plays only so that P1's unsafe actions are punished


class SafePart:
    """A game in which unending play is worth -inf, without the actions of P1 that risk it.

    Attributes:
        problem: That game. Play ends at once in the states in which P1 has no safe action.
        is_whole: Whether nothing was removed.
    """

    def __init__(self, problem: Problem) -> None:
        old = problem.dynamics
        self._dynamics = old
        self._sure = Backwards(old).almost_sure(problem.terminal)
        self.is_whole = bool(self._sure.safe.all())
        self.problem = problem
        if self.is_whole:
            return

        state = group_of_items(old.cell_start)
        row, _ = cell_state_actions(old)
        lost = ~self._sure.wins[state]
        cells = np.flatnonzero(self._sure.safe | (lost & (row == old.row_start[state])))
        self._rows = np.unique(row[cells])
        outcomes = outcomes_of(old, cells)
        counts = np.diff(old.outcome_start)[cells]
        successor = np.where(lost[cells].repeat(counts), state[cells].repeat(counts), old.successor[outcomes])
        rows = np.bincount(state[cells]) // old.columns
        self.problem = replace(
            problem,
            dynamics=make_dynamics(rows, old.columns, group_starts(counts), successor, old.probability[outcomes]),
            reward=np.where(lost, 0.0, problem.reward)[cells],
            ended=(problem.terminal[state] | lost)[cells],
            rounding_error=None if problem.rounding_error is None else problem.rounding_error[cells],
        )

    def restore(self, bound: Bound) -> Bound:
        """Turns a bound on `problem` into one on the whole game.

        Where moves are simultaneous, P2's stationary strategy may then fall short of the bound.
        """
        if self.is_whole:
            return bound
        values = np.where(self._sure.wins, bound.values, -np.inf)
        if bound.side > 0:
            return Bound(1, values, self._with_threats(bound.strategy))
        f = np.zeros(self._dynamics.row_start[-1])
        f[self._rows] = bound.strategy
        return Bound(-1, values, f)

    def _with_threats(self, g: np.ndarray) -> np.ndarray:
        """Makes P2 spoil where it can, and keep a slight chance of every action where P1 has unsafe ones."""
        dynamics = self._dynamics
        wins, safe, spoiling = self._sure
        start = dynamics.column_start
        owner = group_of_items(start)
        earlier = np.cumsum(spoiling) - spoiling
        is_first = earlier == earlier[start[:-1]][owner]
        spoiling = spoiling & (is_first | (dynamics.rows > 1)[owner])

        is_tempted = ~np.logical_and.reduceat(safe, dynamics.cell_start[:-1]) & (dynamics.rows > 1)
        threats = _THREAT * uniform(dynamics, 1) * (is_tempted & wins)[owner]
        return normalise_strategy(np.where(wins[owner], g + threats, spoiling), start)

"""The long-run value of an absorbing game, such as the Big Match, which stationary strategies may not guarantee.

In such a game, play never returns to a state that it has left. The value is the limit of the discounted values as
λ = 1 − discount vanishes (Kohlberg). So any strategy of the form x + λα gives a lower bound: the limit of what it
guarantees, which has a closed form (Laraki). The search for x and α starts from the discounted optimum.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import group_of_items
from gamelang.solvers.graphs import strong_components
from gamelang.solvers.matrix import EPSILON, solve_matrix
from gamelang.solvers.problem import Problem
from gamelang.solvers.total.mdp import Bound
from gamelang.support.progress import Deadline

_LEAKS = (1e-10, 1e-5, 1e-14, 1e-18)  # values of λ, in the order in which they are tried
_BISECTIONS = 52


class _Stage(NamedTuple):
    """One state of an absorbing game. Each array is [P1's action, P2's action].

    Attributes:
        reward: P1's.
        leaving: The probability of leaving the state.
        prize: The sum, over the other states, of the probability of going there times the value there.
    """

    reward: np.ndarray
    leaving: np.ndarray
    prize: np.ndarray

    def exchanged(self) -> "_Stage":
        """Returns the stage with the players in each other's seats."""
        return _Stage(-self.reward.T, self.leaving.T, -self.prize.T)


def absorbing_value(problem: Problem, tolerance: float, deadline: Deadline) -> Bracket | None:
    """Bounds the long-run value of a game in which play never returns to a state that it has left.

    Args:
        problem: A long-run one.
        tolerance: The gap to aim for, as a share of the range of the rewards.
        deadline: When to give up.

    Returns:
        A bracket on the value from the start. None if the game is not of that kind, or time runs out.
    """
    dynamics = problem.dynamics
    states = len(problem.start)
    component = strong_components(dynamics, np.ones(len(dynamics.successor), bool))
    if problem.duration is not None or component.max() + 1 < states:
        return None

    least, greatest = problem.rates
    allowance = tolerance * (greatest - least)
    rounding = (2 * int(np.diff(dynamics.outcome_start[dynamics.cell_start]).max()) + 16) * EPSILON
    rounding *= max(-least, greatest)
    lower = np.zeros(states)
    upper = np.zeros(states)
    for state in np.argsort(component).tolist():
        if deadline.passed:
            return None
        pessimistic = _stage(problem, state, lower)
        optimistic = _stage(problem, state, upper)
        low, high = _bound_state(pessimistic, optimistic, least, greatest, allowance / states / 16)
        lower[state] = low - rounding
        upper[state] = high + rounding

    low = Bound(-1, lower, np.empty(0)).at(problem.start)
    high = Bound(1, upper, np.empty(0)).at(problem.start)
    return Bracket(low, high, high - low <= allowance)


def _stage(problem: Problem, state: int, values: np.ndarray) -> _Stage:
    dynamics = problem.dynamics
    cells = slice(dynamics.cell_start[state], dynamics.cell_start[state + 1])
    outcome_start = dynamics.outcome_start[cells.start : cells.stop + 1]
    successor = dynamics.successor[outcome_start[0] : outcome_start[-1]]
    probability = dynamics.probability[outcome_start[0] : outcome_start[-1]] * (successor != state)
    cell = group_of_items(outcome_start)
    shape = (dynamics.rows[state], dynamics.columns[state])
    leaving = np.bincount(cell, probability).reshape(shape)
    prize = np.bincount(cell, probability * values[successor]).reshape(shape)
    return _Stage(problem.reward[cells].reshape(shape), leaving, prize)


def _bound_state(
    pessimistic: _Stage, optimistic: _Stage, least: float, greatest: float, gap: float
) -> tuple[float, float]:
    """Bounds one state's value, but for rounding. The stages have the other states' lower and upper bounds."""
    lower = least
    upper = greatest
    for leak in _LEAKS:
        f, g = _discounted_strategies(pessimistic, leak, least, greatest)
        lower = max(lower, _best_limit(pessimistic, f, leak))
        upper = min(upper, -_best_limit(optimistic.exchanged(), g, leak))
        if upper - lower <= gap:
            break
    return lower, upper


def _discounted_strategies(stage: _Stage, leak: float, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns optimal strategies for the discount 1 − `leak`, by bisection on the value between `low` and `high`."""
    for _ in range(_BISECTIONS):
        value = low / 2 + high / 2
        advantage = leak * (stage.reward - value) + (1 - leak) * (stage.prize - value * stage.leaving)
        f, g = solve_matrix(advantage).strategies
        if f @ advantage @ g > 0:
            low = value
        else:
            high = value
    return f, g


def _best_limit(stage: _Stage, f: np.ndarray, leak: float) -> float:
    """Splits `f` into x + λα at each of its probabilities, and returns the best of the lower bounds."""
    splits = [np.where(f >= threshold, f, 0.0) for threshold in np.unique(f[f > 0])]
    return max(_limit(stage, x / x.sum(), (f - x) / leak) for x in splits)


def _limit(stage: _Stage, x: np.ndarray, alpha: np.ndarray) -> float:
    """Returns the limit of what x + λα guarantees per stage under the discount 1 − λ.

    Claim: against an action with which x may leave the state, only where it leads counts. Against any other, leaving
    and discounting both have a rate in proportion to λ. Either way the limit is a weighted mean of rewards and values.
    """
    leaving = x @ stage.leaving
    slow = (x @ stage.reward + alpha @ stage.prize) / (1 + alpha @ stage.leaving)
    return float(np.divide(x @ stage.prize, leaving, out=slow, where=leaving > 0).min())

"""Solves long-run and discounted problems as totals, where the order of their components makes that quick and exact."""

from dataclasses import replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics, group_of_items
from gamelang.solvers.graphs import end_components, leaving_cells
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import PreciseSolution, Problem, Solution, pure_strategies, take_turns
from gamelang.solvers.total.iteration import Iteration
from gamelang.solvers.total.mdp import Bound
from gamelang.solvers.total.reduction import with_reward_error
from gamelang.solvers.total.solve import solve_total
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline

_LEAST_DISCOUNTED_STATES = 5000  # fewer are solved at once as a whole
_LARGEST_COMPONENT = 0.1  # as a share of the states
_DISCOUNTED_ROUNDS = 15
_ROUNDINGS = 32  # of the value, that count as converged


def solve_by_absorption(problem: Problem, tolerance: float, deadline: Deadline) -> PreciseSolution | None:
    """Solves a long-run problem in which all that counts is which absorbing state play reaches, if any.

    Claim: play ends up in an absorbing state or an end component. If every cell of those components pays c, the
    long-run reward is c plus a total, which pays each absorbing state's reward less c on entering it.

    Returns:
        The solution, or None if the problem is not of that kind or has fewer than two absorbing states.
    """
    dynamics = problem.dynamics
    first_cell = dynamics.cell_start[:-1]
    states = np.arange(len(first_cell))
    if problem.duration is not None or (dynamics.successor[dynamics.outcome_start[first_cell]] == states).sum() < 2:
        return None
    owner = group_of_items(dynamics.cell_start)
    gain = problem.reward[first_cell]
    differs = leaving_cells(dynamics, states) | (problem.reward != gain[owner])
    is_absorbing = ~np.logical_or.reduceat(differs, first_cell)
    if is_absorbing.sum() < 2:
        return None

    ended = is_absorbing[owner]
    level = _level_of_loops(problem, ended, gain[is_absorbing])
    if level is None:
        return None
    payment = np.where(is_absorbing, gain - level, 0.0)
    found = solve_total(_paying_on_entry(problem, ended, payment), tolerance, deadline)

    # Rewards count as they were written, and the start may be absorbing itself.
    size = np.where(is_absorbing, np.abs(gain), 0.0) + abs(level)
    error = problem.greatest_rounding_error
    lower, upper = (
        Bound(side, level + payment + values + side * (error + 2 * EPSILON * (size + np.abs(values))), strategy)
        for side, values, strategy in zip((-1, 1), (found.lower, found.upper), found.strategies, strict=True)
    )
    low = max(lower.at(problem.start), problem.rates[0] - error - EPSILON * abs(problem.rates[0]))
    high = min(upper.at(problem.start), problem.rates[1] + error + EPSILON * abs(problem.rates[1]))
    value_size = max(low, -high, 0.0)
    allowance = min(found.allowance, tolerance * value_size) + _ROUNDINGS * EPSILON * value_size + 4 * error
    bracket = Bracket(low, high, high - low <= allowance)
    return PreciseSolution(bracket, found.strategies, np.zeros(len(states)), allowance)


def _level_of_loops(problem: Problem, ended: np.ndarray, gains: np.ndarray) -> float | None:
    """Returns the one reward of all cells that can recur outside the absorbing states, or None if they have several."""
    rewards = problem.reward[~ended]
    if len(rewards) and np.ptp(rewards) > 0:
        rewards = problem.reward[end_components(problem.dynamics, ~ended)[1]]
    if len(rewards) == 0:
        return float(gains[np.abs(gains).argmin()])
    return float(rewards[0]) if np.ptp(rewards) == 0 else None


def _paying_on_entry(problem: Problem, ended: np.ndarray, payment: np.ndarray) -> Problem:
    """Returns the problem whose total is the `payment` of the state in which play ends, unless it starts there."""
    dynamics = problem.dynamics
    terms = dynamics.probability * payment[dynamics.successor]
    reward = np.where(ended, 0.0, np.add.reduceat(terms, dynamics.outcome_start[:-1]))
    size = np.where(ended, 0.0, np.add.reduceat(np.abs(terms), dynamics.outcome_start[:-1]))
    rounding_error = (np.diff(dynamics.outcome_start) + 2) * EPSILON * size
    return replace(problem, reward=reward, rounding_error=rounding_error, ended=ended)


def solve_discounted_in_order(problem: Problem, deadline: Deadline) -> Solution | None:
    """Solves a large discounted problem one strongly connected component at a time.

    Returns:
        The solution, or None if moves are simultaneous, a component is large, or the bounds were not proved.
    """
    dynamics = problem.dynamics
    states = len(problem.start)
    if states < _LEAST_DISCOUNTED_STATES or problem.discount is None or not take_turns(dynamics):
        return None
    most_states = int(_LARGEST_COMPONENT * states)
    if _meets_long_cycle(dynamics, most_states):
        return None
    iteration = Iteration(dynamics, np.ones(states, bool), problem.discount)
    if np.diff(iteration.components.start).max() > most_states:
        return None

    bounds = []
    for side in (-1, 1):
        if iteration.prove(with_reward_error(problem, side).reward, side, deadline, 0.0, _DISCOUNTED_ROUNDS).any():
            return None
        bounds.append(Bound(side, iteration.values.copy(), pure_strategies(dynamics, iteration.choice)[side > 0]))
    lower, upper = bounds
    bracket = Bracket(lower.at(problem.start), upper.at(problem.start))
    return Solution(bracket, (lower.strategy, upper.strategy), iteration.values)


@kernel
def _meets_long_cycle(dynamics: Dynamics, length: int) -> bool:
    """Follows one path through new states, and returns whether it closes a cycle of more than `length` states.

    That often shows that a component is large, at a small share of the cost of finding all components.
    """
    place = np.zeros(len(dynamics.rows), np.int64)  # on the path, from 1
    state = 0
    steps = 0
    while place[state] == 0:
        steps += 1
        place[state] = steps
        begin = dynamics.outcome_start[dynamics.cell_start[state]]
        end = dynamics.outcome_start[dynamics.cell_start[state + 1]]
        for outcome in range(begin, end):
            successor = dynamics.successor[outcome]
            if place[successor] == 0:
                state = successor
            elif steps - place[successor] >= length:
                return True
    return False

"""Gauss–Seidel value iteration on one strongly connected component after another, with the test that proves a bound.

A cell's *worth* is what its state would be worth if the cell were played until it leads to another state. Values are a
lower bound if, rounding included, they are below the worth of one cell in each of P1's states and of every cell in each
of P2's. An upper bound is the reverse. So each update moves the value past the best worth, by a few rounding errors.

At most one player may have a choice in a state.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.elimination import Chain
from gamelang.support.jit import helper, kernel

_EPSILON = 2.0**-52
_OTHER_ROUNDINGS = 6  # beyond one for each outcome
_UNDERFLOW = 1e-280  # covers products that are too small for a double

# In multiples of the rounding error: how far an update goes past the best worth, and how far from there it may rest.
_MARGIN = 4.0
_SLACK = 2.0

_QUICK_SHRINKING = 0.9  # a sweep is slow unless it shrinks the changes by this factor
_STEADY = 0.02  # that factor is steady if it moves by less than this share of its distance from 1
_SLOWEST_JUMP = 0.97  # beyond this factor, the sum of the series is too uncertain
_MOST_JUMPS = 6
_MOST_SWEEPS = 400
_PROVISIONAL_SWEEPS = 4  # of a component that comes after one that has failed, to improve its choices

# Outcomes to read between two chances for Ctrl-C. A large component may go into overtime while each sweep about halves
# its changes, since that beats solving its equations.
_WORK_PER_CALL = 2 * 10**7
_MOST_WORK_PER_CALL = 2 * 10**8
_HALVING = 0.6
_SLOW_SWEEPS_IN_OVERTIME = 12


class Bellman(NamedTuple):
    """Bellman's equations for one bound, and the estimate of their solution.

    Attributes:
        reward: [cell]. P1 may not play a cell whose reward is -inf.
        side: -1.0 for a lower bound, and 1.0 for an upper bound.
        discount: 1.0 for a plain total.
        idle_worth: The worth of a cell that pays nothing and never leaves its state.
        looseness: A relative error to allow for beyond rounding, so that a rougher estimate passes the test.
        values: [state], the estimate. It is 0 where play has ended.
        choice: int64 [state], the best cell at the last update.
        steps: [state], how far the last update moved the value.
    """

    reward: np.ndarray
    side: float
    discount: float
    idle_worth: float
    looseness: float
    values: np.ndarray
    choice: np.ndarray
    steps: np.ndarray


class Components(NamedTuple):
    """Strongly connected components, in an order in which each leads only to earlier ones.

    Attributes:
        states: int64, the states, component by component.
        start: int64 [component + 1], where each begins in `states`.
    """

    states: np.ndarray
    start: np.ndarray


@helper
def _worth(dynamics: Dynamics, bellman: Bellman, state: int, cell: int) -> tuple[float, float]:
    """Returns a cell's worth, and a bound on its rounding error.

    Claim: the bound exceeds the error, unless the reward and the values of all successors are 0. It also covers the
    rounding of the probabilities, the reward and the discount as they were written.
    """
    reward = bellman.reward[cell]
    if reward == -np.inf:
        return reward, 0.0

    begin = dynamics.outcome_start[cell]
    end = dynamics.outcome_start[cell + 1]
    total = 0.0
    size = abs(reward)
    unweighted_size = size
    leaving = 0.0
    for outcome in range(np.uint64(begin), np.uint64(end)):  # unsigned indices spare a check for negative ones
        successor = dynamics.successor[outcome]
        if successor != state:
            probability = dynamics.probability[outcome]
            value = bellman.values[np.uint32(successor)]
            total += probability * value
            size += probability * abs(value)
            unweighted_size += abs(value)
            leaving += probability

    discount = bellman.discount
    leaving = (1 - discount) + discount * leaving
    if leaving == 0:
        return (bellman.idle_worth if reward == 0 else reward * np.inf), 0.0
    stages = 1 / leaving
    worth = (reward + discount * total) * stages
    error = ((end - begin + _OTHER_ROUNDINGS) * _EPSILON + bellman.looseness) * size + min(unweighted_size, _UNDERFLOW)
    if discount < 1:
        error += _EPSILON * abs(worth)
    return worth, error * stages


@helper
def _update(dynamics: Dynamics, bellman: Bellman, state: int) -> float:
    """Chooses a state's best cell, and moves its value unless that passes the test. Returns 0 only if it passes."""
    side = bellman.side
    sign = 1.0 if dynamics.columns[state] == 1 else -1.0  # turns the chooser into a maximiser
    best = dynamics.cell_start[state]
    target = -np.inf
    best_error = 0.0
    limit = -np.inf  # the best that any cell can be worth
    for cell in range(dynamics.cell_start[state], dynamics.cell_start[state + 1]):
        worth, error = _worth(dynamics, bellman, state, cell)
        aim = sign * (worth + side * _MARGIN * error)
        if aim > target:
            best = cell
            target = aim
            best_error = error
        limit = max(limit, sign * worth + error)
    bellman.choice[state] = best

    value = sign * bellman.values[state]
    distance = abs(target - value)
    if distance <= _SLACK * best_error and distance < np.inf and (sign != side or value >= limit):
        bellman.steps[state] = 0.0
        return 0.0
    bellman.steps[state] = sign * (target - value)
    bellman.values[state] = sign * target
    return distance if distance > 0 else np.inf


@helper
def _sweep_component(
    dynamics: Dynamics, bellman: Bellman, states: np.ndarray, patience: int, forwards: bool, work: int
) -> tuple[bool, int]:
    """Sweeps one component's states. Returns whether they passed, and `work` plus the outcomes that were read.

    Once the changes shrink by a steady factor, the values jump to the sum of that geometric series (Aitken's method).
    """
    change = np.inf
    factor = 0.0
    slow_sweeps = 0
    jumps = 0
    for sweep in range(_MOST_SWEEPS if patience else _PROVISIONAL_SWEEPS):
        change_before = change
        factor_before = factor
        change = 0.0
        for index in range(len(states)):
            state = states[index if forwards else len(states) - 1 - index]
            change += _update(dynamics, bellman, state)
            work += dynamics.outcome_start[dynamics.cell_start[state + 1]]
            work -= dynamics.outcome_start[dynamics.cell_start[state]]
        if change == 0 or (len(states) == 1 and change < np.inf):  # a lone state's worths do not depend on its value
            return True, work

        factor = change / change_before
        if not factor < _QUICK_SHRINKING:
            slow_sweeps += 1
        if work > _WORK_PER_CALL and not factor < _HALVING:
            slow_sweeps += patience // _SLOW_SWEEPS_IN_OVERTIME + 1
        if 0 < patience < slow_sweeps or (work > _MOST_WORK_PER_CALL and sweep > 0):
            break
        if (
            _HALVING < factor < _SLOWEST_JUMP
            and abs(factor - factor_before) < _STEADY * (1 - factor)
            and jumps < _MOST_JUMPS
        ):
            for state in states:
                bellman.values[state] += bellman.steps[state] * factor / (1 - factor)
            change = np.inf
            jumps += 1
    return False, work


@kernel
def sweep_components(
    dynamics: Dynamics, bellman: Bellman, components: Components, first: int, patience: int, forwards: bool
) -> tuple[int, int]:
    """Sweeps each component from `first` on until it passes the test or converges slowly, for a bounded time.

    Claim: if a component passes, its last sweep changed nothing. So it passes with the final values, provided that all
    the components before it do.

    Args:
        dynamics: The actions and the transitions.
        bellman: Its values and choices are updated.
        components: In the order in which to solve them.
        first: The first component to sweep.
        patience: How many slow sweeps a component may have. With 0, or after one has failed, each gets a few.
        forwards: The direction of the sweeps within a component.

    Returns:
        The first component that failed, or -1; and the component at which to resume.
    """
    failed = -1
    work = 0
    component = first
    while component < len(components.start) - 1 and work < _WORK_PER_CALL:
        states = components.states[components.start[component] : components.start[component + 1]]
        passed, work = _sweep_component(dynamics, bellman, states, patience if failed < 0 else 0, forwards, work)
        if not passed and failed < 0:
            failed = component
        component += 1
    return failed, component


@kernel
def chosen_chain(dynamics: Dynamics, bellman: Bellman, is_open: np.ndarray) -> tuple[Chain, np.ndarray, np.ndarray]:
    """Builds the linear equations for the change of values that would make the chosen cells pass the test.

    Args:
        dynamics: The actions and the transitions.
        bellman: The values and the choices.
        is_open: bool [state], whether its value may change.

    Returns:
        The moves among the open states; [state], the leak; and [state], the right-hand side. See `solvers.chain`.
    """
    states = len(is_open)
    start = np.empty(states + 1, np.int64)
    target = np.empty(len(dynamics.successor), np.uint32)
    rate = np.empty(len(dynamics.successor))
    leak = np.empty(states)
    residual = np.empty(states)
    start[0] = 0
    moves = 0
    for state in range(states):
        leak[state] = 1.0
        residual[state] = 0.0
        if is_open[state]:
            cell = bellman.choice[state]
            inside = 0.0
            outside = 1 - bellman.discount
            for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
                successor = dynamics.successor[outcome]
                probability = bellman.discount * dynamics.probability[outcome]
                if not is_open[successor]:
                    outside += probability
                elif successor != state:
                    target[moves] = successor
                    rate[moves] = probability
                    inside += probability
                    moves += 1
            if inside > 0:
                leak[state] = outside / (inside + outside)
                for move in range(start[state], moves):
                    rate[move] /= inside + outside

            # Rounding noise is left out. It would be magnified, and then break ties afresh in every round.
            worth, error = _worth(dynamics, bellman, state, cell)
            distance = worth + bellman.side * _MARGIN * error - bellman.values[state]
            if abs(distance) > error / 2:
                residual[state] = distance
        start[state + 1] = moves
    return Chain(start, target[:moves], rate[:moves]), leak, residual

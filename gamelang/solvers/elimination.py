"""Solves a Markov chain's linear equations by eliminating states, after Grassmann, Taksar and Heyman.

The equations are leak(s) x(s) + Σ rate(s, s′) (x(s) − x(s′)) = b(s), where the *leak* is the rate at which the chain
is killed. Each pivot is found as a sum of rates, never as a difference, so the factors keep full relative precision
however rare a transition is. The work is states × bandwidth².
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.support.jit import helper, kernel


class Chain(NamedTuple):
    """The moves of a Markov chain, without its self-loops. A state may list a target more than once.

    Attributes:
        start: int64 [state + 1]. The moves from state s are `start[s]` up to `start[s + 1]`.
        target: uint32 [move], the state to which it leads.
        rate: float64 [move], its probability.
    """

    start: np.ndarray
    target: np.ndarray
    rate: np.ndarray


@kernel
def induced_chain(
    dynamics: Dynamics, f: np.ndarray, g: np.ndarray, duration: np.ndarray, discount: float
) -> tuple[Chain, np.ndarray]:
    """Builds the Markov chain that a pair of stationary strategies induces.

    Args:
        dynamics: The actions and the transitions.
        f: P1's strategy.
        g: P2's strategy.
        duration: [cell]. Empty stands for ones.
        discount: A factor for every rate.

    Returns:
        The chain, and [state], the mean duration of a stage.
    """
    states = len(dynamics.rows)
    outcome_start = dynamics.outcome_start
    successor = dynamics.successor
    probability = dynamics.probability

    start = np.empty(states + 1, np.int64)
    target = np.empty(len(successor), np.uint32)
    rate = np.empty(len(successor))
    time = np.empty(states)
    start[0] = 0
    moves = 0
    for state in range(states):
        cell = dynamics.cell_start[state]
        mean_time = 0.0
        for row in range(dynamics.row_start[state], dynamics.row_start[state + 1]):
            for column in range(dynamics.column_start[state], dynamics.column_start[state + 1]):
                weight = f[row] * g[column]
                if weight > 0:
                    mean_time += weight * duration[cell] if len(duration) else weight
                    for outcome in range(np.uint64(outcome_start[cell]), np.uint64(outcome_start[cell + 1])):
                        if successor[outcome] != state:
                            target[moves] = successor[outcome]
                            rate[moves] = discount * weight * probability[outcome]
                            moves += 1
                cell += 1
        start[state + 1] = moves
        time[state] = mean_time
    return Chain(start, target[:moves], rate[:moves]), time


@kernel
def bandwidth(chain: Chain) -> int:
    """Returns the furthest that a move goes, in the numbering of the states."""
    start, target, _ = chain
    width = 0
    for state in range(len(start) - 1):
        for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
            width = max(width, abs(int(np.int64(target[move])) - state))
    return width


@kernel
def eliminate(chain: Chain, leak: np.ndarray, width: int) -> np.ndarray:
    """Factorises the equations by removing the states one by one, from the last to the first.

    Args:
        chain: The moves.
        leak: [state]. From every state, some state with a positive leak must be reachable.
        width: The chain's `bandwidth`.

    Returns:
        The factors, as a band [state, 2 * width + 1]. Entry `[s, width + t - s]` is the rate from s to t once the
        states past both are gone. The middle column holds the pivots.
    """
    start, target, rate = chain
    states = len(leak)
    band = np.zeros((states, 2 * width + 1))
    total_leak = np.empty(states)  # directly, or by way of the states that are gone
    for state in range(states):
        total_leak[state] = leak[state]
        for move in range(start[state], start[state + 1]):
            band[state, width + np.int64(target[move]) - state] += rate[move]

    for state in range(states - 1, -1, -1):
        _remove_state(band, total_leak, width, state)
    return band


@helper
def _remove_state(band: np.ndarray, leak: np.ndarray, width: int, state: int) -> None:
    """Removes the last remaining state: each move into it goes on to where that state leads, or leaks.

    Claim: the other states' solution does not change. Only non-negative numbers are added, multiplied and divided, so
    no digits cancel. The pivot is the state's total rate of leaving, and not 1 less its rate of staying.
    """
    reach = min(width, state)
    pivot = leak[state]
    for column in range(width - reach, width):
        pivot += band[state, column]
    band[state, width] = pivot

    for back in range(1, reach + 1):
        source = state - back
        share = band[source, width + back] / pivot
        if share > 0:
            leak[source] += share * leak[state]
            shift = np.uint64(back)
            for column in range(np.uint64(width - reach), np.uint64(width)):
                band[source, column + shift] += share * band[state, column]


@kernel
def substitute(band: np.ndarray, x: np.ndarray, transposed: bool) -> None:
    """Solves the factorised equations in place.

    Args:
        band: The factors, from `eliminate`.
        x: [state], the right-hand side, which is replaced by the solution.
        transposed: Whether to solve the transposed equations. Their solution is the expected number of visits to each
            state, when `x` is the distribution of the first state.
    """
    states = len(x)
    width = band.shape[1] // 2

    # In the order of elimination, each state hands its right-hand side on to the states that remain.
    for state in range(states - 1, -1, -1):
        share = x[state] / band[state, width]
        for back in range(1, min(width, state) + 1):
            rate = band[state, width - back] if transposed else band[state - back, width + back]
            x[state - back] += share * rate

    # In the reverse order, each state depends only on states that are already solved.
    for state in range(states):
        total = x[state]
        for back in range(1, min(width, state) + 1):
            rate = band[state - back, width + back] if transposed else band[state, width - back]
            total += x[state - back] * rate
        x[state] = total / band[state, width]

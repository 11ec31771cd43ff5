"""Exact solution of a leaking chain's equations by eliminating states, after Grassmann, Taksar and Heyman.

The system is leak(s) x(s) + Σ rate(s, s′) (x(s) − x(s′)) = b(s). Each pivot is found as a sum of rates, never as a
difference, so the factors keep full relative precision however rare a transition is. Work is states × bandwidth².
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.support.jit import kernel


class Chain(NamedTuple):
    """The moves of a Markov chain, without its self-loops. A target may be listed more than once."""

    start: np.ndarray  # int64 [state + 1]
    target: np.ndarray  # uint32 [move]
    rate: np.ndarray  # float64 [move]


@kernel
def induced_chain(
    dynamics: Dynamics, f: np.ndarray, g: np.ndarray, duration: np.ndarray, discount: float
) -> tuple[Chain, np.ndarray]:
    """The chain of a stationary pair, with rates times `discount`, and each state's mean duration (1 if none)."""
    states, successor, probability = len(dynamics.rows), dynamics.successor, dynamics.probability
    outcome_start, start, time = dynamics.outcome_start, np.empty(states + 1, np.int64), np.empty(states)
    target, rate = np.empty(len(successor), np.uint32), np.empty(len(successor))
    start[0] = moves = 0
    for state in range(states):
        cell, mean = dynamics.cell_start[state], 0.0
        for row in range(dynamics.row_start[state], dynamics.row_start[state + 1]):
            for column in range(dynamics.column_start[state], dynamics.column_start[state + 1]):
                weight = f[row] * g[column]
                if weight > 0:
                    mean += weight * duration[cell] if len(duration) else weight
                    for outcome in range(np.uint64(outcome_start[cell]), np.uint64(outcome_start[cell + 1])):
                        if successor[outcome] != state:
                            target[moves], rate[moves] = successor[outcome], discount * weight * probability[outcome]
                            moves += 1
                cell += 1
        start[state + 1], time[state] = moves, mean
    return Chain(start, target[:moves], rate[:moves]), time


@kernel
def bandwidth(chain: Chain) -> int:
    """The furthest that a move goes, in the numbering of the states."""
    start, target, _ = chain
    width = 0
    for state in range(len(start) - 1):
        for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
            width = max(width, abs(int(np.int64(target[move])) - state))
    return width


@kernel
def eliminate(chain: Chain, leak: np.ndarray, width: int) -> np.ndarray:
    """The factors, as a band: `[s, width + t - s]` is the rate from s to t once the states past both are gone.

    The middle column holds the pivots. From every state, some state with a positive `leak` must be reachable.
    """
    start, target, rate = chain
    states = len(leak)
    band, lost = np.zeros((states, 2 * width + 1)), np.empty(states)
    for state in range(states):
        lost[state] = leak[state]
        for move in range(start[state], start[state + 1]):
            band[state, width + np.int64(target[move]) - state] += rate[move]
    for state in range(states - 1, -1, -1):
        reach = min(width, state)
        pivot = lost[state]
        for column in range(width - reach, width):
            pivot += band[state, column]
        band[state, width] = pivot
        for back in range(1, reach + 1):
            share = band[state - back, width + back] / pivot
            if share > 0:
                lost[state - back] += share * lost[state]
                shift = np.uint64(back)
                for j in range(np.uint64(width - reach), np.uint64(width)):
                    band[state - back, j + shift] += share * band[state, j]
    return band


@kernel
def substitute(band: np.ndarray, x: np.ndarray, transposed: bool) -> None:
    """Turns the right-hand side `x` into the solution. The transposed system counts visits from a distribution."""
    states, width = len(x), band.shape[1] // 2
    for state in range(states - 1, -1, -1):
        share = x[state] / band[state, width]
        for back in range(1, min(width, state) + 1):
            x[state - back] += share * (band[state, width - back] if transposed else band[state - back, width + back])
    for state in range(states):
        total = x[state]
        for back in range(1, min(width, state) + 1):
            total += x[state - back] * (band[state - back, width + back] if transposed else band[state, width - back])
        x[state] = total / band[state, width]

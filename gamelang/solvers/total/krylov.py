"""Solves a Markov chain's linear equations by BiCGSTAB (van der Vorst), with Gauss–Seidel as the preconditioner.

It needs no set-up and runs in one call, so it beats `multigrid` on a chain that mixes in a few thousand stages.
"""

import numpy as np

from gamelang.solvers.elimination import Chain
from gamelang.support.jit import helper, kernel

_MOST_STEPS = 150
_MOST_WORK = 10**8  # in steps × moves


@helper
def _relax(chain: Chain, inverse_diagonal: np.ndarray, x: np.ndarray, b: np.ndarray, b_weight: float) -> None:
    """Makes one backward Gauss–Seidel pass over `x`, for the right-hand side `b_weight * b`."""
    start, target, rate = chain
    for state in range(len(x) - 1, -1, -1):
        total = b_weight * b[state]
        for move in range(np.uint64(start[state]), np.uint64(start[state + 1])):
            total += rate[move] * x[target[move]]
        x[state] = total * inverse_diagonal[state]


@helper
def _multiply(chain: Chain, inverse_diagonal: np.ndarray, x: np.ndarray, image: np.ndarray) -> None:
    """Writes the preconditioned left-hand side for `x` into `image`."""
    for state in range(len(x)):
        image[state] = x[state]
    _relax(chain, inverse_diagonal, image, x, 0.0)
    for state in range(len(x)):
        image[state] = x[state] - image[state]


@helper
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    """Returns the dot product. Two running sums let the additions overlap."""
    even = 0.0
    odd = x[len(x) - 1] * y[len(x) - 1] if len(x) % 2 else 0.0
    for index in range(0, len(x) - 1, 2):
        even += x[index] * y[index]
        odd += x[index + 1] * y[index + 1]
    return even + odd


@kernel
def bicgstab(chain: Chain, leak: np.ndarray, b: np.ndarray, accuracy: float) -> bool:
    """Replaces `b` by the solution and returns true, or else leaves it and returns false.

    Args:
        chain: The moves.
        leak: [state].
        b: [state], the right-hand side.
        accuracy: The length of the residual at which to stop, as a share of its length at first.
    """
    states = len(b)
    inverse_diagonal = np.empty(states)
    for state in range(states):
        outflow = leak[state]
        for move in range(chain.start[state], chain.start[state + 1]):
            outflow += chain.rate[move]
        inverse_diagonal[state] = 1 / outflow

    x = np.zeros(states)
    residual = np.zeros(states)
    _relax(chain, inverse_diagonal, residual, b, 1.0)
    shadow = np.empty(states)
    direction = np.empty(states)
    direction_image = np.empty(states)
    residual_image = np.empty(states)
    for state in range(states):
        shadow[state] = residual[state]
        direction[state] = residual[state]
    overlap = _dot(residual, residual)
    goal = accuracy * accuracy * overlap

    for _ in range(min(_MOST_STEPS, _MOST_WORK // (len(chain.rate) + states))):
        squared_length = _dot(residual, residual)
        if squared_length <= goal:
            for state in range(states):
                b[state] = x[state]
            return True
        if not squared_length < np.inf:
            break

        _multiply(chain, inverse_diagonal, direction, direction_image)
        alpha = np.float64(overlap) / _dot(shadow, direction_image)
        for state in range(states):
            residual[state] -= alpha * direction_image[state]
        _multiply(chain, inverse_diagonal, residual, residual_image)
        squared_image = _dot(residual_image, residual_image)
        omega = _dot(residual_image, residual) / squared_image if squared_image > 0 else 1.0
        for state in range(states):
            x[state] += alpha * direction[state] + omega * residual[state]
            residual[state] -= omega * residual_image[state]

        overlap_before = overlap
        overlap = _dot(shadow, residual)
        beta = np.float64(overlap) / overlap_before * alpha / omega
        for state in range(states):
            direction[state] = residual[state] + beta * (direction[state] - omega * direction_image[state])
    return False

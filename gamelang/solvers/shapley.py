"""One application of Shapley's operator (a sweep), with the bounds on the value that it proves.

Take any numbers h(s), the bias, and any number ρ, the level. Let γ be the discount, or 1 for the long run. The
*advantage* of a cell in state s, with reward r and duration τ, is

    r + γ Σ P(s′) (h(s′) − h(s)) − τ (ρ + (1 − γ) h(s)).

If f makes the advantage at least m per unit of time, in every state and against every action, then f guarantees
ρ + (1 − γ) h(start) + m per stage or unit of time: summed along the play, the differences of h cancel. The same holds
for P2, reversed.

The numbered steps below are those of "Why the brackets are true" in docs/concepts/values.md.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.matrix import EPSILON, simplex, simplex_space
from gamelang.support.jit import helper, kernel

# Operations that round an advantage, beyond one for each outcome and one for each action that it is averaged over.
OTHER_ROUNDINGS = 8

# The rounding error of a mean over the start distribution, as a share of the sum of its terms' sizes. NumPy sums
# pairwise, so that this error grows only with the logarithm of the number of states.
START_ROUNDING = 32 * EPSILON

# Each step handles this many states at a time: enough to hide the cost of a call, and few enough to stay in the cache.
_STATES_PER_BATCH = 256


class Estimate(NamedTuple):
    """The numbers from which a sweep computes advantages. Any numbers give true bounds, and good ones give tight ones.

    Attributes:
        level: [state], ρ, which in a long-run game estimates the gain. It is constant on each closed set of states.
        bias: [state], h.
        bias_tail: [state], the digits of h beyond a double, which rare transitions need. Empty stands for zeros.
    """

    level: np.ndarray
    bias: np.ndarray
    bias_tail: np.ndarray


class Greedy(NamedTuple):
    """The result of a sweep: optimal strategies in each state's matrix of advantages, and what they achieve there.

    Attributes:
        f: P1's stationary strategy.
        g: P2's stationary strategy.
        low: [state], the advantage per unit of time that f guarantees, less the rounding error.
        high: [state], the most advantage per unit of time that g concedes, plus the rounding error.
        residual: [state], the advantage of f against g.
    """

    f: np.ndarray
    g: np.ndarray
    low: np.ndarray
    high: np.ndarray
    residual: np.ndarray


class _Batch(NamedTuple):
    """The states from `first` up to `last`, and their matrices of advantages, one after another and row by row."""

    first: int
    last: int
    advantage: np.ndarray  # [cell of these states]
    error: np.ndarray  # [cell of these states]: a bound on the rounding error of the advantage


@kernel
def greedy_space(dynamics: Dynamics) -> Greedy:
    """Allocates the arrays that `sweep` fills."""
    states = len(dynamics.rows)
    f = np.empty(dynamics.row_start[states])
    g = np.empty(dynamics.column_start[states])
    return Greedy(f, g, np.empty(states), np.empty(states), np.empty(states))


@kernel
def sweep(
    dynamics: Dynamics,
    reward: np.ndarray,
    duration: np.ndarray,
    discount: float,
    g_is_fixed: bool,
    estimate: Estimate,
    greedy: Greedy,
    first: int,
    last: int,
) -> None:
    """Solves the matrix game of advantages in each state of a range, and bounds what its solution achieves.

    Args:
        dynamics: The actions and the transitions.
        reward: [cell].
        duration: [cell]. Empty stands for ones.
        discount: 1 for a long-run or episodic objective.
        g_is_fixed: Whether P2 must play the strategy that is already in `greedy`.
        estimate: The level and the bias that define the advantages.
        greedy: Receives the results.
        first: The first state to sweep.
        last: The state after the last one to sweep.
    """
    for batch_first in range(first, last, _STATES_PER_BATCH):
        batch_last = min(batch_first + _STATES_PER_BATCH, last)
        cells = dynamics.cell_start[batch_last] - dynamics.cell_start[batch_first]
        batch = _Batch(batch_first, batch_last, np.empty(cells), np.empty(cells))

        _compute_advantages(dynamics, reward, duration, discount, estimate, g_is_fixed, greedy.g, batch)
        if g_is_fixed:
            _respond_to_g(dynamics, duration, batch, greedy)
        else:
            _choose_strategies(dynamics, batch, greedy.f, greedy.g)
            _evaluate_strategies(dynamics, duration, batch, greedy)


@helper
def expected_change(
    successor: np.ndarray, probability: np.ndarray, begin: int, end: int, values: np.ndarray, state: int
) -> tuple[float, float]:
    """Returns Σ P(s′) (values[s′] − values[state]) over the outcomes `begin:end`, and the sum of its terms' sizes.

    Taking each difference first keeps the rounding error in proportion to the differences, however large the values.
    """
    change = 0.0
    size = 0.0
    here = values[state]
    for outcome in range(np.uint64(begin), np.uint64(end)):  # unsigned indices spare a check for negative ones
        term = probability[outcome] * (values[np.uint32(successor[outcome])] - here)
        change += term
        size += abs(term)
    return change, size


@helper
def _compute_advantages(
    dynamics: Dynamics,
    reward: np.ndarray,
    duration: np.ndarray,
    discount: float,
    estimate: Estimate,
    g_is_fixed: bool,
    g: np.ndarray,
    batch: _Batch,
) -> None:
    """Step 1. Writes each cell's advantage, and a bound on its rounding error. Skips cells that a fixed g avoids.

    Claim: no intermediate result exceeds the sum of the sizes of the advantage's terms, so each operation moves the
    advantage by at most EPSILON / 2 times that sum. The same goes for each term of a mean of advantages. So EPSILON
    times the sum for each outcome, each action and each of `OTHER_ROUNDINGS` covers steps 1 and 3.
    """
    level, bias, bias_tail = estimate
    first, last, advantage, error = batch
    successor = dynamics.successor
    probability = dynamics.probability
    first_cell = dynamics.cell_start[first]
    for state in range(first, last):
        rows = dynamics.rows[state]
        columns = dynamics.columns[state]
        state_cell = dynamics.cell_start[state]
        decay = (1 - discount) * bias[state]
        for cell in range(state_cell, state_cell + rows * columns):
            entry = np.uint64(cell - first_cell)
            if g_is_fixed and g[dynamics.column_start[state] + (cell - state_cell) % columns] == 0:
                advantage[entry] = 0.0
                error[entry] = 0.0
                continue

            begin = dynamics.outcome_start[cell]
            end = dynamics.outcome_start[cell + 1]
            change, size = expected_change(successor, probability, begin, end, bias, state)
            if len(bias_tail):
                tail_change, tail_size = expected_change(successor, probability, begin, end, bias_tail, state)
                change += tail_change
                size += tail_size

            time = duration[cell] if len(duration) else 1.0
            advantage[entry] = reward[cell] + discount * change - time * (level[state] + decay)
            size += abs(reward[cell]) + time * (abs(level[state]) + abs(decay))
            error[entry] = (end - begin + rows + columns + OTHER_ROUNDINGS) * EPSILON * size


@kernel
def _choose_strategies(dynamics: Dynamics, batch: _Batch, f: np.ndarray, g: np.ndarray) -> None:
    """Step 2. Writes optimal strategies for each matrix. The bounds need only that they are distributions."""
    first, last, advantage, _ = batch
    most_rows = 1
    most_columns = 1
    for state in range(first, last):
        most_rows = max(most_rows, dynamics.rows[state])
        most_columns = max(most_columns, dynamics.columns[state])
    tableau, labels = simplex_space(most_rows, most_columns)

    for state in range(first, last):
        rows = dynamics.rows[state]
        columns = dynamics.columns[state]
        row = dynamics.row_start[state]
        column = dynamics.column_start[state]
        corner = dynamics.cell_start[state] - dynamics.cell_start[first]
        if rows > 1 and columns > 1:
            simplex(advantage[corner:], f[row : row + rows], g[column : column + columns], tableau, labels)
            continue

        # At most one player has a choice, and takes its best action.
        sign = 1.0 if columns == 1 else -1.0
        best = 0
        for action in range(rows * columns):
            if sign * advantage[corner + action] > sign * advantage[corner + best]:
                best = action
        for a in range(rows):
            f[row + a] = rows == 1 or a == best
        for b in range(columns):
            g[column + b] = columns == 1 or b == best


@helper
def _evaluate_strategies(dynamics: Dynamics, duration: np.ndarray, batch: _Batch, greedy: Greedy) -> None:
    """Step 3. Writes `low`, `high` and `residual`, with every rounding error counted against the strategy.

    Claim: against every action, f's exact advantage per unit of time is at least `low`, and g's is at most `high`.
    """
    first, last, advantage, error = batch
    f, g, low, high, residual = greedy
    timed = len(duration) > 0
    first_cell = dynamics.cell_start[first]
    for state in range(first, last):
        rows = dynamics.rows[state]
        columns = dynamics.columns[state]
        row = dynamics.row_start[state]
        column = dynamics.column_start[state]
        corner = dynamics.cell_start[state] - first_cell

        guaranteed = np.inf
        for b in range(columns):
            total = 0.0
            time = 0.0
            for a in range(rows):
                entry = corner + a * columns + b
                total += f[row + a] * (advantage[entry] - error[entry])
                if timed:
                    time += f[row + a] * duration[first_cell + entry]
            guaranteed = min(guaranteed, total / time if timed else total)

        conceded = -np.inf
        expected = 0.0
        for a in range(rows):
            total = 0.0
            time = 0.0
            for b in range(columns):
                entry = corner + a * columns + b
                total += g[column + b] * (advantage[entry] + error[entry])
                if timed:
                    time += g[column + b] * duration[first_cell + entry]
                expected += f[row + a] * g[column + b] * advantage[entry]
            conceded = max(conceded, total / time if timed else total)

        is_finite = abs(expected) < np.inf  # an overflow or a NaN proves nothing
        low[state] = guaranteed if is_finite else -np.inf
        high[state] = conceded if is_finite else np.inf
        residual[state] = expected


@helper
def _respond_to_g(dynamics: Dynamics, duration: np.ndarray, batch: _Batch, greedy: Greedy) -> None:
    """Steps 2 and 3, where g is fixed. Writes P1's best action into `f`, and `low`, `high` and `residual`.

    Claim: against g, that action's exact advantage per unit of time is at least `low`, and none has more than `high`.
    """
    first, last, advantage, error = batch
    f, g, low, high, residual = greedy
    first_cell = dynamics.cell_start[first]
    for state in range(first, last):
        columns = dynamics.columns[state]
        row = dynamics.row_start[state]
        column = dynamics.column_start[state]
        corner = dynamics.cell_start[state] - first_cell

        high[state] = -np.inf
        best = 0
        for a in range(dynamics.rows[state]):
            total = 0.0
            total_error = 0.0
            time = 0.0
            for b in range(columns):
                entry = corner + a * columns + b
                total += g[column + b] * advantage[entry]
                total_error += g[column + b] * error[entry]
                time += g[column + b] * (duration[first_cell + entry] if len(duration) else 1.0)
            high[state] = max(high[state], (total + total_error) / time)
            if a == 0 or total > residual[state]:
                best = a
                low[state] = (total - total_error) / time
                residual[state] = total
            f[row + a] = 0.0
        f[row + best] = 1.0


def add_compensated(values: np.ndarray, tail: np.ndarray, change: np.ndarray) -> None:
    """Adds `change` to `values` in place, and keeps in `tail` what rounding would lose (Knuth's two-sum)."""
    change = change + tail
    total = values + change
    added = total - values
    tail[:] = (values - (total - added)) + (change - added)
    values[:] = total

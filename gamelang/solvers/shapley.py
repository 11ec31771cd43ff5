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
from gamelang.support.jit import kernel

# Operations that round an advantage, beyond one for each outcome and one for each action that it is averaged over.
OTHER_ROUNDINGS = 8

# The rounding error of a mean over the start distribution, as a share of the sum of its terms' sizes. NumPy sums
# pairwise, so that this error grows only with the logarithm of the number of states.
START_ROUNDING = 32 * EPSILON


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


class _Stage(NamedTuple):
    """The size of one state's matrix, and where its actions and cells start in the game's arrays."""

    rows: int
    columns: int
    first_row: int
    first_column: int
    first_cell: int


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
    level, bias, bias_tail = estimate
    f, g, low, high, residual = greedy
    outcome_start = dynamics.outcome_start
    successor = dynamics.successor
    probability = dynamics.probability

    most_rows = 1
    most_columns = 1
    for state in range(first, last):
        most_rows = max(most_rows, dynamics.rows[state])
        most_columns = max(most_columns, dynamics.columns[state])
    tableau, labels = simplex_space(most_rows, most_columns)
    advantage = np.empty(most_rows * most_columns)  # one state's matrix, row by row
    error = np.empty(most_rows * most_columns)

    for state in range(first, last):
        rows = dynamics.rows[state]
        columns = dynamics.columns[state]
        first_row = dynamics.row_start[state]
        first_column = dynamics.column_start[state]
        first_cell = dynamics.cell_start[state]
        stage = _Stage(rows, columns, first_row, first_column, first_cell)

        # Step 1: the advantages, and their rounding errors.
        for entry in range(rows * columns):
            if g_is_fixed and g[first_column + entry % columns] == 0:
                advantage[entry] = 0.0
                error[entry] = 0.0
                continue
            cell = first_cell + entry
            begin = outcome_start[cell]
            end = outcome_start[cell + 1]
            change, change_size = expected_change(successor, probability, begin, end, bias, state)
            if len(bias_tail):
                tail_change, tail_size = expected_change(successor, probability, begin, end, bias_tail, state)
                change += tail_change
                change_size += tail_size
            time = duration[cell] if len(duration) else 1.0
            advantage[entry], size = _advantage(
                reward[cell], time, discount, level[state], bias[state], change, change_size
            )
            error[entry] = (end - begin + rows + columns + OTHER_ROUNDINGS) * EPSILON * size

        if g_is_fixed:
            low[state], high[state], residual[state] = _respond_to_g(stage, advantage, error, duration, f, g)
            continue

        # Step 2: a strategy for each player. The bounds hold whether or not these are optimal.
        if rows == 1 or columns == 1:
            _choose_pure_actions(stage, advantage, f, g)
        else:
            own_f = f[first_row : first_row + rows]
            own_g = g[first_column : first_column + columns]
            simplex(advantage, own_f, own_g, tableau, labels)

        # Step 3: what each strategy guarantees.
        low[state] = _guaranteed_by_f(stage, advantage, error, duration, f)
        high[state], residual[state] = _conceded_by_g(stage, advantage, error, duration, f, g)
        if not abs(residual[state]) < np.inf:  # an overflow or a NaN proves nothing
            low[state] = -np.inf
            high[state] = np.inf


@kernel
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


@kernel
def _advantage(
    reward: float, time: float, discount: float, level: float, bias: float, change: float, change_size: float
) -> tuple[float, float]:
    """Step 1. Returns a cell's advantage, and the sum of the sizes of its terms.

    Claim: no intermediate result exceeds that sum, so each operation moves the advantage by at most EPSILON / 2 times
    the sum. The same goes for each term of a mean of advantages. So an error of EPSILON times the sum for each outcome,
    each action and each of `OTHER_ROUNDINGS` covers steps 1 and 3. The spare half covers probabilities that sum to 1
    only up to rounding.
    """
    decay = (1 - discount) * bias
    advantage = reward + discount * change - time * (level + decay)
    size = change_size + (abs(reward) + time * (abs(level) + abs(decay)))
    return advantage, size


@kernel
def _choose_pure_actions(stage: _Stage, advantage: np.ndarray, f: np.ndarray, g: np.ndarray) -> None:
    """Step 2, where only one player has a choice. Writes that player's best action, and the other's only one."""
    sign = 1.0 if stage.columns == 1 else -1.0
    best = 0
    for entry in range(stage.rows * stage.columns):
        if sign * advantage[entry] > sign * advantage[best]:
            best = entry
    for a in range(stage.rows):
        f[stage.first_row + a] = stage.rows == 1 or a == best
    for b in range(stage.columns):
        g[stage.first_column + b] = stage.columns == 1 or b == best


@kernel
def _guaranteed_by_f(
    stage: _Stage, advantage: np.ndarray, error: np.ndarray, duration: np.ndarray, f: np.ndarray
) -> float:
    """Step 3, for P1. Claim: against every action, f's exact advantage per unit of time is at least the result."""
    timed = len(duration) > 0
    least = np.inf
    for b in range(stage.columns):
        total = 0.0
        time = 0.0
        for a in range(stage.rows):
            entry = a * stage.columns + b
            total += f[stage.first_row + a] * (advantage[entry] - error[entry])
            if timed:
                time += f[stage.first_row + a] * duration[stage.first_cell + entry]
        least = min(least, total / time if timed else total)
    return least


@kernel
def _conceded_by_g(
    stage: _Stage, advantage: np.ndarray, error: np.ndarray, duration: np.ndarray, f: np.ndarray, g: np.ndarray
) -> tuple[float, float]:
    """Step 3, for P2. Claim: against g, no action has more exact advantage per unit of time than the first result.

    The second result is the advantage of f against g.
    """
    timed = len(duration) > 0
    most = -np.inf
    residual = 0.0
    for a in range(stage.rows):
        total = 0.0
        time = 0.0
        for b in range(stage.columns):
            entry = a * stage.columns + b
            weight = g[stage.first_column + b]
            total += weight * (advantage[entry] + error[entry])
            if timed:
                time += weight * duration[stage.first_cell + entry]
            residual += f[stage.first_row + a] * weight * advantage[entry]
        most = max(most, total / time if timed else total)
    return most, residual


@kernel
def _respond_to_g(
    stage: _Stage, advantage: np.ndarray, error: np.ndarray, duration: np.ndarray, f: np.ndarray, g: np.ndarray
) -> tuple[float, float, float]:
    """Steps 2 and 3, where g is fixed. Writes P1's best action into `f`, and returns `low`, `high` and `residual`.

    Claim: against g, that action's exact advantage per unit of time is at least `low`, and none has more than `high`.
    """
    low = -np.inf
    high = -np.inf
    residual = -np.inf
    best = 0
    for a in range(stage.rows):
        total = 0.0
        total_error = 0.0
        time = 0.0
        for b in range(stage.columns):
            entry = a * stage.columns + b
            weight = g[stage.first_column + b]
            total += weight * advantage[entry]
            total_error += weight * error[entry]
            time += weight * (duration[stage.first_cell + entry] if len(duration) else 1.0)
        high = max(high, (total + total_error) / time)
        if a == 0 or total > residual:
            best = a
            low = (total - total_error) / time
            residual = total
        f[stage.first_row + a] = 0.0
    f[stage.first_row + best] = 1.0
    return low, high, residual


def add_compensated(values: np.ndarray, tail: np.ndarray, change: np.ndarray) -> None:
    """Adds `change` to `values` in place, and keeps in `tail` what rounding would lose (Knuth's two-sum)."""
    change = change + tail
    total = values + change
    added = total - values
    tail[:] = (values - (total - added)) + (change - added)
    values[:] = total

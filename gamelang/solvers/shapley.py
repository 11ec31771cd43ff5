"""One step of Shapley's operator, with the bounds that it proves.

For a bias h, a level ρ and a discount γ (1 for the long run), the *advantage* of a cell in state s is

    r + γ Σ P(s′) (h(s′) − h(s)) − τ (ρ + (1 − γ) h(s)).

If f makes the advantage at least m per unit of time, in every state and against every action, then f guarantees
ρ + (1 − γ) h(start) + m: summed along the play, the differences of h cancel. The same holds for P2, reversed.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.matrix import EPSILON, simplex, simplex_space
from gamelang.support.jit import kernel


class Estimate(NamedTuple):
    """What a sweep reads, for each state."""

    level: np.ndarray
    bias: np.ndarray
    fine: np.ndarray  # the digits of the bias beyond a double, which rare transitions need; empty for none


class Greedy(NamedTuple):
    """What a sweep writes: optimal strategies in each state's matrix of advantages, and what they achieve there."""

    f: np.ndarray
    g: np.ndarray
    low: np.ndarray  # [state]: the advantage per unit of time that f guarantees, less the rounding error
    high: np.ndarray  # [state]: the most that g concedes, plus the rounding error
    residual: np.ndarray  # [state]: the advantage of f against g


@kernel
def greedy_space(dynamics: Dynamics) -> Greedy:
    states = len(dynamics.rows)
    f, g = np.empty(dynamics.row_start[states]), np.empty(dynamics.column_start[states])
    return Greedy(f, g, np.empty(states), np.empty(states), np.empty(states))


@kernel
def drift(
    successor: np.ndarray, probability: np.ndarray, first: int, last: int, bias: np.ndarray, state: int
) -> tuple[float, float]:
    """The expected change of the bias over some outcomes, and the expected size of that change."""
    change = size = 0.0
    here = bias[state]
    for outcome in range(np.uint64(first), np.uint64(last)):
        term = probability[outcome] * (bias[np.uint32(successor[outcome])] - here)
        change += term
        size += abs(term)
    return change, size


@kernel
def sweep(
    dynamics: Dynamics,
    reward: np.ndarray,
    duration: np.ndarray,
    discount: float,
    held: bool,
    estimate: Estimate,
    greedy: Greedy,
    first: int,
    last: int,
) -> None:
    """Fills `greedy` for the states from `first` up to `last`. An empty `duration` stands for ones.

    With `held`, P2 must play the strategy that is already in `greedy`.
    """
    level, bias, fine = estimate
    f, g, low, high, residual = greedy
    successor, probability, outcome_start = dynamics.successor, dynamics.probability, dynamics.outcome_start
    most_rows = most_columns = 1
    for state in range(first, last):
        most_rows, most_columns = max(most_rows, dynamics.rows[state]), max(most_columns, dynamics.columns[state])
    tableau, labels = simplex_space(most_rows, most_columns)
    advantage, error = np.empty(most_rows * most_columns), np.empty(most_rows * most_columns)
    timed = len(duration) > 0
    for state in range(first, last):
        rows, columns, base = dynamics.rows[state], dynamics.columns[state], dynamics.cell_start[state]
        row, column = dynamics.row_start[state], dynamics.column_start[state]
        decay = (1 - discount) * bias[state]
        for cell in range(rows * columns):
            if held and g[column + cell % columns] == 0:
                advantage[cell] = error[cell] = 0.0
                continue
            begin, end = outcome_start[base + cell], outcome_start[base + cell + 1]
            change, size = drift(successor, probability, begin, end, bias, state)
            if len(fine):
                fine_change, fine_size = drift(successor, probability, begin, end, fine, state)
                change, size = change + fine_change, size + fine_size
            time = duration[base + cell] if timed else 1.0
            advantage[cell] = reward[base + cell] + discount * change - time * (level[state] + decay)
            size += abs(reward[base + cell]) + time * (abs(level[state]) + abs(decay))
            error[cell] = (end - begin + rows + columns + 8) * EPSILON * size
        if held:
            low[state] = high[state] = residual[state] = -np.inf
            for a in range(rows):
                total = time = slack = 0.0
                for b in range(columns):
                    cell = a * columns + b
                    total += g[column + b] * advantage[cell]
                    slack += g[column + b] * error[cell]
                    time += g[column + b] * (duration[base + cell] if timed else 1.0)
                high[state], f[row + a] = max(high[state], (total + slack) / time), 0.0
                if a == 0 or total > residual[state]:
                    best, low[state], residual[state] = a, (total - slack) / time, total
            f[row + best] = 1.0
            continue
        if rows == 1 or columns == 1:
            sign, best = 1.0 if columns == 1 else -1.0, 0
            for cell in range(rows * columns):
                if sign * advantage[cell] > sign * advantage[best]:
                    best = cell
            for a in range(rows):
                f[row + a] = rows == 1 or a == best
            for b in range(columns):
                g[column + b] = columns == 1 or b == best
        else:
            simplex(advantage, f[row : row + rows], g[column : column + columns], tableau, labels)
        least, most, middle = np.inf, -np.inf, 0.0
        for b in range(columns):
            total = time = 0.0
            for a in range(rows):
                cell = a * columns + b
                total += f[row + a] * (advantage[cell] - error[cell])
                time += f[row + a] * duration[base + cell] if timed else 0.0
            least = min(least, total / time if timed else total)
        for a in range(rows):
            total = time = 0.0
            for b in range(columns):
                cell = a * columns + b
                total += g[column + b] * (advantage[cell] + error[cell])
                time += g[column + b] * duration[base + cell] if timed else 0.0
                middle += f[row + a] * g[column + b] * advantage[cell]
            most = max(most, total / time if timed else total)
        sound = abs(middle) < np.inf
        low[state], high[state], residual[state] = least if sound else -np.inf, most if sound else np.inf, middle


def accumulate(bias: np.ndarray, fine: np.ndarray, change: np.ndarray) -> None:
    """Adds `change` to `bias`, keeping in `fine` what rounding would lose (Knuth's two-sum)."""
    change = change + fine
    total = bias + change
    taken = total - bias
    fine[:] = (bias - (total - taken)) + (change - taken)
    bias[:] = total

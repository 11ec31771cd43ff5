"""Settles most bases of a best-reply polytope in floating point, so that few need exact arithmetic.

Every number carries a bound on its rounding error. A basis is settled only if those bounds prove that it is not
degenerate, which bases are its neighbours, and that it is part of no equilibrium. So screening changes no answer.
"""

from collections.abc import Callable

import numpy as np

from gamelang.support.jit import helper, kernel

_ROUNDING = 2.0**-52  # twice the relative error of one operation
_SAFETY = 2.0  # covers the rounding of the bounds themselves
_UNDERFLOW = 1e-150  # and this covers products that round to 0


def screen_for(own: list[list[int]], other: list[list[int]]) -> Callable[[list[int]], tuple[list[int], list[int]]]:
    """Returns a function that takes bases, and returns those that it cannot settle and the neighbours of the others.

    Args:
        own: The positive rewards of the polytope's player, as [its action][the other's].
        other: The other player's, as [the other's action][the first's].
    """
    own_start = _float_tableau(own)
    other_start = _float_tableau(other)
    own_space = np.empty((2, *own_start.shape))
    other_space = np.empty((2, *other_start.shape))
    labels = np.empty((2, len(own) + len(other)), np.int64)

    def screen(bases: list[int]) -> tuple[list[int], list[int]]:
        batch = np.array(bases, np.int64)
        settled = np.empty(len(batch), np.int64)
        neighbours = np.empty((len(batch), len(own)), np.int64)
        _settle(batch, own_start, other_start, own_space, other_space, labels[0], labels[1], settled, neighbours)
        return batch[settled == 0].tolist(), neighbours[settled == 1].ravel().tolist()

    return screen


def _float_tableau(matrix: list[list[int]]) -> np.ndarray:
    """Returns [row, column + 1], the tableau at the origin. Scaling the matrix to at most 1 keeps every basis."""
    largest = max(map(max, matrix))
    return np.array([[*(entry / largest for entry in row), 1.0] for row in matrix])


@kernel
def _settle(
    bases: np.ndarray,
    own_start: np.ndarray,
    other_start: np.ndarray,
    own_space: np.ndarray,
    other_space: np.ndarray,
    basic: np.ndarray,
    nonbasic: np.ndarray,
    settled: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Sets `settled` [basis] to 1 or 0, and fills `neighbours` [basis, edge] for those that are settled."""
    actions = own_start.shape[0]
    for index in range(len(bases)):
        basis = bases[index]
        support = ~basis & ((1 << actions) - 1)
        replies = basis >> actions
        settled[index] = 0
        if not _eliminate(own_start, replies, support, own_space, basic, nonbasic):
            continue
        if not _is_infeasible(own_space):
            continue
        if not _eliminate(other_start, support, replies, other_space, basic, nonbasic):
            continue
        if not _is_nondegenerate(other_space):
            continue

        settled[index] = 1
        for column in range(actions):
            row = _leaving_row(other_space, column)
            if row < 0:
                settled[index] = 0
                break
            neighbours[index, column] = basis ^ (1 << nonbasic[column]) ^ (1 << basic[row])


@helper
def _eliminate(
    start: np.ndarray, entering: int, tight: int, space: np.ndarray, basic: np.ndarray, nonbasic: np.ndarray
) -> bool:
    """Pivots the set of columns `entering` with the set of rows `tight`. Returns False if a pivot might be 0.

    `space` [2, row, column + 1] gets the tableau and the bounds on its errors; `basic` and `nonbasic` its variables.
    """
    rows, width = start.shape
    for row in range(rows):
        basic[row] = width - 1 + row
        for column in range(width):
            space[0, row, column] = start[row, column]
            space[1, row, column] = _ROUNDING * start[row, column] + _UNDERFLOW

    for column in range(width - 1):
        nonbasic[column] = column
        if not entering >> column & 1:
            continue
        best = -1
        for row in range(rows):
            if tight >> row & 1 and (best < 0 or abs(space[0, row, column]) > abs(space[0, best, column])):
                best = row
        if not abs(space[0, best, column]) > _SAFETY * space[1, best, column]:
            return False
        _pivot(space, best, column)
        tight ^= 1 << best
        nonbasic[column] = basic[best]
        basic[best] = column
    return True


@helper
def _pivot(space: np.ndarray, pivot_row: int, pivot_column: int) -> None:
    """Pivots the tableau `space[0]`, and updates the bounds `space[1]` on its errors."""
    _, rows, width = space.shape
    inverse = 1 / space[0, pivot_row, pivot_column]
    size = abs(space[0, pivot_row, pivot_column])
    error = space[1, pivot_row, pivot_column]
    inverse_error = error / (size - error) / size + _ROUNDING / size
    space[0, pivot_row, pivot_column] = 1.0
    space[1, pivot_row, pivot_column] = 0.0
    for column in range(width):
        entry = space[0, pivot_row, column]
        inherited = space[1, pivot_row, column] * (1 / size + inverse_error) + abs(entry) * inverse_error
        space[0, pivot_row, column] = entry * inverse
        space[1, pivot_row, column] = inherited + _ROUNDING * abs(entry * inverse) + _UNDERFLOW

    for row in range(rows):
        if row == pivot_row:
            continue
        factor = space[0, row, pivot_column]
        factor_error = space[1, row, pivot_column]
        weight_of_error = abs(factor) + factor_error
        weight_of_size = factor_error + _ROUNDING * abs(factor)
        space[0, row, pivot_column] = 0.0
        space[1, row, pivot_column] = _UNDERFLOW
        for column in range(width):
            above = space[0, pivot_row, column]
            entry = space[0, row, column] - factor * above
            inherited = weight_of_error * space[1, pivot_row, column] + weight_of_size * abs(above)
            space[0, row, column] = entry
            space[1, row, column] += inherited + _ROUNDING * abs(entry)


@helper
def _is_infeasible(space: np.ndarray) -> bool:
    """Returns whether some basic variable is surely negative."""
    last = space.shape[2] - 1
    negatives = 0
    for row in range(space.shape[1]):
        if space[0, row, last] < -_SAFETY * space[1, row, last]:
            negatives += 1
    return negatives > 0


@helper
def _is_nondegenerate(space: np.ndarray) -> bool:
    """Returns whether every basic variable is surely positive."""
    last = space.shape[2] - 1
    positives = 0
    for row in range(space.shape[1]):
        if space[0, row, last] > _SAFETY * space[1, row, last]:
            positives += 1
    return positives == space.shape[1]


@helper
def _leaving_row(space: np.ndarray, column: int) -> int:
    """Returns the row whose variable surely falls fastest, for its size, as a column's grows; or -1 if in doubt."""
    last = space.shape[2] - 1
    best = -1
    best_low = -np.inf
    best_high = -np.inf
    others_high = -np.inf
    for row in range(space.shape[1]):
        rate = space[0, row, column] / space[0, row, last]
        inherited = (space[1, row, column] + abs(rate) * space[1, row, last]) / (
            space[0, row, last] - space[1, row, last]
        )
        error = _SAFETY * (inherited + _ROUNDING * abs(rate))
        if not error < np.inf:
            return -1
        if rate - error > best_low:
            others_high = max(others_high, best_high)
            best = row
            best_low = rate - error
            best_high = rate + error
        else:
            others_high = max(others_high, rate + error)
    return best if best_low > others_high else -1

"""The dual simplex method, for linear programs so small that calling a library would cost more than solving them."""

import numpy as np

from gamelang.support.jit import helper, kernel

_FEASIBILITY_TOLERANCE = 1e-15
_SMALLEST_PIVOT = 1e-13
_NOT_FOUND = -1


@kernel
def dual_simplex(tableau: np.ndarray, rows: int, columns: int, labels: np.ndarray, answer: np.ndarray) -> bool:
    """Minimises c·x subject to A x ≤ b and x ≥ 0, where c ≥ 0, by the dual simplex method.

    The only claim is that x and the multipliers are at least 0. Rounding or the limit on pivots may leave them
    inexact, so a proof must evaluate the multipliers against the original rows.

    Args:
        tableau: float64, with [A b; c 0] in its top left corner. It is overwritten, and the entry in place of the 0
            becomes minus the least cost.
        rows: The number of constraints.
        columns: The number of variables.
        labels: int64 [columns + rows], scratch space.
        answer: float64 [columns + rows]. Receives x, and then a multiplier for each row.

    Returns:
        False if the program seems infeasible. The multipliers then add the rows up to a contradiction.
    """
    for index in range(columns + rows):
        labels[index] = index
        answer[index] = 0.0

    multiplier_row = rows
    for _ in range(20 + 4 * (rows + columns)):
        # The most violated constraint leaves the basis.
        row = _NOT_FOUND
        worst = -_FEASIBILITY_TOLERANCE
        for i in range(rows):
            if tableau[i, columns] < worst:
                row = i
                worst = tableau[i, columns]
        if row == _NOT_FOUND:
            break

        # The ratio test picks the variable that enters.
        column = _NOT_FOUND
        least_ratio = np.inf
        for j in range(columns):
            ratio = (tableau[rows, j] + _FEASIBILITY_TOLERANCE) / -tableau[row, j]
            if tableau[row, j] < -_SMALLEST_PIVOT and ratio < least_ratio:
                column = j
                least_ratio = ratio
        if column == _NOT_FOUND:
            multiplier_row = row
            answer[labels[columns + row]] = 1.0
            break

        pivot(tableau, rows + 1, columns + 1, row, column)
        labels[column], labels[columns + row] = labels[columns + row], labels[column]

    for j in range(columns):
        if labels[j] >= columns:
            answer[labels[j]] = max(tableau[multiplier_row, j], 0.0)
    for i in range(rows):
        if labels[columns + i] < columns:
            answer[labels[columns + i]] = max(tableau[i, columns], 0.0)
    return multiplier_row == rows


@helper
def pivot(matrix: np.ndarray, rows: int, columns: int, row: int, column: int) -> None:
    """Makes one Gauss–Jordan exchange, in place, in the first `rows` rows and `columns` columns of a matrix."""
    scale = 1 / matrix[row, column]
    matrix[row, column] = 1.0
    for j in range(columns):
        matrix[row, j] *= scale

    for i in range(rows):
        if i != row:
            factor = matrix[i, column]
            matrix[i, column] = 0.0
            for j in range(columns):
                matrix[i, j] -= factor * matrix[row, j]

"""The dual simplex method, for programs so small that calling a library would cost more than solving them."""

import numpy as np

from gamelang.support.jit import kernel

_FEASIBLE = 1e-15
_PIVOT = 1e-13


@kernel
def dual_simplex(tableau: np.ndarray, rows: int, columns: int, labels: np.ndarray, answer: np.ndarray) -> bool:
    """Minimises c·x subject to A x ≤ b and x ≥ 0, from the tableau [A b; c ·], in which c ≥ 0.

    `answer` gets x, and then a multiplier for each row. If it returns False, the multipliers add the rows up to a
    contradiction. It can be misled by rounding, so a proof has to check the multipliers against the original rows.
    """
    for index in range(columns + rows):
        labels[index], answer[index] = index, 0.0
    certificate = rows
    for _ in range(20 + 4 * (rows + columns)):
        row, column, least = -1, -1, -_FEASIBLE
        for i in range(rows):
            if tableau[i, columns] < least:
                row, least = i, tableau[i, columns]
        if row < 0:
            break
        least = np.inf
        for j in range(columns):
            ratio = (tableau[rows, j] + _FEASIBLE) / -tableau[row, j]
            if tableau[row, j] < -_PIVOT and ratio < least:
                column, least = j, ratio
        if column < 0:
            certificate, answer[labels[columns + row]] = row, 1.0
            break
        scale, tableau[row, column] = 1 / tableau[row, column], 1.0
        for j in range(columns + 1):
            tableau[row, j] *= scale
        for i in range(rows + 1):
            if i != row:
                factor, tableau[i, column] = tableau[i, column], 0.0
                for j in range(columns + 1):
                    tableau[i, j] -= factor * tableau[row, j]
        labels[column], labels[columns + row] = labels[columns + row], labels[column]
    for j in range(columns):
        if labels[j] >= columns:
            answer[labels[j]] = max(tableau[certificate, j], 0.0)
    for i in range(rows):
        if labels[columns + i] < columns:
            answer[labels[columns + i]] = max(tableau[i, columns], 0.0)
    return certificate == rows

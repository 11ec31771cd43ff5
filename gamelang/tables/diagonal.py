"""Works out the diagonal that a table of matchups leaves blank, where an action meets itself."""

from collections.abc import Sequence

import numpy as np

from gamelang.tables.cells import normalise
from gamelang.tables.numerals import last_place, rounding_error

_USUAL_SUMS = (0.0, 1.0, 100.0)  # of opposite cells: margins of victory, chances and percentages
_LEAST_STEPS = 20  # the numbers count as rounded only if their range is this many units of their last place


def diagonal_columns(shape: tuple[int, ...], rows: Sequence[str] | None, columns: Sequence[str] | None) -> list[int]:
    """Returns, for each row, the column of the same action, or an empty list if the two sides' actions differ.

    Args:
        shape: The numbers of rows and of columns.
        rows: The headers of the rows, or None.
        columns: The headers of the columns, or None. Unless both sides have headers, actions match by position.
    """
    size = shape[0]
    if shape[1] != size:
        return []
    if rows is None or columns is None:
        return list(range(size))
    column_of = {normalise(name): index for index, name in enumerate(columns)}
    matches = [column_of.get(normalise(name), -1) for name in rows]
    return matches if sorted(matches) == list(range(size)) else []


def sum_of_opposites(square: np.ndarray) -> float | None:
    """Returns what every cell and its mirror image add up to, allowing for rounding, or None if the sums differ.

    If there is such a sum, the game is symmetric and constant-sum, so an action earns half of it against itself.

    Args:
        square: float64 [action, action], with both sides in the same order. The diagonal is ignored.
    """
    above = np.triu_indices(len(square), 1)
    cells = np.array([square[above], square.T[above]])
    if not cells.size:
        return None
    sums = cells.sum(axis=0)
    float_error = rounding_error(np.abs(cells).max())
    unit = last_place(cells)
    for usual in _USUAL_SUMS:
        # Among small whole numbers, a miss by 1 is not rounding.
        is_rounded = unit <= max(usual, np.ptp(cells)) / _LEAST_STEPS
        allowance = unit if is_rounded else 0.0
        if (np.abs(sums - usual) <= allowance + float_error).all():
            return usual
    if len(sums) > 1 and np.ptp(sums) <= float_error:
        return float(sums[0])
    return None

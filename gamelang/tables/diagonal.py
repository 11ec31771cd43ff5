"""The diagonal that a table of matchups leaves blank, where an action meets itself."""

from collections.abc import Sequence

import numpy as np

from gamelang.tables.cells import loose
from gamelang.tables.numerals import last_place, rounding_error

_USUAL_SUMS = (0.0, 1.0, 100.0)  # of opposite cells: margins of victory, chances and percentages


def diagonal_columns(shape: tuple[int, ...], rows: Sequence[str] | None, columns: Sequence[str] | None) -> list[int]:
    """For each row, the column of the same action. Empty if the two sides do not have the same actions."""
    if shape[0] != shape[1]:
        return []
    if rows is None or columns is None:
        return list(range(shape[0]))
    position = {loose(name): index for index, name in enumerate(columns)}
    found = [position.get(loose(name), -1) for name in rows]
    return found if sorted(found) == list(range(shape[0])) else []


def sum_of_opposites(square: np.ndarray) -> float | None:
    """What every cell and its mirror image add up to, allowing for rounding; None if there is no such number.

    The game is then symmetric and constant-sum, so an action earns half of that against itself.

    Args:
        square: float64 [action, action], with both sides in the same order. The diagonal is ignored.
    """
    above = np.triu_indices(len(square), 1)
    cells = np.array([square[above], square.T[above]])
    if not cells.size:
        return None
    sums = cells.sum(axis=0)
    noise = rounding_error(np.abs(cells).max())
    place = last_place(cells)
    for usual in _USUAL_SUMS:
        # Among small whole numbers, a miss by 1 is not rounding.
        allowance = place if place <= max(usual, np.ptp(cells)) / 20 else 0.0
        if (np.abs(sums - usual) <= allowance + noise).all():
            return usual
    if len(sums) > 1 and np.ptp(sums) <= noise:
        return float(sums[0])
    return None

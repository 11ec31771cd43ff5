"""Finds a Nash equilibrium of a large bimatrix game by the Lemke–Howson method, in floating point.

A *label* is an action of either player: P1's come first. A variable that is 0 says that its action is unplayed, or that
it is a best reply. The caller checks each answer, since rounding can lead a path astray.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from gamelang.solvers.equilibria.bimatrix import Bimatrix
from gamelang.support.progress import Deadline

_TIE = 1e-11  # entries of a tableau that differ by less are equal
_FIRST_PIVOTS = 20
_GROWTH = 4


def candidates(game: Bimatrix, deadline: Deadline) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the ends of the paths, as mixed actions over the surviving actions, until the deadline.

    The paths from different labels differ hugely in length. So each label gets a few pivots, then a quarter of the
    labels get four times as many, and so on.
    """
    rows, columns = game.shape
    first, second = (_between_one_and_two(rewards) for rewards in game.own)
    waiting = deque(range(rows + columns))
    pivots = _FIRST_PIVOTS
    attempts = len(waiting)
    while waiting:
        for _ in range(min(attempts, len(waiting))):
            label = waiting.popleft()
            polytopes = (_Polytope(second, 0, rows), _Polytope(first, rows, 0))
            try:
                has_ended = _follow(polytopes, label, int(label >= rows), pivots, deadline)
            except FloatingPointError:
                continue
            if has_ended:
                x, y = (polytope.point() for polytope in polytopes)
                if x.any() and y.any():
                    yield x / x.sum(), y / y.sum()
            else:
                waiting.append(label)
            if deadline.passed:
                return
        pivots *= _GROWTH
        attempts = max(1, attempts // _GROWTH)


def _between_one_and_two(rewards: np.ndarray) -> np.ndarray:
    """Rescales a player's rewards. A constant added to a column changes none of its best replies."""
    regrets = rewards - rewards.max(axis=0)
    return 2 + regrets / (-regrets.min() or 1)


def _follow(polytopes: tuple["_Polytope", "_Polytope"], label: int, seat: int, pivots: int, deadline: Deadline) -> bool:
    """Drops a label of one seat, and pivots in each polytope in turn. Returns whether the label was picked up again."""
    entering = label
    for _ in range(pivots):
        entering = polytopes[seat].enter(entering)
        if entering == label:
            return True
        if deadline.passed:
            break
        seat = 1 - seat
    return False


class _Polytope:
    """The tableau of {z ≥ 0 : matrix @ z ≤ 1}, whose variables are named by their labels.

    Args:
        matrix: [row, coordinate].
        first_coordinate: The label of the first coordinate.
        first_slack: The label of the first row's slack.
    """

    def __init__(self, matrix: np.ndarray, first_coordinate: int, first_slack: int) -> None:
        rows, coordinates = matrix.shape
        self._table = np.column_stack([matrix, np.ones(rows)])
        self._coordinates = range(first_coordinate, first_coordinate + coordinates)
        self._slacks = range(first_slack, first_slack + rows)
        self._basic = np.array(self._slacks)
        self._column_of = {label: column for column, label in enumerate(self._coordinates)}

    def enter(self, label: int) -> int:
        """Makes a variable basic, and returns the label of the one that leaves."""
        column = self._column_of.pop(label)
        row = self._leaving_row(column)
        table = self._table
        factors = table[:, column].copy()
        table[:, column] = 0
        table[row, column] = 1
        table[row] /= factors[row]
        factors[row] = 0
        table -= np.outer(factors, table[row])

        leaving = int(self._basic[row])
        self._basic[row] = label
        self._column_of[leaving] = column
        return leaving

    def _leaving_row(self, column: int) -> int:
        """The lexicographic ratio test, as in `Tableau.leaving_row`."""
        tied = np.flatnonzero(self._table[:, column] > _TIE)
        if not len(tied):
            raise FloatingPointError("rounding has made a bounded polytope look unbounded")
        tied = self._least_ratios(tied, -1, column)
        for slack in self._slacks:
            if len(tied) == 1:
                break
            if slack in self._column_of:
                tied = self._least_ratios(tied, self._column_of[slack], column)
            elif (self._basic[tied] == slack).any():
                tied = tied[self._basic[tied] != slack]
        return int(tied[0])

    def _least_ratios(self, rows: np.ndarray, above: int, below: int) -> np.ndarray:
        ratios = self._table[rows, above] / self._table[rows, below]
        return rows[ratios <= ratios.min() + _TIE]

    def point(self) -> np.ndarray:
        """Returns z."""
        point = np.zeros(len(self._coordinates))
        for label, value in zip(self._basic.tolist(), self._table[:, -1], strict=True):
            if label in self._coordinates and value > _TIE:
                point[label - self._coordinates.start] = value
        return point

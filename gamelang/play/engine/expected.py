"""Expectations under the players' mixed actions, which take the place of what was drawn under mixed feedback."""

from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.stage import Player
from gamelang.support.jit import F1, F2, I1, U1, Call, routine


class Matrices(NamedTuple):
    """A number for each cell, as a matrix for each state."""

    cell_start: I1
    rows: I1
    columns: I1
    values: F1

    @classmethod
    def of(cls, game: Game, values: np.ndarray) -> "Matrices":
        """Returns the matrices of `values`, float64 [cell]."""
        dynamics = game.dynamics
        return cls(dynamics.cell_start, dynamics.rows, dynamics.columns, values)


def against_mixed_action(other: Player, values: np.ndarray, means: np.ndarray, first: int = 0) -> Call:
    """Returns the call that writes the mean of `values` for each action of a seat, against the other's mixed action.

    Args:
        other: The player of the other seat. It is asked to reveal its mixed actions.
        values: float64 [cell].
        means: float64 [run, column], which receives the means.
        first: The column of the first action.
    """
    other.reveal()
    matrices = Matrices.of(other.stage.game, values)
    return _expect(other.stage.state, matrices, other.seat, other.probabilities, means, first)


def under_both(players: list[Player], matrices: Matrices, means: np.ndarray) -> Call:
    """Returns the call that writes to `means`, float64 [run], the mean under both players' mixed actions."""
    for player in players:
        player.reveal()
    first, second = players
    return _expect_both(first.stage.state, matrices, first.probabilities, second.probabilities, means)


@routine
def _expect(state: U1, matrices: Matrices, mixing_seat: int, mixed: F2, means: F2, first: int) -> None:
    for run in range(len(state)):
        here = state[run]
        rows = matrices.rows[here]
        columns = matrices.columns[here]
        own_count, other_count = (rows, columns) if mixing_seat else (columns, rows)
        own_stride, other_stride = (columns, 1) if mixing_seat else (1, columns)
        for own in range(own_count):
            cell = matrices.cell_start[here] + own * own_stride
            total = 0.0
            for other in range(other_count):
                total += mixed[run, other] * matrices.values[np.uint64(cell + other * other_stride)]
            means[run, np.uint64(first + own)] = total


@routine
def _expect_both(state: U1, matrices: Matrices, first: F2, second: F2, means: F1) -> None:
    for run in range(len(state)):
        here = state[run]
        columns = matrices.columns[here]
        total = 0.0
        for row in range(matrices.rows[here]):
            cell = matrices.cell_start[here] + row * columns
            in_row = 0.0
            for column in range(columns):
                in_row += second[run, column] * matrices.values[np.uint64(cell + column)]
            total += first[run, row] * in_row
        means[run] = total

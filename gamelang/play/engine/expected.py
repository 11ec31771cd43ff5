"""Expectations under the players' mixed actions, which take the place of what was drawn under mixed feedback."""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import cell_actions
from gamelang.model.game import Game
from gamelang.play.engine.stage import Player
from gamelang.support.jit import F1, F2, I1, U1, ByRun, Call, routine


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

    def transposed(self, game: Game) -> "Matrices":
        """Returns the matrices with a row for each action of P2."""
        state, row, column = cell_actions(game.dynamics)
        values = np.empty_like(self.values)
        values[self.cell_start[state] + column * self.rows[state] + row] = self.values
        return Matrices(self.cell_start, self.columns, self.rows, values)


def against_mixed_action(other: Player, values: np.ndarray, means: np.ndarray, first: int = 0) -> Call:
    """Returns the call that writes the mean of `values` for each action of a seat, against the other's mixed action.

    Args:
        other: The player of the other seat. It is asked to reveal its mixed actions.
        values: float64 [cell].
        means: float64 [run, column], which receives the means.
        first: The column of the first action.
    """
    other.reveal()
    stage = other.stage
    matrices = Matrices.of(stage.game, values)
    if other.seat == 1:
        matrices = matrices.transposed(stage.game)
    return _mix_rows(stage.state, matrices, other.probabilities, means, first)


def under_both(players: list[Player], matrices: Matrices, means: np.ndarray) -> list[Call]:
    """Returns the calls that write to `means`, float64 [run], the mean under both players' mixed actions."""
    for player in players:
        player.reveal()
    first, second = players
    by_column = np.zeros_like(second.probabilities)
    mix = _mix_rows(first.stage.state, matrices, first.probabilities, by_column, 0)
    return [mix, _dot_rows(by_column, second.probabilities, means)]


@routine
def _mix_rows(state: ByRun[U1], matrices: Matrices, mixed: ByRun[F2], means: ByRun[F2], first: int) -> None:
    """Writes the weighted sum of a matrix's rows. Adding whole rows lets the inner loop be vectorised."""
    for run in range(len(state)):
        here = state[run]
        columns = np.uint64(matrices.columns[here])
        cell = np.uint64(matrices.cell_start[here])
        target = np.uint64(first)
        for column in range(columns):
            means[run, target + column] = mixed[run, 0] * matrices.values[cell + column]
        for row in range(1, matrices.rows[here]):
            cell += columns
            weight = mixed[run, np.uint64(row)]
            for column in range(columns):
                means[run, target + column] += weight * matrices.values[cell + column]


@routine
def _dot_rows(left: ByRun[F2], right: ByRun[F2], products: ByRun[F1]) -> None:
    for run in range(len(products)):
        total = 0.0
        for column in range(left.shape[1]):
            total += left[run, column] * right[run, column]
        products[run] = total

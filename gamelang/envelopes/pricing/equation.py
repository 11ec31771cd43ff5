"""P1's optimality equation against a stationary strategy of P2's, as dense arrays over the recurrent states.

Write x = (ρ, h(1), h(2), …) for the gain and the bias, with h(0) = 0. The *advantage* of a cell in state s is
r − ρτ + P h − h(s), which is `reward + slope @ x`. A pure strategy f is a best response to g if there is an x at which
no action has a positive mean advantage under g, and the actions of f have a mean advantage of 0.
"""

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.passage import trap
from gamelang.model.dynamics import (
    cell_state_actions,
    cells_of,
    concatenated_ranges,
    group_of_items,
    group_starts,
    outcomes_of,
)


class Equation:
    """The arrays of the optimality equation.

    A *row* is a state with an action of P1's, and a *column* is a state with an action of P2's. States, rows, columns
    and cells are numbered afresh, over the recurrent states alone. If there is a state that no play can avoid, state 0
    is such a state.

    Attributes:
        states: int [state], the game's own number for each state.
        cells: int [cell], the game's own number for each cell.
        game_rows: int [row], the game's own number for each of P1's state-actions.
        game_columns: int [column], the same for P2.
        rows: int [state], the number of P1's actions.
        columns: int [state], the number of P2's actions.
        row_start: int [state + 1], each state's first row. `column_start` and `cell_start` are alike.
        row_cell_start: int [row + 1], each row's first cell.
        cell_state: int [cell], each cell's state. `cell_row`, `cell_column` and `column_state` are alike.
        reward: float [cell], in `units`, as is `duration`.
        transition: float [cell, state].
        slope: float [cell, state], the slopes of the advantage in x.
        rounding_error: Bounds the rounding error in a reward.
        tie: An advantage of at most this much per unit of time counts as 0.
        forcing: float [row], a strategy by which P1 forces play to state 0, or None if that state is not the anchor.
    """

    def __init__(self, responses: BestResponses) -> None:
        dynamics = responses.game.dynamics
        self._dynamics = dynamics

        recurrent = np.flatnonzero(responses.recurrent)
        self._number_states(np.roll(recurrent, -np.searchsorted(recurrent, responses.anchor)))
        self._number_states(np.roll(self.states, -self._first_unavoidable_state()))

        self.game_rows = concatenated_ranges(dynamics.row_start[self.states], self.rows)
        self.game_columns = concatenated_ranges(dynamics.column_start[self.states], self.columns)
        self.row_start = group_starts(self.rows)
        self.column_start = group_starts(self.columns)
        self.row_cell_start = group_starts(self.columns.repeat(self.rows))
        self.column_state = group_of_items(self.column_start)

        game_row, game_column = cell_state_actions(dynamics)
        row_shift = self.row_start[:-1] - dynamics.row_start[self.states]
        column_shift = self.column_start[:-1] - dynamics.column_start[self.states]
        self.cell_row = game_row[self.cells] + row_shift[self.cell_state]
        self.cell_column = game_column[self.cells] + column_shift[self.cell_state]

        self.units = responses.units
        self.reward = responses.problem.reward[self.cells]
        self.duration = self.units.duration[self.cells]
        single_states = np.eye(len(self.states), dtype=bool)
        self.slope = np.column_stack([-self.duration, self.drift(single_states[:, 1:])])
        self.rounding_error = self.units.rounding_error
        self.tie = max(TIE_TOLERANCE, self.rounding_error)

        reaching = responses.structure.reaching
        assert reaching is not None
        self.forcing = reaching[0][self.game_rows] if self.states[0] == responses.anchor else None

    def drift(self, sets: np.ndarray) -> np.ndarray:
        """Returns [cell, set]: the probability of entering each set of states, or minus that of leaving it.

        Each entry is a sum of terms of one sign, so an entry that should be 0 is exactly 0.

        Args:
            sets: bool [state, set].
        """
        leaving = -self.transition @ ~sets
        entering = self.transition @ sets
        return np.where(sets[self.cell_state], leaving, entering)

    def cells_played(self, f: np.ndarray) -> np.ndarray:
        """Returns int […, column]: the cell that each column makes with P1's actions `f`, which are int […, state]."""
        state = self.column_state
        row = self.row_start[state] + f[..., state]
        p2_action = np.arange(len(state)) - self.column_start[state]
        return self.row_cell_start[row] + p2_action

    def sum_by_state(self, values: np.ndarray) -> np.ndarray:
        """Sums an array [pair, column, …] over each state's columns, which gives [pair, state, …]."""
        return np.add.reduceat(values, self.column_start[:-1], axis=1)

    def sum_by_row(self, values: np.ndarray) -> np.ndarray:
        """Sums an array [pair, cell, …] over each row's cells, which gives [pair, row, …]."""
        return np.add.reduceat(values, self.row_cell_start[:-1], axis=1)

    def normalise(self, weights: np.ndarray) -> np.ndarray:
        """Returns P2's strategies [pair, column] that are proportional to `weights` in each state."""
        return weights / self.sum_by_state(weights)[:, self.column_state]

    def _first_unavoidable_state(self) -> int:
        """Returns the first state that no play can avoid for ever, or 0 if there is none."""
        for state in range(len(self.states)):
            if not trap(self.transition, self.cell_state, state).any():
                return state
        return 0

    def _number_states(self, states: np.ndarray) -> None:
        """Numbers the game's `states` in the order given, and builds the cells and transitions in that order."""
        dynamics = self._dynamics
        self.states = states
        self.cells = cells_of(dynamics, states)
        self.rows = dynamics.rows[states]
        self.columns = dynamics.columns[states]
        self.cell_start = group_starts(self.rows * self.columns)
        self.cell_state = group_of_items(self.cell_start)

        new_number = np.zeros(len(dynamics.rows), np.int64)
        new_number[states] = np.arange(len(states))
        outcomes = outcomes_of(dynamics, self.cells)
        outcome_cell = group_of_items(group_starts(np.diff(dynamics.outcome_start)[self.cells]))
        successor = new_number[dynamics.successor[outcomes]]
        self.transition = np.zeros((len(self.cells), len(states)))
        np.add.at(self.transition, (outcome_cell, successor), dynamics.probability[outcomes])

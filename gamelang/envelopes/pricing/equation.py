"""P1's optimality equation against a stationary strategy, as dense arrays over the recurrent states.

With x = (ρ, h(1), h(2), …) and h(0) = 0, the *advantage* r − ρτ + P h − h(s) of a cell is `reward + slope @ x`. A pure
f is a best reply to g if, for some x, no action has a positive mean advantage under g, and those of f have none.
"""

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.passage import trap
from gamelang.model.dynamics import cell_state_actions, concatenated_ranges, group_of_items, group_starts
from gamelang.model.rearrange import cells_of, outcomes_of


class Equation:
    """States, cells and slots are numbered afresh, and state 0 is one that play cannot avoid, if there is such.

    P1's slots are called *options*, so that `slots` are always P2's.
    """

    def __init__(self, replies: BestResponses) -> None:
        self._dynamics = dynamics = replies.game.dynamics
        recurrent = np.flatnonzero(replies.recurrent)
        self._arrange(np.roll(recurrent, -np.searchsorted(recurrent, replies.anchor)))
        unavoidable = (
            state for state in range(len(recurrent)) if not trap(self.transition, self.cell_state, state).any()
        )
        self._arrange(np.roll(self.states, -next(unavoidable, 0)))

        self.options = concatenated_ranges(dynamics.row_start[self.states], self.rows)
        self.slots = concatenated_ranges(dynamics.column_start[self.states], self.columns)
        self.row_start, self.column_start = group_starts(self.rows), group_starts(self.columns)
        self.state_of_state_action = group_of_items(self.column_start)
        row, column = (each[self.cells] for each in cell_state_actions(dynamics))
        self.cell_option = row + (self.row_start[:-1] - dynamics.row_start[self.states])[self.cell_state]
        self.cell_state_action = column + (self.column_start[:-1] - dynamics.column_start[self.states])[self.cell_state]
        self.option_start = group_starts(self.columns.repeat(self.rows))  # its first cell

        self.reward, self.duration = replies.problem.reward[self.cells], replies.units.duration[self.cells]
        self.slope = np.column_stack([-self.duration, self.drift(np.eye(len(self.states), dtype=bool)[:, 1:])])
        self.rounding_error = replies.units.rounding_error  # in a reward
        self.tie = max(TIE_TOLERANCE, self.rounding_error)  # an advantage this small, per unit of time, is none
        self.units = replies.units
        # Over options: P1's way to force state 0, if that is the anchor.
        assert replies.structure.reaching is not None
        self.forcing = replies.structure.reaching[0][self.options] if self.states[0] == replies.anchor else None

    def drift(self, sets: np.ndarray) -> np.ndarray:
        """[cell, set]: the probability of entering the set, or minus that of leaving it; exactly 0 where it is 0."""
        return np.where(sets[self.cell_state], -self.transition @ ~sets, self.transition @ sets)

    def played(self, f: np.ndarray) -> np.ndarray:
        """[…, slot]: the cell that the slot makes with f, which is […, state] and holds actions."""
        state = self.state_of_state_action
        return (
            self.option_start[self.row_start[state] + f[..., state]] + np.arange(len(state)) - self.column_start[state]
        )

    def by_state(self, values: np.ndarray) -> np.ndarray:
        """Sums the second axis, which is over slots."""
        return np.add.reduceat(values, self.column_start[:-1], axis=1)

    def _arrange(self, states: np.ndarray) -> None:
        dynamics = self._dynamics
        self.states, self.cells = states, cells_of(dynamics, states)
        self.rows, self.columns = dynamics.rows[states], dynamics.columns[states]
        self.cell_start = group_starts(self.rows * self.columns)
        self.cell_state = group_of_items(self.cell_start)
        position, outcomes = np.zeros(len(dynamics.rows), np.int64), outcomes_of(dynamics, self.cells)
        position[states] = np.arange(len(states))
        cell = group_of_items(group_starts(np.diff(dynamics.outcome_start)[self.cells]))
        self.transition = np.zeros((len(self.cells), len(states)))
        np.add.at(self.transition, (cell, position[dynamics.successor[outcomes]]), dynamics.probability[outcomes])

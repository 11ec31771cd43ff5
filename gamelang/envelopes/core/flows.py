"""The long-run frequencies that the dynamics allow, whether or not P1 plays well.

In the long run, play enters each state as often as it leaves. These equations, *flow balance*, define a polytope.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gamelang.envelopes.core.envelope import ROUNDING
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.master import Target
from gamelang.model.dynamics import Dynamics, cell_state_actions, group_of_items, make_dynamics
from gamelang.solvers.graphs import reachable_states
from gamelang.solvers.lp import LinearProgram
from gamelang.solvers.problem import is_small
from gamelang.support import jit
from gamelang.support.progress import Deadline

_IMBALANCE_PENALTY = 1e6  # beside a cost of 1 for missing the frequencies
_SEPARATION_MARGIN = 1e-6  # by how much a hyperplane must separate a point from the polytope


@dataclass(frozen=True)
class FlowPolytope:
    """The distributions z with `balance @ z == 0`. A variable of z is the share of stages with one choice of actions.

    Attributes:
        cells: Sparse [cell, variable], the probability that such a stage is played in the cell.
        counted: Sparse [coordinate, variable], the probability that it is counted in that coordinate of y.
        balance: Sparse [state, variable], the probability that it enters the state, less that of leaving it.
        state: int [variable], the state in which it is played.
        original_index: int [variable], its index before `using` left any variables out.
    """

    cells: Any
    counted: Any
    balance: Any
    state: np.ndarray
    original_index: np.ndarray

    @classmethod
    def of(cls, frequencies: Frequencies, g: np.ndarray | None = None) -> "FlowPolytope":
        """Builds the polytope of a game.

        Args:
            frequencies: The game, and what y counts.
            g: If given, P2 plays this strategy and the variables are P1's state-action pairs. If not, they are cells.
        """
        from scipy.sparse import csc_array

        game = frequencies.game
        dynamics = game.dynamics
        cell = np.arange(game.cells)
        state_of_cell = group_of_items(dynamics.cell_start)
        if g is None:
            cells = csc_array((np.ones(game.cells), (cell, cell)))
            state = state_of_cell
        else:
            row, column = cell_state_actions(dynamics)
            cells = csc_array((g[column], (cell, row)))
            state = group_of_items(dynamics.row_start)

        return cls(cells, frequencies.matrix @ cells, balance_matrix(dynamics) @ cells, state, np.arange(len(state)))

    def using(self, keep: np.ndarray) -> "FlowPolytope":
        """Returns the polytope with only the variables of the mask `keep`."""
        return FlowPolytope(
            cells=self.cells[:, keep],
            counted=self.counted[:, keep],
            balance=self.balance[:, keep],
            state=self.state[keep],
            original_index=self.original_index[keep],
        )

    def reachable(self, start: np.ndarray) -> "FlowPolytope":
        """Returns the polytope with only the states that play can reach from the distribution `start` [state]."""
        from scipy.sparse import csr_array

        successor, variable = self.balance.nonzero()
        edges = (self.state[variable].astype(np.int32), successor.astype(np.int32))
        graph = csr_array((np.ones(len(variable)), edges), (len(start), len(start)))
        one_action = np.ones(len(start), np.int64)
        moves = make_dynamics(one_action, one_action, graph.indptr, graph.indices, graph.data)
        with jit.interpreted(is_small(moves, once=True)):
            reached = reachable_states(moves, start > 0)
        return self.using(reached[self.state])

    def target(self) -> Target:
        """Returns the frequencies of these flows, as a target for the master problem."""
        return self.sparse_target().dense()

    def sparse_target(self) -> Target:
        """Returns the same target with sparse matrices, and without the equations that say nothing."""
        balance = self.scaled_balance().tocsr()
        return Target(self.counted, balance[abs(balance).sum(axis=1) > 0])

    def nearest(self, frequencies: np.ndarray, deadline: Deadline) -> tuple[np.ndarray | None, bool]:
        """Finds the flow whose frequencies are nearest to a point in L1 distance, by a linear program.

        Returns:
            The flow [variable], or None if none was found within `ROUNDING` of the point; and whether the point is
            proved to be outside the polytope. The proof is a separating hyperplane, checked at every variable, so it
            does not rest on the solver's accuracy.
        """
        variables = self.balance.shape[1]
        if not variables:
            return None, True
        if deadline.passed:
            return None, False

        balance = self.scaled_balance()
        solution = self._distance_program(frequencies, balance).solve(deadline)
        if not solution.optimal:
            return None, False
        if solution.value <= ROUNDING:
            flow = np.maximum(solution.x[:variables], 0)
            return flow / flow.sum(), False

        prices = solution.duals[: len(frequencies)]
        potentials = solution.duals[len(frequencies) : -1]
        greatest_inside = (prices @ self.counted + potentials @ balance).max()
        return None, bool(prices @ frequencies > greatest_inside + _SEPARATION_MARGIN)

    def _distance_program(self, frequencies: np.ndarray, balance: Any) -> LinearProgram:
        """Rows: the frequencies, flow balance and a total of 1. Columns: the flow, then a slack for each sign."""
        from scipy.sparse import eye_array, vstack

        states, variables = balance.shape
        size = len(frequencies)
        right_side = np.concatenate([frequencies, np.zeros(states), [1]])
        program = LinearProgram(right_side, right_side)
        program.add_columns(0.0, vstack([self.counted, balance, np.ones((1, variables))]))
        penalties = np.repeat([1, _IMBALANCE_PENALTY], [size, states])
        for sign in (1, -1):
            program.add_columns(penalties, sign * eye_array(len(right_side), size + states))
        return program

    def scaled_balance(self) -> Any:
        """Scales each row to a greatest entry of 1, so that no tolerance hides the imbalance of a state seldom left."""
        from scipy.sparse import diags_array

        greatest = abs(self.balance).max(axis=1).toarray().ravel()
        return diags_array(1 / np.maximum(greatest, 1e-300)) @ self.balance


def balance_matrix(dynamics: Dynamics) -> Any:
    """Returns sparse [state, cell]: the probability that a stage in the cell enters the state, less that of leaving."""
    from scipy.sparse import csc_array

    # Only moves between states are summed: a rare move would be lost in the rounding of 1 − P(staying).
    cell = group_of_items(dynamics.outcome_start)
    source = group_of_items(dynamics.cell_start)[cell]
    moving = dynamics.probability * (dynamics.successor != source)
    shape = (len(dynamics.rows), dynamics.cell_start[-1])
    return csc_array((moving, (dynamics.successor, cell)), shape) - csc_array((moving, (source, cell)), shape)

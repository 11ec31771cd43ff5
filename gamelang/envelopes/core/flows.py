"""Polytopes of long-run flows: what the dynamics allow, whether or not P1 is replying well."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gamelang.envelopes.core.envelope import ROUNDING
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.master import Target
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.lp import LinearProgram
from gamelang.support.progress import Deadline

_IMBALANCE_PENALTY = 1e6


@dataclass(frozen=True)
class FlowPolytope:
    """The distributions z, over some ways to play a stage, with `balance @ z == 0`. The matrices are sparse."""

    cells: Any  # [cell, way]: the probability of the cell
    counted: Any  # [coordinate of y, way]
    balance: Any  # [state, way]: the probability of arriving in the state, less that of starting there
    state: np.ndarray  # [way]
    way: np.ndarray  # [way]: its number before any were left out

    @classmethod
    def of(cls, frequencies: Frequencies, g: np.ndarray | None = None) -> "FlowPolytope":
        """A way is one of P1's slots, against `g`; without `g`, it is a cell."""
        from scipy.sparse import csc_array

        game, dynamics = frequencies.game, frequencies.game.dynamics
        (row, column), cell, state = (
            cell_state_actions(dynamics),
            np.arange(game.cells),
            group_of_items(dynamics.cell_start),
        )
        cells = csc_array((np.ones(game.cells), (cell, cell)) if g is None else (g[column], (cell, row)))
        outcome, shape = group_of_items(dynamics.outcome_start), (game.states, game.cells)
        # A rare move would be lost in the rounding of 1 − P(staying).
        moving = dynamics.probability * (dynamics.successor != state[outcome])
        arriving, leaving = (csc_array((moving, (end, outcome)), shape) for end in (dynamics.successor, state[outcome]))
        state = state if g is None else group_of_items(dynamics.row_start)
        return cls(cells, frequencies.matrix @ cells, (arriving - leaving) @ cells, state, np.arange(len(state)))

    def using(self, ways: np.ndarray) -> "FlowPolytope":
        """Only the ways of a mask."""
        return FlowPolytope(
            self.cells[:, ways], self.counted[:, ways], self.balance[:, ways], self.state[ways], self.way[ways]
        )

    def reachable(self, start: np.ndarray) -> "FlowPolytope":
        """Only the ways of states that play can reach from the distribution `start`."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        successor, way = self.balance.nonzero()
        edges = self.state[way].astype(np.int32), successor.astype(np.int32)
        graph = csr_array((np.ones(len(way)), edges), (len(start), len(start)))
        return self.using(dijkstra(graph, indices=np.flatnonzero(start), min_only=True)[self.state] < np.inf)

    def target(self) -> Target:
        return Target(self.counted.toarray(), self._scaled_balance().toarray())

    def nearest(self, frequencies: np.ndarray, deadline: Deadline) -> tuple[np.ndarray | None, bool]:
        """The flow nearest to the frequencies if one is within ROUNDING, and whether none is proved to have them."""
        from scipy.sparse import eye_array, vstack

        (states, ways), size = self.balance.shape, len(frequencies)
        if not ways or deadline.passed:
            return None, not ways
        balance = self._scaled_balance()
        right = np.concatenate([frequencies, np.zeros(states), [1]])
        program = LinearProgram(right, right)
        program.add_columns(0.0, vstack([self.counted, balance, np.ones((1, ways))]))
        for sign in (1, -1):
            penalties = np.repeat([1, _IMBALANCE_PENALTY], [size, states])
            program.add_columns(penalties, sign * eye_array(len(right), size + states))
        solution = program.solve(deadline)
        if not solution.optimal:
            return None, False
        if solution.value <= ROUNDING:
            flow = np.maximum(solution.x[:ways], 0)
            return flow / flow.sum(), False
        prices, potentials = solution.duals[:size], solution.duals[size:-1]
        return None, bool(prices @ frequencies > (prices @ self.counted + potentials @ balance).max() + 1e-6)

    def _scaled_balance(self) -> Any:
        """Each row's greatest entry is 1, so that no tolerance hides the imbalance of a state seldom left."""
        from scipy.sparse import diags_array

        greatest = abs(self.balance).max(axis=1).toarray().ravel()
        return diags_array(1 / np.maximum(greatest, 1e-300)) @ self.balance

"""The arrays that the kernels of branch and bound share, and how they are laid out.

These describe the problem, and have the same names in every kernel:

- `shape`: int64 [state, 2], the numbers of P1's and of P2's actions. Cells are ordered by state, then by P1's action,
  then by P2's. So one action of P1's has `columns` consecutive cells, where `columns` counts P2's actions.
- `transition`: float64 [cell, state], the probabilities of the next state.
- `advantages`: float64 [cell, states + 1], each cell's advantage as an affine function of the coordinates u.
- `box`: float64 [3, states], with the rows LOWER, UPPER and POTENTIAL. There are as many coordinates as states.

An affine function is stored as its slope in each coordinate, followed by its constant. Once a box is fixed, functions
are written in the box's own coordinates v. If u(k) has an upper end, v(k) runs from −1 to 1 across the box. If it has
none, v(k) is the distance of u(k) above its lower end.
"""

from typing import NamedTuple

import numpy as np

LOWER = 0  # the row of a box that holds the lower ends
UPPER = 1
POTENTIAL = 2  # the potential of the box's parent, by state, from which policy iteration starts
UNBOUNDED = 1e200  # stands for the upper end of a coordinate that has none

MOST_ROUNDS = 8  # of column generation for one action


class Workspace(NamedTuple):
    """What the kernels compute for one box. The arrays are allocated once, and hold float64 unless stated.

    Attributes:
        floor: [cell], the least probability of P2's action, given that P1's action is a best response.
        constraints: [corner, constraint, states + 2], as `relax.constrain` describes.
        potential: [state, states + 1], the potential w(s, v).
        surplus: [cell], the reward less the duration times one end of the range of the gain.
        costs: [cell, states + 1], the cost adjusted by the potential.
        corner_costs: [corner, states + 1], the mean of `costs` under a corner's mixed action.
        policy: [cell], each state's cheapest choice, as a distribution over its cells.
        choices: [state, states + 1], the slopes in v of that choice's weighted constraints, then its bound.
        visits: [state, states + 1], the policy's expected visits to each state, then its mean surplus in one stage.
        residual: [state], how far the potential is from solving the policy's equations.
        pool: [column, constraints + 2], the columns of one action's linear program.
        multipliers: [constraint], the Lagrange multipliers of one action.
        tableau: The first array that `dual_simplex` takes.
        labels: The second, of int64.
        answer: The third.
    """

    floor: np.ndarray
    constraints: np.ndarray
    potential: np.ndarray
    surplus: np.ndarray
    costs: np.ndarray
    corner_costs: np.ndarray
    policy: np.ndarray
    choices: np.ndarray
    visits: np.ndarray
    residual: np.ndarray
    pool: np.ndarray
    multipliers: np.ndarray
    tableau: np.ndarray
    labels: np.ndarray
    answer: np.ndarray

    @classmethod
    def of(cls, shape: np.ndarray) -> "Workspace":
        """Allocates the arrays for a game with these numbers of actions."""
        states = len(shape)
        cells = int(shape[:, 0] @ shape[:, 1])
        rows, columns = shape.max(axis=0).tolist()

        # The last round may overfill the pool by a vertex, and a ray in each coordinate, for each corner.
        pool_size = 2 * MOST_ROUNDS * columns + columns * (states + 1)
        side = pool_size + rows + 3
        return cls(
            floor=np.empty(cells),
            constraints=np.empty((cells, rows + 1, states + 2)),
            potential=np.empty((states, states + 1)),
            surplus=np.empty(cells),
            costs=np.empty((cells, states + 1)),
            corner_costs=np.empty((cells, states + 1)),
            policy=np.empty(cells),
            choices=np.empty((states, states + 1)),
            visits=np.empty((states, states + 1)),
            residual=np.empty(states),
            pool=np.empty((pool_size, rows + 3)),
            multipliers=np.empty(rows + 1),
            tableau=np.empty((side, side)),
            labels=np.empty(2 * side, np.int64),
            answer=np.empty(2 * side),
        )

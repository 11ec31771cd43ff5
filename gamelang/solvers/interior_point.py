"""Mehrotra's interior-point method, for a linear program whose inequalities each involve one small block of variables.

The inequalities then drop out of each Newton step block by block, and only the equations, which are far fewer, need a
sparse factorisation. As with HiGHS, a caller that needs a true bound works it out from the duals.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import bsr_array, csr_array, diags_array, hstack, vstack
from scipy.sparse.linalg import splu

from gamelang.solvers.lp import LinearProgram, Solution
from gamelang.support.jit import kernel
from gamelang.support.progress import NEVER, Deadline

_TOLERANCE = 1e-7  # in the gap and the residuals, for costs and entries of about unit size
_LOOSE_TOLERANCE = 3e-6  # if rounding stops the method short of that
_MOST_STEPS = 80
_FIRST_PRIMAL = 0.03
_FIRST_DUAL = 30.0
_SHARE_OF_WAY = 0.99  # to the boundary, in one step
_REGULARISATION = 3e-9  # keeps a step defined where two inequalities make an equation
_LEAST_PIVOT = 1e-15  # as a share of its entry, since rounding may leave less than nothing
_PIVOT_SHIFT = 1e-12  # as a share of the pivot, for equations that depend on others


class BlockProgram:
    """A `LinearProgram` for one solve, with variables of at least 0. If its own method fails, it turns to HiGHS.

    Args:
        right_side: [equation], the values of the first rows.
        inequalities: The number of further rows, each of which must be at most 0.
        block_size: The last variables fall into blocks of this size, and no inequality involves two blocks.
    """

    def __init__(self, right_side: np.ndarray, inequalities: int, block_size: int) -> None:
        self._right_side = right_side
        self._rows = len(right_side) + inequalities
        self._block_size = block_size
        self._cost = np.zeros(0)
        self._columns: list[Any] = []

    def add_columns(self, cost: ArrayLike, matrix: Any) -> None:
        """Adds variables, given their costs and a matrix [row, new column], which may lack the last rows."""
        rows, count = matrix.shape
        self._cost = np.append(self._cost, np.broadcast_to(cost, count))
        self._columns.append(vstack([csr_array(matrix), csr_array((self._rows - rows, count))]))

    def set_costs(self, columns: ArrayLike, cost: ArrayLike) -> None:
        """Changes the costs of the columns with the given indices."""
        self._cost[np.asarray(columns)] = cost

    def solve(self, deadline: Deadline = NEVER) -> Solution:
        """Solves the program. If the deadline passes first, the status is "unknown"."""
        equations = len(self._right_side)
        padding = -len(self._cost) % self._block_size  # idle variables, so that the first ones make up blocks too
        matrix = hstack([csr_array((self._rows, padding)), *self._columns], format="csr")
        cost = np.append(np.ones(padding), self._cost)
        method = _Method(cost, matrix[:equations], self._right_side, matrix[equations:], self._block_size)
        with np.errstate(all="ignore"):
            point = method.run(deadline)
        if point is not None:
            return Solution("optimal", float(cost @ point.x), point.x[padding:], np.append(point.y, -point.v))

        upper = np.append(self._right_side, np.zeros(self._rows - equations))
        program = LinearProgram(np.where(np.arange(self._rows) < equations, upper, -np.inf), upper, interior=True)
        program.add_columns(self._cost, matrix[:, padding:])
        return program.solve(deadline)


class _Point(NamedTuple):
    """An iterate, or a step from one. In an iterate, all but `y` are positive."""

    x: np.ndarray  # the variables
    s: np.ndarray  # the slacks of the inequalities
    y: np.ndarray  # the multipliers of the equations
    z: np.ndarray  # the reduced costs
    v: np.ndarray  # the multipliers of the inequalities

    @property
    def complementarity(self) -> float:
        return float(self.x @ self.z + self.s @ self.v)

    def moved(self, step: "_Point", share_of_way: float) -> "_Point":
        """Takes as much of the step as stays within the boundary, the primal and the dual part each on its own."""
        primal = 1 / max(1.0, -min((step.x / self.x).min(), (step.s / self.s).min()) / share_of_way)
        dual = 1 / max(1.0, -min((step.z / self.z).min(), (step.v / self.v).min()) / share_of_way)
        lengths = (primal, primal, dual, dual, dual)
        return _Point(*(part + length * change for part, length, change in zip(self, lengths, step, strict=True)))


class _Residuals(NamedTuple):
    equations: np.ndarray
    inequalities: np.ndarray
    costs: np.ndarray


class _Method:
    """Minimises `cost @ x` subject to `equations @ x == right_side`, `inequalities @ x <= 0` and `x >= 0`."""

    def __init__(self, cost: np.ndarray, equations: Any, right_side: np.ndarray, inequalities: Any, size: int) -> None:
        self._cost = cost
        self._right_side = right_side
        self._size = size
        self._equations = equations
        self._equations_t = equations.T.tocsr()
        self._inequalities = inequalities
        self._inequalities_t = inequalities.T.tocsr()
        self._outer_products = _outer_products(inequalities, size)

    def run(self, deadline: Deadline) -> _Point | None:
        """Returns an optimal point, or None if time runs out or the method fails."""
        rows, columns = self._inequalities.shape
        point = _Point(
            x=np.full(columns, _FIRST_PRIMAL),
            s=np.full(rows, _FIRST_PRIMAL),
            y=np.zeros(len(self._right_side)),
            z=np.maximum(self._cost, _FIRST_DUAL),
            v=np.full(rows, _FIRST_DUAL),
        )
        best = None
        least_error = _LOOSE_TOLERANCE
        for _ in range(_MOST_STEPS):
            residuals = _Residuals(
                equations=self._right_side - self._equations @ point.x,
                inequalities=-point.s - self._inequalities @ point.x,
                costs=self._cost - self._equations_t @ point.y + self._inequalities_t @ point.v - point.z,
            )
            objective = self._cost @ point.x
            gap = max(point.complementarity, abs(objective - self._right_side @ point.y)) / max(1.0, abs(objective))
            error = np.max([gap, *(np.abs(each).max() for each in residuals)])
            if error < least_error:
                best = point
                least_error = error
            if error <= _TOLERANCE or (best and best is not point) or not np.isfinite(error) or deadline.passed:
                break
            try:
                point = self._next_point(point, residuals)
            except RuntimeError:  # a singular matrix
                break
        return best

    def _next_point(self, point: _Point, residuals: _Residuals) -> _Point:
        """Predicts how far a step could close the gap, and takes the step that corrects for it."""
        x, s, _, z, v = point
        weights = 1 / (s / v + _REGULARISATION)
        root = self._root_of_inverse(z / x + _REGULARISATION, weights)
        scaled = root @ self._equations_t
        factors = _factorise(scaled.T @ scaled)

        def step(change_in_xz: np.ndarray, change_in_sv: np.ndarray) -> _Point:
            v_at_rest = weights * (change_in_sv / v - residuals.inequalities)  # its change, if x were not to move
            force = change_in_xz / x - self._inequalities_t @ v_at_rest - residuals.costs
            scaled_force = root @ force
            dy = factors.solve(residuals.equations - scaled.T @ scaled_force)
            dx = root.T @ (scaled @ dy + scaled_force)
            dv = v_at_rest + weights * (self._inequalities @ dx)
            return _Point(dx, (change_in_sv - s * dv) / v, dy, (change_in_xz - z * dx) / x, dv)

        guess = step(-x * z, -s * v)
        shrinkage = point.moved(guess, 1.0).complementarity / point.complementarity
        target = shrinkage**3 * point.complementarity / (len(x) + len(s))
        return point.moved(step(target - x * z - guess.x * guess.z, target - s * v - guess.s * guess.v), _SHARE_OF_WAY)

    def _root_of_inverse(self, diagonal: np.ndarray, weights: np.ndarray) -> Any:
        """Returns a sparse R for which RᵀR inverts diag(diagonal) + Gᵀ diag(weights) G, where G is the inequalities.

        The inverse itself would lose twice as many digits.
        """
        size = self._size
        blocks = (self._outer_products @ weights).reshape(-1, size * size)
        blocks[:, :: size + 1] += diagonal.reshape(-1, size)
        blocks = blocks.reshape(-1, size, size)
        roots = np.zeros(blocks.shape)
        _invert_cholesky_factors(blocks, roots)
        positions = np.arange(len(blocks) + 1)
        return bsr_array((roots, positions[:-1], positions)).tocsr()


@kernel
def _invert_cholesky_factors(blocks: np.ndarray, inverses: np.ndarray) -> None:
    """Overwrites each block's lower triangle with its Cholesky factor, and writes that factor's inverse."""
    count, size, _ = blocks.shape
    for index in range(count):
        factor = blocks[index]
        inverse = inverses[index]
        for row in range(size):
            least_pivot = _LEAST_PIVOT * factor[row, row]
            for column in range(row + 1):
                rest = factor[row, column]
                for k in range(column):
                    rest -= factor[row, k] * factor[column, k]
                factor[row, column] = rest / factor[column, column] if column < row else np.sqrt(max(rest, least_pivot))

            for column in range(row + 1):
                rest = 1.0 if column == row else 0.0
                for k in range(column, row):
                    rest -= factor[row, k] * inverse[k, column]
                inverse[row, column] = rest / factor[row, row]


def _outer_products(inequalities: Any, size: int) -> Any:
    """Returns sparse [block × size × size, inequality]: each row's product with itself, in the place of its block."""
    entries = inequalities.tocoo()
    count, columns = inequalities.shape
    block = np.zeros(count, np.int64)
    block[entries.row] = entries.col // size
    rows = np.zeros((count, size))
    rows[entries.row, entries.col % size] = entries.data
    products = (rows[:, :, None] * rows[:, None]).reshape(count, -1)
    row, place = np.nonzero(products)
    return csr_array((products[row, place], (block[row] * size**2 + place, row)), (columns * size, count))


def _factorise(matrix: Any) -> Any:
    """Factorises a sparse matrix that is symmetric and positive semidefinite."""
    diagonal = matrix.diagonal()
    shifted = matrix + diags_array(np.where(diagonal > 0, _PIVOT_SHIFT * diagonal, 1.0))
    return splu(shifted.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

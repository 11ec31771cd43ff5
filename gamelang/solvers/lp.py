"""Solves linear programs with HiGHS. A program can gain columns, and is then solved again from the last basis.

HiGHS is right only to its tolerances. A caller that needs a true bound works it out from the duals.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gamelang.support.progress import NEVER, Deadline

Status = Literal["optimal", "infeasible", "unbounded", "unknown"]
_STATUSES: dict[str, Status] = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}

_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "presolve": "off",  # it overruns the time limit, and saves these programs nothing
    "small_matrix_value": 1e-12,
}
_INTERIOR_OPTIONS = {**_OPTIONS, "solver": "ipm", "run_crossover": "off"}

# One tolerance for each attempt. HiGHS accepts none below 1e-10, and each attempt after the first starts afresh.
_SIMPLEX_TOLERANCES = (1e-10, 1e-10, 1e-8)
_INTERIOR_TOLERANCES = (1e-6,)

_QUICK_NONZEROS = 5_000  # below this, a solve ends before anyone can press Ctrl-C
_SET_UP_RATE = 10**6  # nonzeros a second, about: HiGHS does not look at its clock until it has set a program up
_TOLERATED_OVERRUN_SECONDS = 0.2
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Solution:
    """The result of solving a linear program. Only an optimal one has numbers.

    Attributes:
        status: "unknown" covers time running out and numerical trouble, and proves nothing.
        value: The least cost.
        x: [column], a point with that cost.
        duals: [row]. The reduced costs are `cost - duals @ matrix`.
    """

    status: Status
    value: float
    x: np.ndarray
    duals: np.ndarray

    @property
    def optimal(self) -> bool:
        """Whether an optimum was found."""
        return self.status == "optimal"


class LinearProgram:
    """Minimises `cost @ x` subject to `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`.

    A program starts with its rows and no columns. Wherever a vector is expected, a number stands for a constant one.

    Args:
        row_lower: [row].
        row_upper: [row].
        interior: Whether to use the interior-point method. It suits a large program that is solved once, but it is
            less exact than the simplex method, and its answer is no vertex.
    """

    def __init__(self, row_lower: ArrayLike, row_upper: ArrayLike, interior: bool = False) -> None:
        import highspy

        self._highs: Any = highspy.Highs()
        options = _INTERIOR_OPTIONS if interior else _OPTIONS
        for option, value in options.items():
            self._highs.setOptionValue(option, value)
        self._tolerances = _INTERIOR_TOLERANCES if interior else _SIMPLEX_TOLERANCES

        rows = np.broadcast(row_lower, row_upper).size
        no_entries = _compress_columns(np.zeros((0, rows)))
        self._highs.addRows(rows, _vector(row_lower, rows), _vector(row_upper, rows), *no_entries)

    def add_columns(self, cost: ArrayLike, matrix: Any, lower: ArrayLike = 0.0, upper: ArrayLike = np.inf) -> None:
        """Adds variables.

        Args:
            cost: [new column].
            matrix: [row, new column], dense or SciPy sparse.
            lower: [new column].
            upper: [new column].

        Raises:
            ValueError: If a cost or an entry is not finite, or an entry is 1e15 or more.
        """
        count = matrix.shape[1]
        costs = _require_finite(_vector(cost, count))
        entries = _compress_columns(matrix)
        _require_accepted(self._highs.addCols(count, costs, _vector(lower, count), _vector(upper, count), *entries))

    def set_costs(self, columns: ArrayLike, cost: ArrayLike) -> None:
        """Changes the costs of the columns with the given indices."""
        indices = np.asarray(columns, np.int32)
        costs = _require_finite(_vector(cost, len(indices)))
        _require_accepted(self._highs.changeColsCost(len(indices), indices, costs))

    def solve(self, deadline: Deadline = NEVER) -> Solution:
        """Solves the program. If the deadline passes first, the status is "unknown"."""
        for tolerance in self._tolerances:
            status = self._run(tolerance, deadline)
            if status != "unknown" or deadline.passed:
                break
            self._highs.clearSolver()  # an old basis is the usual cause of numerical trouble

        if status != "optimal":
            return Solution(status, np.nan, np.empty(0), np.empty(0))
        found = self._highs.getSolution()
        return Solution(status, self._highs.getObjectiveValue(), np.array(found.col_value), np.array(found.row_dual))

    def _run(self, tolerance: float, deadline: Deadline) -> Status:
        """Makes one attempt."""
        highs = self._highs
        if not deadline.allows(highs.getNumNz() / _SET_UP_RATE - _TOLERATED_OVERRUN_SECONDS):
            return "unknown"
        highs.setOptionValue("primal_feasibility_tolerance", tolerance)
        highs.setOptionValue("dual_feasibility_tolerance", tolerance)
        highs.setOptionValue("simplex_iteration_limit", 1000 + 50 * highs.getNumRow())  # it can cycle for ever
        highs.setOptionValue("time_limit", highs.getRunTime() + deadline.remaining)  # its clock never restarts

        is_quick = highs.getNumNz() <= _QUICK_NONZEROS
        if not (is_quick and self._run_in_this_thread()):
            self._run_in_new_thread()
        return _STATUSES.get(highs.getModelStatus().name, "unknown")

    def _run_in_this_thread(self) -> bool:
        """Returns False if HiGHS refuses, as it does on a thread where other code has run it with more threads."""
        if self._highs.run().name == "kError":
            return False
        self._highs.resetGlobalScheduler(False)  # this thread's, which would otherwise hold other code to one thread
        return True

    def _run_in_new_thread(self) -> None:
        """Leaves the main thread free to take Ctrl-C. The handler in highspy would print it and swallow it."""
        with ThreadPoolExecutor(1) as worker:
            try:
                running = worker.submit(self._highs.run)
                while wait([running], _POLL_SECONDS).not_done:
                    pass
            finally:
                self._highs.setOptionValue("time_limit", 0.0)  # stops a run that was interrupted


def _vector(values: ArrayLike, count: int) -> np.ndarray:
    return np.full(count, values, np.float64)


def _require_accepted(status: Any) -> None:
    if status.name == "kError":
        raise ValueError("HiGHS refused the data: an entry is 1e15 or more")


def _require_finite(values: np.ndarray) -> np.ndarray:
    """Returns `values` if they are finite. HiGHS would take a NaN, and call its answer optimal."""
    if not np.isfinite(values).all():
        raise ValueError("a linear program has an entry that is not finite")
    return values


def _compress_columns(matrix: Any) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """Returns a matrix as HiGHS takes it: the count of nonzeros, where each column starts, their rows and values."""
    if isinstance(matrix, np.ndarray):
        column, row = np.nonzero(matrix.T)
        start = np.searchsorted(column, np.arange(matrix.shape[1]))
        values = matrix[row, column]
    else:
        compressed = matrix.tocsc(copy=True)
        compressed.sum_duplicates()
        start = compressed.indptr[:-1]
        row = compressed.indices
        values = compressed.data
    return len(values), start.astype(np.int32), row.astype(np.int32), _require_finite(values.astype(np.float64))

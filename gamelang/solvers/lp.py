"""Linear programs that grow and are solved again from the last basis. The one way in to HiGHS.

HiGHS is right only to its tolerances. A bound that must be true is worked out from the duals by the caller.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gamelang.support.progress import NEVER, Deadline

_TIGHT, _LOOSE = 1e-10, 1e-8  # the first is the least tolerance that HiGHS accepts
_QUICK_NONZEROS = 5_000  # below this, a solve ends before anyone can press Ctrl-C
_SET_UP_RATE = 10**6  # nonzeros a second, about: HiGHS does not look at its clock until it has set a program up


@dataclass(frozen=True)
class Solution:
    """`unknown` covers time running out and numerical trouble: it proves nothing. Only `optimal` has numbers."""

    status: Literal["optimal", "infeasible", "unbounded", "unknown"]
    value: float
    x: np.ndarray
    duals: np.ndarray  # [row]; the reduced costs are `cost - duals @ matrix`

    @property
    def optimal(self) -> bool:
        return self.status == "optimal"


class LinearProgram:
    """Minimise `cost @ x` subject to `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`.

    It starts with its rows and no columns. Matrices are dense or SciPy sparse, and a number stands for a whole vector.
    The `interior` method suits a large program that is solved once: it is less exact, and its answer is no vertex.
    """

    def __init__(self, row_lower: ArrayLike, row_upper: ArrayLike, interior: bool = False) -> None:
        import highspy

        self._highs: Any = highspy.Highs()
        for option, value in {
            "output_flag": False,
            "threads": 1,
            "presolve": "off",  # it overruns the time limit, and saves these programs nothing
            "small_matrix_value": 1e-12,
            **({"solver": "ipm", "run_crossover": "off"} if interior else {}),
        }.items():
            self._highs.setOptionValue(option, value)
        self._tolerances = (1e-6,) if interior else (_TIGHT, _TIGHT, _LOOSE)
        rows = np.broadcast(row_lower, row_upper).size
        self._highs.addRows(rows, _vector(row_lower, rows), _vector(row_upper, rows), *_packed(np.zeros((0, rows))))

    def add_columns(self, cost: ArrayLike, matrix: Any, lower: ArrayLike = 0.0, upper: ArrayLike = np.inf) -> None:
        """`matrix` is [row, new column]."""
        count = matrix.shape[1]
        bounds = _vector(lower, count), _vector(upper, count)
        self._checked(self._highs.addCols(count, _finite(_vector(cost, count)), *bounds, *_packed(matrix)))

    def set_costs(self, columns: ArrayLike, cost: ArrayLike) -> None:
        chosen = np.asarray(columns, np.int32)
        self._checked(self._highs.changeColsCost(len(chosen), chosen, _finite(_vector(cost, len(chosen)))))

    def solve(self, deadline: Deadline = NEVER) -> Solution:
        for tolerance in self._tolerances:
            status = self._run(tolerance, deadline)
            if status != "unknown" or deadline.passed:
                break
            self._highs.clearSolver()  # an old basis is the usual cause of numerical trouble
        if status != "optimal":
            return Solution(status, np.nan, np.empty(0), np.empty(0))
        found = self._highs.getSolution()
        return Solution(status, self._highs.getObjectiveValue(), np.array(found.col_value), np.array(found.row_dual))

    def _run(self, tolerance: float, deadline: Deadline) -> Any:
        highs = self._highs
        if not deadline.allows(highs.getNumNz() / _SET_UP_RATE - 0.2):
            return "unknown"
        highs.setOptionValue("primal_feasibility_tolerance", tolerance)
        highs.setOptionValue("dual_feasibility_tolerance", tolerance)
        highs.setOptionValue("simplex_iteration_limit", 1000 + 50 * highs.getNumRow())  # it can cycle for ever
        highs.setOptionValue("time_limit", highs.getRunTime() + deadline.remaining)  # its clock never restarts
        # HiGHS refuses to run on a thread where other code has used it with more threads; a new thread is free of that.
        if highs.getNumNz() > _QUICK_NONZEROS or highs.run().name == "kError":
            self._run_interruptibly()
        else:
            highs.resetGlobalScheduler(False)  # this thread's, which would otherwise hold other code to one thread
        known = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}
        return known.get(highs.getModelStatus().name, "unknown")

    def _run_interruptibly(self) -> None:
        """Python takes Ctrl-C only in the main thread, and highspy's own handler prints and swallows it."""
        with ThreadPoolExecutor(1) as worker:
            try:
                running = worker.submit(self._highs.run)
                while wait([running], 0.1).not_done:
                    pass
            finally:
                self._highs.setOptionValue("time_limit", 0.0)

    @staticmethod
    def _checked(status: Any) -> None:
        if status.name == "kError":
            raise ValueError("HiGHS refused the data: an entry is 1e15 or more")


def _vector(values: ArrayLike, count: int) -> np.ndarray:
    return np.full(count, values, np.float64)


def _finite(values: np.ndarray) -> np.ndarray:
    """HiGHS takes NaN, and calls its answer optimal."""
    if not np.isfinite(values).all():
        raise ValueError("a linear program has an entry that is not finite")
    return values


def _packed(matrix: Any) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The nonzeros, column by column."""
    if isinstance(matrix, np.ndarray):
        column, row = np.nonzero(matrix.T)
        start, values = np.searchsorted(column, np.arange(matrix.shape[1])), matrix[row, column]
    else:
        packed = matrix.tocsc(copy=True)
        packed.sum_duplicates()
        start, row, values = packed.indptr[:-1], packed.indices, packed.data
    return len(values), start.astype(np.int32), row.astype(np.int32), _finite(values.astype(np.float64))

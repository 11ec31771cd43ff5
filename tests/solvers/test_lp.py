"""Linear programs: growing them, their statuses, time limits and threads."""

import highspy
import numpy as np
import pytest
from scipy import sparse

from gamelang.solvers.lp import LinearProgram
from gamelang.support.progress import Deadline


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_new_columns_and_costs_change_the_optimum_and_the_duals(kind):
    program = LinearProgram([1, 2], np.inf)
    program.add_columns([3, 5], kind(np.eye(2)))
    assert program.solve().value == 13
    program.add_columns(6, kind(np.ones((2, 1))))
    solution = program.solve()
    assert (solution.value, solution.x.tolist(), solution.duals.tolist()) == (11, [0, 1, 1], [1, 5])
    program.set_costs([2], 1)
    assert program.solve().value == 2


def test_statuses():
    program = LinearProgram([1], [1])
    program.add_columns(0, np.array([[-1.0]]))
    assert program.solve().status == "infeasible"
    program.add_columns(-1, np.array([[1.0]]))
    assert program.solve().status == "unbounded"


def test_running_out_of_time_proves_nothing_and_spoils_nothing():
    matrix = np.random.default_rng(0).random((100, 100))
    program = LinearProgram(np.ones(100), np.inf)
    program.add_columns(1, matrix)
    assert program.solve(Deadline(0)).status == "unknown"
    solution = program.solve()
    assert solution.value == pytest.approx(solution.duals.sum())
    assert (matrix @ solution.x).min() == pytest.approx(1)


def test_nan_is_refused():
    with pytest.raises(ValueError, match="not finite"):
        LinearProgram([1], [1]).add_columns(1, np.array([[np.nan]]))


def test_other_code_can_still_choose_its_own_threads():
    program = LinearProgram([1], [1])
    other = highspy.Highs()
    program.add_columns(1, np.array([[1.0]]))
    assert program.solve().optimal
    other.setOptionValue("output_flag", False)
    other.setOptionValue("threads", 2)
    other.addVar(0, 1)
    assert other.run().name == "kOk"
    other.resetGlobalScheduler(True)


def test_highs_runs_after_other_code_gave_it_more_threads():
    highspy.Highs.resetGlobalScheduler(True)
    other = highspy.Highs()
    other.setOptionValue("output_flag", False)
    other.setOptionValue("threads", 2)
    other.run()
    try:
        program = LinearProgram([1], [2])
        program.add_columns([3], np.ones((1, 1)))
        assert program.solve().value == 3
    finally:
        highspy.Highs.resetGlobalScheduler(True)

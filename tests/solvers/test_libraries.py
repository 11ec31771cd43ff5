"""HiGHS and CVXPY, when they are in trouble or shared with other code."""

import numpy as np
import pytest

from gamelang.solvers.convex import solve_convex
from gamelang.solvers.lp import LinearProgram
from gamelang.support.progress import NEVER


def test_highs_runs_after_other_code_gave_it_more_threads():
    import highspy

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


@pytest.mark.filterwarnings("error")
def test_numerical_trouble_in_a_convex_program_is_no_exception():
    import cvxpy as cp

    x = cp.Variable(2)
    assert solve_convex(cp.Problem(cp.Minimize(cp.norm(x)), [cp.sum(x) == 1]), NEVER)
    assert not solve_convex(cp.Problem(cp.Minimize(cp.norm(1e200 * x - 1)), [1e-200 * x[0] >= 1]), NEVER)

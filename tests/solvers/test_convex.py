"""Convex programs that are in numerical trouble."""

import pytest

from gamelang.solvers.convex import solve_convex
from gamelang.support.progress import NEVER


@pytest.mark.filterwarnings("error")
def test_numerical_trouble_in_a_convex_program_is_no_exception():
    import cvxpy as cp

    x = cp.Variable(2)
    assert solve_convex(cp.Problem(cp.Minimize(cp.norm(x)), [cp.sum(x) == 1]), NEVER)
    assert not solve_convex(cp.Problem(cp.Minimize(cp.norm(1e200 * x - 1)), [1e-200 * x[0] >= 1]), NEVER)

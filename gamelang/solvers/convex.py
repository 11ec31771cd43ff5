"""The one way to solve a cvxpy problem."""

from typing import Any

from gamelang.support.progress import Deadline

_SOLUTIONS = ("optimal", "optimal_inaccurate", "user_limit")


def solve_convex(problem: Any, deadline: Deadline) -> bool:
    """Sets the problem's variables and duals to the solver's last point, if it has one.

    `problem.solve` warns when time runs out, and a warning cannot be silenced for one thread alone. So this takes its
    three steps itself.

    Returns:
        Whether that point is an optimum.
    """
    data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts={})
    options = {"time_limit": max(deadline.remaining, 0.1)}
    solution = chain.invert(chain.solve_via_data(problem, data, solver_opts=options), inverse)
    if solution.status in _SOLUTIONS:
        problem.unpack(solution)
    if solution.status == "user_limit":
        deadline.allows(0.0)  # records that time ran out
    return solution.status == "optimal"

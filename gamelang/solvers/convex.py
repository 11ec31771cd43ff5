"""Solves convex programs that are written in CVXPY, within a deadline."""

from typing import Any

from gamelang.support.progress import Deadline

_STATUSES_WITH_A_POINT = ("optimal", "optimal_inaccurate", "user_limit")
_LEAST_SECONDS = 0.1


def solve_convex(problem: Any, deadline: Deadline) -> bool:
    """Solves a CVXPY problem, and sets its variables and duals to the solver's last point, if there is one.

    `problem.solve` warns when time runs out, and a warning cannot be silenced for one thread alone. So this function
    takes the three steps of `problem.solve` itself.

    Returns:
        Whether the point is an optimum.
    """
    data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts={})
    options = {"time_limit": max(deadline.remaining, _LEAST_SECONDS)}
    raw_solution = chain.solve_via_data(problem, data, solver_opts=options)
    solution = chain.invert(raw_solution, inverse)

    if solution.status in _STATUSES_WITH_A_POINT:
        problem.unpack(solution)
    if solution.status == "user_limit":
        deadline.allows(0.0)  # records that time ran out
    return solution.status == "optimal"

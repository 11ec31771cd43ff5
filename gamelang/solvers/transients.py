"""Chooses among a lone decision maker's long-run optima by what is earned on the way.

A reward that is paid only finitely often adds nothing to a long-run mean. So where play cannot return to every state,
`multichain` may pick any route, even one with a ruinous penalty. A patient discounted optimum weighs the routes.
"""

from dataclasses import replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.solvers.graphs import end_components, leaving_cells
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.solvers.refine import PreciseSolution, solve_precisely
from gamelang.solvers.scale import earnable_range
from gamelang.support.progress import Deadline

_PATIENT_DISCOUNT = 1 - 1e-6
_FEW_CELLS = 5000  # beyond this, only a penalty is worth a second solution


def with_best_route(problem: Problem, found: PreciseSolution, tolerance: float, deadline: Deadline) -> PreciseSolution:
    """`found`, with a patient discounted optimum for its strategy if that is as good in the long run."""
    if not (found.bracket.converged and _has_routes(problem)):
        return found
    if len(problem.reward) > _FEW_CELLS and not _plays_a_penalty(problem, found.strategies[0]):
        return found
    seat = int(problem.dynamics.columns.max() > 1)
    excess = problem.reward - found.bracket.middle * problem.times
    discounted = replace(problem, reward=excess, duration=None, discount=_PATIENT_DISCOUNT)
    patient = solve_precisely(discounted, tolerance, deadline.share(0.3))
    if not patient.bracket.converged or np.array_equal(patient.strategies[seat], found.strategies[seat]):
        return found
    earned = solve_precisely(
        fix_strategy(problem, seat, patient.strategies[seat]), tolerance, deadline.share(0.3)
    ).bracket
    bracket = Bracket(found.bracket.lower, earned.upper) if seat else Bracket(earned.lower, found.bracket.upper)
    return replace(found, bracket=bracket, strategies=patient.strategies) if bracket.gap <= found.allowance else found


def _has_routes(problem: Problem) -> bool:
    """Whether one player alone chooses, play cannot return to every state, and moves differ in their rewards."""
    dynamics = problem.dynamics
    if not problem.is_long_run or (dynamics.rows.max() > 1) == (dynamics.columns.max() > 1):
        return False
    moves = problem.reward[leaving_cells(dynamics, np.arange(len(dynamics.rows)))]
    return len(moves) > 0 and np.ptp(moves) > 0 and bool(end_components(dynamics)[0].any())


def _plays_a_penalty(problem: Problem, strategy: np.ndarray) -> bool:
    """Whether P1's strategy somewhere takes a reward far below what P1 can secure."""
    low, high = earnable_range(problem)
    return fix_strategy(problem, 0, strategy).rates[0] < low - (high - low)

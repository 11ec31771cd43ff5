"""Breaks ties between the long-run optimal policies of a decision problem, by the rewards of its transient states.

A reward that is paid only finitely often adds nothing to a long-run mean. So where play cannot return to every state,
`multichain` may pick any route, even one with a ruinous penalty. The optimum for a discount near 1 weighs the routes.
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
    """Replaces a long-run optimal policy by the optimum for a discount near 1, if that is as good in the long run.

    Args:
        problem: Any problem. Only a long-run one in which one player chooses is affected.
        found: Its solution.
        tolerance: As for `solve_precisely`.
        deadline: When to settle for `found`.

    Returns:
        A solution whose bracket its strategies prove: a new one, or `found`.
    """
    if not (found.bracket.converged and _has_routes(problem)):
        return found
    if len(problem.reward) > _FEW_CELLS and not _plays_a_penalty(problem, found.strategies[0]):
        return found

    seat = int(problem.dynamics.columns.max() > 1)
    excess = problem.reward - found.bracket.middle * problem.times
    discounted = replace(problem, reward=excess, duration=None, discount=_PATIENT_DISCOUNT)
    patient = solve_precisely(discounted, tolerance, deadline.share(0.3))
    policy = patient.strategies[seat]
    if not patient.bracket.converged or np.array_equal(policy, found.strategies[seat]):
        return found

    earned = solve_precisely(fix_strategy(problem, seat, policy), tolerance, deadline.share(0.3)).bracket
    bracket = Bracket(found.bracket.lower, earned.upper) if seat else Bracket(earned.lower, found.bracket.upper)
    if bracket.gap <= found.allowance:
        return replace(found, bracket=bracket, strategies=patient.strategies)
    return found


def _has_routes(problem: Problem) -> bool:
    """Returns whether one player alone chooses, play cannot return to every state, and moves differ in reward."""
    dynamics = problem.dynamics
    p1_chooses = dynamics.rows.max() > 1
    p2_chooses = dynamics.columns.max() > 1
    if not problem.is_long_run or p1_chooses == p2_chooses:
        return False

    move_rewards = problem.reward[leaving_cells(dynamics, np.arange(len(dynamics.rows)))]
    if len(move_rewards) == 0 or np.ptp(move_rewards) == 0:
        return False
    component, _ = end_components(dynamics)
    return bool(component.any())


def _plays_a_penalty(problem: Problem, f: np.ndarray) -> bool:
    """Returns whether P1's strategy somewhere takes a reward far below what P1 can secure."""
    low, high = earnable_range(problem)
    least_played, _ = fix_strategy(problem, 0, f).rates
    return least_played < low - (high - low)

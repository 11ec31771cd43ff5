"""Solves a `Problem`: scales its rewards to unit size, and picks the method that suits its objective.

The caller decides whether kernels run compiled or interpreted.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics
from gamelang.solvers.matrix import EPSILON, solve_matrix
from gamelang.solvers.multichain import solve_mdp
from gamelang.solvers.newton import iterate, sweep_chunks, warm_start
from gamelang.solvers.problem import (
    Problem,
    Solution,
    Strategies,
    both_players_choose,
    drop_actions,
    fix_strategy,
    intersect_solutions,
    uniform,
    vanishing_actions,
)
from gamelang.solvers.shapley import START_ROUNDING, Estimate, greedy_space, sweep
from gamelang.support.progress import NEVER, Deadline, Report

_PATIENT_DISCOUNTS = [1 - 10.0**-digits for digits in (1, 2, 3, 4, 6, 8, 10, 12, 14)]
_STATES_WORTH_FINISHING = 10_000  # past a deadline, since backward induction proves nothing until it ends


def solve(
    problem: Problem,
    tolerance: float = 1e-8,
    deadline: Deadline = NEVER,
    bias: np.ndarray | None = None,
    report: Report | None = None,
) -> Solution:
    """Computes a bracket on the value from the start, with stationary strategies that prove its ends.

    Precision follows the range of all rewards. For rewards as users write them, see `refine.solve_precisely`.

    Args:
        problem: The game and its objective.
        tolerance: The gap to aim for, as a share of the range of one stage's reward per unit of time.
        deadline: When it passes, the bracket is wider but still true.
        bias: [state], a warm start.
        report: Takes the share of the work that is done.
    """
    least, greatest = problem.rates
    stages = problem.stages
    goal = tolerance * greatest - tolerance * least

    # An offset that all rewards share would waste digits.
    offset = min(max(0.0, least), greatest)
    shifted = problem
    if offset:
        shifted = replace(problem, reward=problem.reward - offset * problem.times)
    found = solve_unrounded(shifted, goal / 2, deadline, bias, report)

    # The margin covers the offset, and the rounding of the rewards and the discount as they were written.
    roundings = 8 if problem.discount is None else 8 + stages / 2
    margin = (roundings * EPSILON * max(-least, greatest) + problem.greatest_rounding_error) * stages
    lower = max(found.bracket.lower + offset * stages, least * stages) - margin
    upper = min(found.bracket.upper + offset * stages, greatest * stages) + margin
    converged = upper - lower <= max(goal, 32 * margin)
    return replace(found, bracket=Bracket(lower, upper, converged))


def solve_unrounded(
    problem: Problem,
    gap: float,
    deadline: Deadline,
    bias: np.ndarray | None = None,
    report: Report | None = None,
    size: float | None = None,
) -> Solution:
    """Does what `solve` does, but takes the problem's numbers to be exact.

    Args:
        problem: The game and its objective. Its `rounding_error` is ignored.
        gap: The gap to aim for, in the objective's own units.
        deadline: When it passes, the bracket is wider but still true.
        bias: [state], a warm start.
        report: Takes the share of the work that is done.
        size: The size of the rewards that matter. The default is that of the largest.
    """
    least, greatest = problem.rates
    stages = problem.stages
    time_scale = 1.0 if problem.duration is None else _power_of_two(problem.duration.max())
    # The rewards set the scale. The rate of one short stage may be far above anything that play can keep up.
    if not size:
        size = max(problem.reward.max(), -problem.reward.min())
    scale = _power_of_two(size) / time_scale

    unit_problem = replace(
        problem,
        reward=problem.reward / time_scale / scale,
        duration=None if problem.duration is None else problem.duration / time_scale,
        rounding_error=None,
    )
    unit_bias = None if bias is None else bias / scale / time_scale
    found = _solve_unit(unit_problem, gap / scale / stages, deadline, unit_bias, report)

    lower = max(float(found.bracket.lower) * scale, least) * stages
    upper = min(float(found.bracket.upper) * scale, greatest) * stages
    return Solution(Bracket(lower, upper), found.strategies, found.bias * scale * time_scale)


def _power_of_two(size: float) -> float:
    """Returns a divisor that brings `size` near 1 without rounding."""
    _, exponent = math.frexp(size)
    return math.ldexp(0.5, exponent)


def _solve_unit(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None, report: Report | None
) -> Solution:
    """Solves a problem whose rewards are of about unit size. The tolerance and the bracket are per stage."""
    dynamics = problem.dynamics
    if len(dynamics.rows) == 1 and problem.duration is None:
        found = solve_matrix(problem.reward.reshape(dynamics.rows[0], -1), deadline=deadline)
        return Solution(found.bracket, found.strategies, np.zeros(1))
    if problem.step is not None:
        return _backward_induction(problem, problem.step, deadline, report)
    if problem.discount is not None:
        return iterate(problem, tolerance, deadline, warm_start(bias), report=report).as_solution()
    if both_players_choose(dynamics):
        return _solve_long_run_game(problem, tolerance, deadline, bias, report)
    return solve_mdp(problem, tolerance, deadline, bias, report)


def _backward_induction(problem: Problem, step: np.ndarray, deadline: Deadline, report: Report | None) -> Solution:
    """Solves an episodic problem by sweeping its steps from the last to the first.

    Claim: an episode visits one state of each step. So a strategy falls short of the computed values by at most the
    sum, over the steps, of its worst shortfall in any state of that step.
    """
    dynamics = problem.dynamics
    states = len(step)
    estimate = Estimate(np.zeros(states), np.zeros(states), np.empty(0))
    greedy = greedy_space(dynamics)
    step_start = np.flatnonzero(np.diff(step, prepend=-1))
    cuts = np.union1d(step_start, sweep_chunks(dynamics)).tolist()

    values = np.zeros(states)
    for last, first in pairwise(reversed(cuts)):
        sweep(dynamics, problem.reward, np.empty(0), 1.0, False, estimate, greedy, first, last)
        values[first:last] = greedy.residual[first:last]
        if report:
            report(1 - first / states)
        if first > 0 and states - first > _STATES_WORTH_FINISHING and deadline.passed:
            return Solution(Bracket(-np.inf, np.inf), (uniform(dynamics, 0), uniform(dynamics, 1)), values)
        if step[first] > 0:  # the last step leads back to the first, whose bias must stay 0
            estimate.bias[first:last] = values[first:last]

    weighted = problem.start * values
    total = weighted.sum()
    margin = START_ROUNDING * np.abs(weighted).sum()
    lower = total + np.minimum.reduceat(greedy.low - values, step_start).sum() - margin
    upper = total + np.maximum.reduceat(greedy.high - values, step_start).sum() + margin
    horizon = len(step_start)
    return Solution(Bracket(lower / horizon, upper / horizon), (greedy.f, greedy.g), values)


def _solve_long_run_game(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None, report: Report | None
) -> Solution:
    """Solves a long-run problem in which both players choose.

    Newton's method usually suffices. If not, games with discounts ever nearer 1 give it new starting points. Their
    strategies are candidates too, for where no one gain fits all states. Each is evaluated against its best response in
    the long-run game, so the bracket is true even if it stays wide.
    """
    best = iterate(problem, tolerance, deadline.share(0.5), warm_start(bias), report=report).as_solution()
    estimate = None
    previous_span = np.inf
    for discount in _PATIENT_DISCOUNTS:
        if best.bracket.gap <= 2 * tolerance or deadline.passed:
            break
        discounted = iterate(replace(problem, discount=discount), tolerance / 8, deadline.share(0.7), estimate)
        estimate = discounted.estimate

        span = (1 - discount) * float(np.ptp(estimate.bias))  # of the states' values per stage
        if span < 0.7 * previous_span:  # they may be tending to one gain
            restarted = iterate(problem, tolerance, deadline.share(0.3), estimate)
            best = intersect_solutions(best, restarted.as_solution())
        previous_span = span

        for strategies in _long_run_candidates(problem.dynamics, discounted.strategies, discount):
            if best.bracket.gap > 2 * tolerance:
                bracket = _long_run_guarantees(problem, strategies, tolerance / 2, deadline)
                best = intersect_solutions(best, Solution(bracket, strategies, estimate.bias))
    return best


def _long_run_candidates(dynamics: Dynamics, strategies: Strategies, discount: float) -> list[Strategies]:
    """Returns a discounted optimum with, and then without, the probabilities that vanish as the discount nears 1.

    In the long run those may be vital, or they may be ruinous.
    """
    f, g = strategies
    limit_f = _drop_vanishing_actions(f, dynamics.row_start, discount)
    limit_g = _drop_vanishing_actions(g, dynamics.column_start, discount)
    if np.array_equal(f, limit_f) and np.array_equal(g, limit_g):
        return [(f, g)]
    return [(f, g), (limit_f, limit_g)]


def _drop_vanishing_actions(strategy: np.ndarray, state_action_start: np.ndarray, discount: float) -> np.ndarray:
    return drop_actions(strategy, vanishing_actions(strategy, state_action_start, discount), state_action_start)


def _long_run_guarantees(problem: Problem, strategies: Strategies, tolerance: float, deadline: Deadline) -> Bracket:
    """Bounds what P1's strategy earns, and what P2's concedes, each against its best response."""
    f, g = strategies
    against_f = fix_strategy(problem, 0, f)
    against_g = fix_strategy(problem, 1, g)
    lower = solve_mdp(against_f, tolerance, deadline.share(0.5)).bracket.lower
    upper = solve_mdp(against_g, tolerance, deadline).bracket.upper
    return Bracket(lower - against_f.greatest_rounding_error, upper + against_g.greatest_rounding_error)

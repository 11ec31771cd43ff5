"""Solves a `Problem`, whatever its objective. The caller decides whether kernels run compiled or interpreted."""

import math
from dataclasses import replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.solvers.matrix import EPSILON, solve_matrix
from gamelang.solvers.multichain import solve_mdp
from gamelang.solvers.newton import Bounds, iterate, sweep_chunks, warm_start
from gamelang.solvers.problem import Problem, Solution, Strategies, fix_strategy, tighter, uniform
from gamelang.solvers.shapley import Estimate, greedy_space, sweep
from gamelang.support.progress import NEVER, Deadline, Report

_PATIENT_DISCOUNTS = [1 - 10.0**-digits for digits in (1, 2, 3, 4, 6, 8, 10, 12, 14)]
_STATES_WORTH_FINISHING = 10_000  # backward induction proves nothing until it ends


def solve(
    problem: Problem,
    tolerance: float = 1e-8,
    deadline: Deadline = NEVER,
    bias: np.ndarray | None = None,
    report: Report | None = None,
) -> Solution:
    """A bracket on the value from the start, with stationary strategies that prove its ends.

    Precision follows the range of all rewards. For rewards as users write them, see `refine.solve_precisely`.

    Args:
        problem: The game and its objective.
        tolerance: The gap to aim for, as a share of the range of one stage's reward per unit of time.
        deadline: When to stop and return a wider bracket.
        bias: [state]: a warm start.
        report: Takes the share of the work that is done.
    """
    least, greatest = problem.rates
    stages = problem.stages
    offset = min(max(0.0, least), greatest)
    goal = tolerance * greatest - tolerance * least
    excess = replace(problem, reward=problem.reward - offset * problem.times) if offset else problem
    found = solve_unrounded(excess, goal / 2, deadline, bias, report)

    # Covers the offset, and the rounding of the rewards and the discount as they were written.
    roundings = 8 if problem.discount is None else 8 + stages / 2
    rounding = (roundings * EPSILON * max(-least, greatest) + problem.greatest_blur) * stages
    lower = max(found.bracket.lower + offset * stages, least * stages) - rounding
    upper = min(found.bracket.upper + offset * stages, greatest * stages) + rounding
    return replace(found, bracket=Bracket(lower, upper, upper - lower <= max(goal, 32 * rounding)))


def solve_unrounded(
    problem: Problem,
    gap: float,
    deadline: Deadline,
    bias: np.ndarray | None = None,
    report: Report | None = None,
    size: float | None = None,
) -> Solution:
    """As `solve`, but takes the problem's numbers to be exact, and aims for a `gap` in the objective's own units.

    `size` is that of the rewards that matter, if it is less than that of the greatest.
    """
    least, greatest = problem.rates
    stages = problem.stages
    time_scale = 1.0 if problem.duration is None else _power_of_two(problem.duration.max())
    # The rewards set the scale. The rate of one short stage may be far above anything that play can keep up.
    scale = _power_of_two(size or max(problem.reward.max(), -problem.reward.min())) / time_scale
    duration = None if problem.duration is None else problem.duration / time_scale
    unit = replace(problem, reward=problem.reward / time_scale / scale, duration=duration, rounding_error=None)
    warm = None if bias is None else bias / scale / time_scale
    found = _solve_unit(unit, gap / scale / stages, deadline, warm, report)
    lower = max(float(found.bracket.lower) * scale, least) * stages
    upper = min(float(found.bracket.upper) * scale, greatest) * stages
    return Solution(Bracket(lower, upper), found.strategies, found.bias * scale * time_scale)


def _power_of_two(size: float) -> float:
    """A divisor that brings `size` near 1 without rounding."""
    return math.ldexp(0.5, math.frexp(size)[1])


def _solve_unit(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None, report: Report | None
) -> Solution:
    """Here rewards are of about unit size, and brackets and the tolerance are per stage."""
    dynamics = problem.dynamics
    if len(dynamics.rows) == 1 and problem.duration is None:
        matrix = solve_matrix(problem.reward.reshape(dynamics.rows[0], -1), deadline=deadline)
        return Solution(matrix.bracket, matrix.strategies, np.zeros(1))
    if problem.step is not None:
        return _backward_induction(problem, problem.step, deadline, report)
    if problem.discount is None and min(dynamics.rows.max(), dynamics.columns.max()) == 1:
        return solve_mdp(problem, tolerance, deadline, bias, report)
    if problem.discount is not None:
        return _solution(iterate(problem, tolerance, deadline, warm_start(bias), report=report))
    return _long_run_game(problem, tolerance, deadline, bias, report)


def _solution(bounds: Bounds) -> Solution:
    return Solution(Bracket(bounds.lower[0], bounds.upper[0]), bounds.strategies, bounds.estimate.bias)


def _backward_induction(problem: Problem, step: np.ndarray, deadline: Deadline, report: Report | None) -> Solution:
    """The last step leads to the first, whose values stay 0 until the end."""
    dynamics, states = problem.dynamics, len(step)
    estimate, greedy = Estimate(np.zeros(states), np.zeros(states), np.empty(0)), greedy_space(dynamics)
    layers = np.flatnonzero(np.diff(step, prepend=-1))
    cuts = np.union1d(layers, sweep_chunks(dynamics)).tolist()
    values = np.zeros(states)
    for first, last in zip(cuts[-2::-1], cuts[:0:-1], strict=True):
        sweep(dynamics, problem.reward, np.empty(0), 1.0, False, estimate, greedy, first, last)
        values[first:last] = greedy.residual[first:last]
        if report:
            report(1 - first / states)
        if first and states - first > _STATES_WORTH_FINISHING and deadline.passed:
            return Solution(Bracket(-np.inf, np.inf), (uniform(dynamics, 0), uniform(dynamics, 1)), values)
        if step[first]:
            estimate.bias[first:last] = values[first:last]
    weighted = problem.start * values
    total, margin = weighted.sum(), 32 * EPSILON * np.abs(weighted).sum()
    lower = total + np.minimum.reduceat(greedy.low - values, layers).sum() - margin
    upper = total + np.maximum.reduceat(greedy.high - values, layers).sum() + margin
    return Solution(Bracket(lower / len(layers), upper / len(layers)), (greedy.f, greedy.g), values)


def _long_run_game(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None, report: Report | None
) -> Solution:
    """Newton's method usually suffices. If not, ever more patient discounted games give new starting points for it.

    Their strategies are candidates too, for where no one gain fits all states. Each is evaluated against its best
    reply in the long-run game, so the bracket is true even if it stays wide.
    """
    best = _solution(iterate(problem, tolerance, deadline.share(0.5), warm_start(bias), report=report))
    dynamics, warm, unevenness = problem.dynamics, None, np.inf
    for discount in _PATIENT_DISCOUNTS:
        if best.bracket.gap <= 2 * tolerance or deadline.passed:
            break
        patient = iterate(replace(problem, discount=discount), tolerance / 8, deadline.share(0.7), warm)
        (f, g), warm = patient.strategies, patient.estimate
        before, unevenness = unevenness, (1 - discount) * float(np.ptp(warm.bias))
        if unevenness < 0.7 * before:  # the states' values may be tending to one gain
            best = tighter(best, _solution(iterate(problem, tolerance, deadline.share(0.3), warm)))
        # Probabilities that vanish with 1 − discount may be vital, or may be ruinous in the long run: try both ways.
        trimmed = _trimmed(f, dynamics.row_start, discount), _trimmed(g, dynamics.column_start, discount)
        for pair in [(f, g)] if all(map(np.array_equal, (f, g), trimmed)) else [(f, g), trimmed]:
            if best.bracket.gap > 2 * tolerance:
                best = tighter(best, Solution(_guarantees(problem, pair, tolerance / 2, deadline), pair, warm.bias))
    return best


def _trimmed(strategy: np.ndarray, state_action_start: np.ndarray, discount: float) -> np.ndarray:
    sizes = np.diff(state_action_start)
    small = strategy < (1 - discount) ** 0.4 * np.maximum.reduceat(strategy, state_action_start[:-1]).repeat(sizes)
    if not strategy[small].any():
        return strategy
    kept = np.where(small, 0, strategy)
    return kept / np.add.reduceat(kept, state_action_start[:-1]).repeat(sizes)


def _guarantees(problem: Problem, strategies: Strategies, tolerance: float, deadline: Deadline) -> Bracket:
    against_f, against_g = fix_strategy(problem, 0, strategies[0]), fix_strategy(problem, 1, strategies[1])
    lower = solve_mdp(against_f, tolerance, deadline.share(0.5)).bracket.lower - against_f.greatest_blur
    return Bracket(lower, solve_mdp(against_g, tolerance, deadline).bracket.upper + against_g.greatest_blur)

"""Solves a problem whose objective is the total reward until play ends."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.solvers.problem import (
    PreciseSolution,
    Problem,
    both_players_choose,
    exchange_players,
    fix_strategy,
    take_turns,
)
from gamelang.solvers.total.ending import SafePart
from gamelang.solvers.total.games import StrategySearch, guarantee
from gamelang.solvers.total.mdp import Bound, DecisionProblem, tighter
from gamelang.support.progress import NEVER, Deadline

# A large problem first allows this share of the tolerance in each stage, which suffices for some thousands of stages.
_LOOSENESS = 3e-5
_MANY_OUTCOMES = 200_000

_UNDERFLOW = 1e-250  # a gap this small is only rounding
_ROUNDING = 1e-13  # and so is one that is this share of the value


@dataclass(frozen=True, eq=False)
class TotalSolution(PreciseSolution):
    """A solution, whose `bias` estimates each state's value.

    Attributes:
        lower: [state], a lower bound on its value.
        upper: [state], an upper bound.
        guarantees: What the two strategies are proved to hold the total to. It is `bracket`, unless the value is known
            by other means, and no stationary strategy was found that attains it.
        may_not_settle: Whether the bracket is wide because the total may have no limit, or no expectation.
    """

    lower: np.ndarray
    upper: np.ndarray
    guarantees: Bracket
    may_not_settle: bool = False


def solve_total(problem: Problem, tolerance: float = 1e-8, deadline: Deadline = NEVER) -> TotalSolution:
    """Computes a bracket on the expected total reward from the start, with stationary strategies that prove its ends.

    Args:
        problem: The game, with the cells in which play has ended.
        tolerance: The gap that counts as converged, as a share of the value. Where gains and losses cancel, it is a
            share of their expected total size.
        deadline: When it passes, the bracket is wider but still true.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        if not both_players_choose(problem.dynamics):
            return _solve_decision_problem(problem, tolerance, deadline)
        if problem.unending_reward == np.inf:
            return _exchanged(_solve_game(exchange_players(problem), tolerance, deadline))
        return _solve_game(problem, tolerance, deadline)


def _solve_decision_problem(problem: Problem, tolerance: float, deadline: Deadline) -> TotalSolution:
    solver = DecisionProblem(problem, deadline)
    looseness = tolerance * _LOOSENESS if len(problem.dynamics.successor) > _MANY_OUTCOMES else 0.0
    lower = solver.bound(-1, looseness=looseness)
    upper = solver.bound(1, looseness=looseness)
    found = _solution(problem, lower, upper, tolerance, deadline)
    if looseness and not found.bracket.converged and not deadline.passed:
        lower = tighter(lower, solver.bound(-1), problem.start)
        upper = tighter(upper, solver.bound(1), problem.start)
        found = _solution(problem, lower, upper, tolerance, deadline)
    if found.bracket.converged:
        return found

    if solver.is_unattained():
        value = -np.inf if problem.dynamics.columns.max() > 1 or problem.unending_reward == np.inf else np.inf
        return replace(found, bracket=Bracket(value, value))
    may_not_settle = solver.has_unsettled_total()
    if not (may_not_settle or deadline.passed):
        lower = tighter(lower, solver.bound(-1, precise=True), problem.start)
        upper = tighter(upper, solver.bound(1, precise=True), problem.start)
        found = _solution(problem, lower, upper, tolerance, deadline)
    return replace(found, may_not_settle=may_not_settle)


def _solve_game(problem: Problem, tolerance: float, deadline: Deadline) -> TotalSolution:
    """Solves a problem in which both players choose, and in which unending play is not worth inf."""
    if problem.unending_reward is None:
        return _search_strategies(problem, tolerance, deadline)

    safe_part = SafePart(problem)
    inner = _search_strategies(safe_part.problem, tolerance, deadline)
    if safe_part.is_whole:
        return inner
    f, g = inner.strategies
    upper = safe_part.restore(Bound(1, inner.upper, g))
    found = _solution(problem, safe_part.restore(Bound(-1, inner.lower, f)), upper, tolerance, deadline)
    if take_turns(problem.dynamics):
        return found
    conceded = guarantee(problem, 1, upper.strategy, deadline).at(problem.start)
    return replace(found, guarantees=_bracket(found.bracket.lower, conceded, found.allowance))


def _search_strategies(problem: Problem, tolerance: float, deadline: Deadline) -> TotalSolution:
    search = StrategySearch(problem, partial(_allowance, problem, tolerance, deadline), deadline)
    search.run()
    lower = search.best[-1]
    upper = search.best[1]
    found = _solution(problem, lower, upper, tolerance, deadline)
    if found.bracket.converged or deadline.passed:
        return found

    lower, upper = (
        tighter(bound, guarantee(problem, bound.side, bound.strategy, deadline, precise=True), problem.start)
        for bound in (lower, upper)
    )
    found = _solution(problem, lower, upper, tolerance, deadline)
    has_both_signs = problem.reward.min() < 0 < problem.reward.max()
    return replace(found, may_not_settle=has_both_signs and found.bracket.gap == np.inf and not deadline.cut_short)


def _solution(problem: Problem, lower: Bound, upper: Bound, tolerance: float, deadline: Deadline) -> TotalSolution:
    allowance = _allowance(problem, tolerance, deadline, lower, upper)
    bracket = _bracket(lower.at(problem.start), upper.at(problem.start), allowance)
    middle = np.where(lower.values == upper.values, lower.values, lower.values / 2 + upper.values / 2)
    strategies = (lower.strategy, upper.strategy)
    return TotalSolution(bracket, strategies, middle, allowance, lower.values, upper.values, bracket)


def _bracket(lower: float, upper: float, allowance: float) -> Bracket:
    return Bracket(lower, upper, lower == upper or upper - lower <= allowance)


def _allowance(problem: Problem, tolerance: float, deadline: Deadline, lower: Bound, upper: Bound) -> float:
    """Returns the widest gap that counts as converged."""
    low = lower.at(problem.start)
    high = upper.at(problem.start)
    if not (math.isfinite(low) and math.isfinite(high)):
        return 0.0
    share = max(tolerance, _ROUNDING)
    allowance = max(share * max(low, -high), _UNDERFLOW)
    if high - low <= allowance:
        return allowance

    least, greatest = problem.rates
    if least < 0 < greatest:
        sizes = replace(problem, reward=np.abs(problem.reward), unending_reward=None, rounding_error=None)
        chain = fix_strategy(fix_strategy(sizes, 0, lower.strategy), 1, upper.strategy)
        size = DecisionProblem(chain, deadline).bound(-1).at(problem.start)
        allowance = max(allowance, share * size if size < np.inf else 0.0)
    if low <= 0 <= high and (least < 0 < greatest or not take_turns(problem.dynamics)):
        # A value of 0 may tie with play whose rewards cancel, or be only approached by mixed strategies.
        allowance = max(allowance, share * float(np.abs(problem.reward[problem.reward != 0]).min(initial=np.inf)))
    return allowance


def _exchanged(found: TotalSolution) -> TotalSolution:
    """Turns a solution of `exchange_players(problem)` into one of `problem`."""
    f, g = found.strategies
    return replace(
        found,
        bracket=found.bracket.negated(),
        strategies=(g, f),
        bias=-found.bias,
        lower=-found.upper,
        upper=-found.lower,
        guarantees=found.guarantees.negated(),
    )

"""Bounds what a pair of strategies guarantees, with rounding margins that come only from the cells that matter.

A sweep's bounds take the worst margin of any state, for every stage. That is far too much where a state that play
avoids holds a huge reward, or where a discount near 1 multiplies the margin of a state that play soon leaves.

Here each reward is replaced by its advantage (see `shapley`), which moves the objective of every strategy by one known
constant: potential-based reward shaping. Each cell carries its own margin. What is left for a strategy to guarantee is
tiny, so solving for that to a few digits gives the value to many.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import cells_of, group_of_items, group_starts, make_dynamics, outcomes_of
from gamelang.solvers.graphs import end_components, reachable_states
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.newton import iterate
from gamelang.solvers.play import RewardStatistics
from gamelang.solvers.problem import Problem, Strategies, fix_strategy
from gamelang.solvers.shapley import OTHER_ROUNDINGS, START_ROUNDING
from gamelang.solvers.solve import solve_unrounded
from gamelang.support.progress import Deadline

_DETERRENT = 1e6  # a loss this many times the rewards that matter deters as well as any greater one


@dataclass(frozen=True, eq=False)
class ShapedProblem:
    """A problem in which every pair of strategies earns `constant` less than in the original, give or take `error`."""

    problem: Problem
    constant: float
    error: float


def shape_rewards(problem: Problem, bias: np.ndarray, play: RewardStatistics) -> ShapedProblem:
    """Replaces each reward by its advantage, and gives each cell a bound on its own rounding error.

    Args:
        problem: The original.
        bias: [state]. Any numbers give a true result.
        play: The level is chosen so that the advantages have a mean of 0 under this play.
    """
    dynamics = problem.dynamics
    times = problem.times
    discount = 1.0 if problem.discount is None else problem.discount
    outcome_counts = np.diff(dynamics.outcome_start)

    # The expected change of the bias. An episode ends where play would return to the first step.
    bias_here = bias[group_of_items(dynamics.cell_start)]
    bias_ahead = bias if problem.step is None else np.where(problem.step > 0, bias, 0.0)
    terms = dynamics.probability * (bias_ahead[dynamics.successor] - bias_here.repeat(outcome_counts))
    change = np.add.reduceat(terms, dynamics.outcome_start[:-1])
    change_size = np.add.reduceat(np.abs(terms), dynamics.outcome_start[:-1])

    # The level comes off in two parts, `play.mean` and `remainder`, so that a large offset costs no further digits.
    excess = problem.reward - play.mean * times
    decay = (1 - discount) * bias_here
    advantage = excess + discount * change - decay
    remainder = float((play.shares * advantage).sum() / play.time)
    level_total = (play.mean + remainder) * problem.stages

    size = np.abs(excess) + change_size + np.abs(decay) + abs(remainder) * times
    rounding_error = (outcome_counts + OTHER_ROUNDINGS) * EPSILON * size
    rounding_error += EPSILON * (np.abs(problem.reward) + abs(play.mean) * times)
    if problem.discount is not None:
        # The discount as written may differ from its double, and it multiplies the next state's value.
        rounding_error += np.spacing(discount) / 2 * (np.abs(bias_here + level_total) + change_size)
    if problem.rounding_error is not None:
        rounding_error += problem.rounding_error

    start_terms = np.zeros(1) if problem.is_long_run else problem.start * bias
    return ShapedProblem(
        problem=replace(problem, reward=advantage - remainder * times, rounding_error=rounding_error),
        constant=level_total + float(start_terms.sum()),
        error=2 * EPSILON * abs(level_total) + START_ROUNDING * float(np.abs(start_terms).sum()),
    )


def guarantees(
    shaped: ShapedProblem,
    strategies: Strategies,
    play: RewardStatistics,
    *,
    gap: float,
    slack: float,
    deadline: Deadline,
) -> Bracket:
    """Bounds what each of a pair of strategies guarantees in the original problem.

    Args:
        shaped: The problem, shaped by a bias that suits the pair.
        strategies: P1's, which gives the lower end, and P2's, which gives the upper end.
        play: That of the pair.
        gap: How near each end should be to the true guarantee.
        slack: How far from the pair's own figure an end may be before costlier proofs are tried.
        deadline: When it passes, the bracket is wider but still true.
    """
    problem = shaped.problem
    visited = np.add.reduceat(play.shares, problem.dynamics.cell_start[:-1]) > 0

    def greatest_loss(seat: int, own_deadline: Deadline) -> float:
        response, size = _response_problem(problem, seat, strategies, visited)
        return _bound_optimum(response, size, gap, slack, own_deadline)

    lower = -greatest_loss(0, deadline.share(0.5))
    upper = greatest_loss(1, deadline)
    return Bracket(shaped.constant + (lower - shaped.error), shaped.constant + (upper + shaped.error))


def _response_problem(shaped: Problem, seat: int, strategies: Strategies, visited: np.ndarray) -> tuple[Problem, float]:
    """Builds the decision problem of the player who responds to the strategy of `seat`, as one that P1 maximises.

    Claim: its optimum is at least what that strategy can lose, since each reward is the loss at the worst that
    rounding allows.

    Returns:
        The problem, and the size of its rewards that matter: the greatest, and those played in the `visited` states.
    """
    fixed = fix_strategy(shaped, seat, strategies[seat])
    assert fixed.rounding_error is not None
    loss = fixed.reward if seat else -fixed.reward
    response, cells = _reachable_part(replace(fixed, reward=loss + fixed.rounding_error))

    if response.is_long_run:
        _, staying = end_components(response.dynamics)
        response = replace(response, reward=np.where(staying, response.reward, 0.0))  # others are paid finitely often

    played = (strategies[1 - seat] > 0) & visited[group_of_items(fixed.dynamics.cell_start)]
    size_played = np.abs(response.reward[played[cells]]).max(initial=0.0)
    return response, max(response.reward.max(), size_played)


def _bound_optimum(response: Problem, size: float, gap: float, slack: float, deadline: Deadline) -> float:
    """Returns an upper bound on the optimum of a decision problem. Tries further proofs while it exceeds `slack`."""
    bound = _bound_with_limited_losses(response, _DETERRENT * size, gap, deadline)
    if bound > slack and 4 * response.stages > _DETERRENT:
        # With a discount near 1, a loss may have to outweigh all later stages.
        bound = min(bound, _bound_with_limited_losses(response, 4 * response.stages * size, gap, deadline))
    if response.duration is not None and bound > slack and _rate_is_at_most(response, slack, deadline):
        bound = slack
    return bound + (OTHER_ROUNDINGS + response.stages) * EPSILON * abs(bound)


def _bound_with_limited_losses(response: Problem, greatest_loss: float, gap: float, deadline: Deadline) -> float:
    """Returns an upper bound on the optimum. Limiting the losses can only raise it, and keeps the scale fine."""
    limited = replace(response, reward=np.maximum(response.reward, -greatest_loss))
    return solve_unrounded(limited, gap, deadline).bracket.upper


def _rate_is_at_most(response: Problem, rate: float, deadline: Deadline) -> bool:
    """Tries to prove that no policy earns more than `rate` per unit of time, from any state.

    Claim: that holds if reward − rate × duration has a long-run mean of at most 0 per stage. Solving for the rate
    itself would divide each margin by a duration, however short.
    """
    greatest_loss = _DETERRENT * max(response.reward.max(), rate * response.times.max())
    excess = np.maximum(response.reward, -greatest_loss)
    excess -= rate * response.times
    excess += EPSILON * (np.abs(excess) + rate * response.times)
    size = np.abs(excess).max()
    if size == 0:
        return True

    _, exponent = np.frexp(size)
    per_stage = replace(response, reward=np.ldexp(excess, -exponent), duration=None)
    return bool(iterate(per_stage, 0.0, deadline).upper[0] <= 0)


def _reachable_part(problem: Problem) -> tuple[Problem, np.ndarray]:
    """Returns the problem in which P1 chooses among the cells of the reachable states, and those cells."""
    old = problem.dynamics
    reachable = reachable_states(old, problem.start > 0)
    states = np.flatnonzero(reachable)
    new_number = np.cumsum(reachable) - 1
    cells = cells_of(old, states)
    outcomes = outcomes_of(old, cells)

    dynamics = make_dynamics(
        rows=np.diff(old.cell_start)[states],
        columns=np.ones(len(states)),
        outcome_start=group_starts(np.diff(old.outcome_start)[cells]),
        successor=new_number[old.successor[outcomes]],
        probability=old.probability[outcomes],
    )
    part = Problem(
        dynamics=dynamics,
        reward=problem.reward[cells],
        start=problem.start[states],
        duration=None if problem.duration is None else problem.duration[cells],
        discount=problem.discount,
        step=None if problem.step is None else problem.step[states],
    )
    return part, cells

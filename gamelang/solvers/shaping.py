"""Bounds whose rounding margins come only from the cells that matter.

The solver's own bounds take the worst margin of any state, for every stage. That is far too much where a state that
play avoids holds a huge reward, or where a discount near 1 multiplies the margin of a state that play soon leaves.

Here each reward is replaced by its advantage (see `shapley`), which moves the objective of every strategy by one known
constant: potential-based reward shaping. Each cell carries its own margin. What is left for a strategy to guarantee is
tiny, so solving for that to a few digits gives the value to many.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import group_of_items, group_starts, make_dynamics
from gamelang.model.rearrange import cells_of, outcomes_of
from gamelang.solvers.graphs import end_components, reachable_states
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.newton import iterate
from gamelang.solvers.play import Play
from gamelang.solvers.problem import Problem, Strategies, fix_strategy
from gamelang.solvers.solve import solve_unrounded
from gamelang.support.progress import Deadline

_DETERRENT = 1e6  # a loss this many times the rewards that matter deters as well as any greater one


@dataclass(frozen=True, eq=False)
class Shaped:
    """A problem in which every pair of strategies earns `constant` less than in the original, give or take `error`."""

    problem: Problem
    constant: float
    error: float


def shaped(problem: Problem, bias: np.ndarray, play: Play) -> Shaped:
    """The problem whose rewards are the advantages under `bias`, less their mean under `play`."""
    dynamics = problem.dynamics
    times = problem.times
    discount = 1.0 if problem.discount is None else problem.discount
    counts = np.diff(dynamics.outcome_start)
    here = bias[group_of_items(dynamics.cell_start)]
    # An episode ends where play would return to the first step.
    ahead = bias if problem.step is None else np.where(problem.step > 0, bias, 0.0)
    changes = dynamics.probability * (ahead[dynamics.successor] - here.repeat(counts))
    drift = np.add.reduceat(changes, dynamics.outcome_start[:-1])
    drift_size = np.add.reduceat(np.abs(changes), dynamics.outcome_start[:-1])

    excess = problem.reward - play.mean * times
    decay = (1 - discount) * here
    advantage = excess + discount * drift - decay
    rest = float((play.shares * advantage).sum() / play.time)
    total = (play.mean + rest) * problem.stages

    rounding_error = (counts + 8) * EPSILON * (np.abs(excess) + drift_size + np.abs(decay) + abs(rest) * times)
    rounding_error += EPSILON * (np.abs(problem.reward) + abs(play.mean) * times)
    if problem.discount is not None:
        # The discount as written may differ from its double, and it multiplies the next state's value.
        rounding_error += np.spacing(discount) / 2 * (np.abs(here + total) + drift_size)
    if problem.rounding_error is not None:
        rounding_error += problem.rounding_error

    first = np.zeros(1) if problem.is_long_run else problem.start * bias
    error = EPSILON * (2 * abs(total) + 32 * float(np.abs(first).sum()))
    return Shaped(
        replace(problem, reward=advantage - rest * times, rounding_error=rounding_error),
        total + float(first.sum()),
        error,
    )


def guarantees(
    shape: Shaped, strategies: Strategies, play: Play, gap: float, slack: float, deadline: Deadline
) -> Bracket:
    """What each of a pair of strategies guarantees in the original problem.

    Args:
        shape: The problem, shaped by a bias that suits the pair.
        strategies: P1's, which gives the lower end, and P2's, which gives the upper end.
        play: That of the pair.
        gap: How far to aim for each end to be from the true guarantee.
        slack: How far from the pair's own figure an end may be before costlier proofs are tried.
        deadline: When to stop and return a wider bracket.
    """
    visited = np.add.reduceat(play.shares, shape.problem.dynamics.cell_start[:-1]) > 0
    lower = _guarantee(shape.problem, 0, strategies, visited, gap, slack, deadline.share(0.5))
    upper = -_guarantee(shape.problem, 1, strategies, visited, gap, slack, deadline)
    return Bracket(shape.constant + (lower - shape.error), shape.constant + (upper + shape.error))


def _guarantee(
    problem: Problem,
    seat: int,
    strategies: Strategies,
    visited: np.ndarray,
    gap: float,
    slack: float,
    deadline: Deadline,
) -> float:
    """The least that the player in `seat` earns with its strategy, where P2 earns the negative of P1's reward."""
    held = fix_strategy(problem, seat, strategies[seat])
    assert held.rounding_error is not None
    played = (strategies[1 - seat] > 0) & visited[group_of_items(held.dynamics.cell_start)]
    # The other player chooses, and its reward is this one's loss at the worst that rounding allows.
    choices, cells = _reachable_choices(
        replace(held, reward=(held.reward if seat else -held.reward) + held.rounding_error)
    )
    reward = choices.reward
    if choices.is_long_run:
        _, staying = end_components(choices.dynamics)
        reward = np.where(staying, reward, 0.0)  # the others are paid only finitely often
    choices = replace(choices, reward=reward)
    size = max(reward.max(), np.abs(reward[played[cells]]).max(initial=0.0))
    most = _most_earned(choices, _DETERRENT * size, gap, deadline)
    if most > slack and 4 * choices.stages > _DETERRENT:
        # With a discount near 1, a loss may have to outweigh all later stages.
        most = min(most, _most_earned(choices, 4 * choices.stages * size, gap, deadline))
    if choices.duration is not None and most > slack and _rate_is_at_most(choices, slack, deadline):
        most = slack
    return -most - (8 + choices.stages) * EPSILON * abs(most)


def _most_earned(choices: Problem, greatest_loss: float, gap: float, deadline: Deadline) -> float:
    """An upper bound on the optimum. Limiting the losses can only help the chooser, and keeps the scale fine."""
    limited = replace(choices, reward=np.maximum(choices.reward, -greatest_loss))
    return solve_unrounded(limited, gap, deadline).bracket.upper


def _rate_is_at_most(choices: Problem, rate: float, deadline: Deadline) -> bool:
    """Proves it stage by stage, from every state. The solver would divide each margin by a duration, however short."""
    excess = np.maximum(choices.reward, -_DETERRENT * max(choices.reward.max(), rate * choices.times.max()))
    excess -= rate * choices.times
    excess += EPSILON * (np.abs(excess) + rate * choices.times)
    size = np.abs(excess).max()
    if size == 0:
        return True
    per_stage = replace(choices, reward=np.ldexp(excess, -np.frexp(size)[1]), duration=None)
    return bool(iterate(per_stage, 0.0, deadline).upper[0] <= 0)


def _reachable_choices(held: Problem) -> tuple[Problem, np.ndarray]:
    """The states that play can reach, as a problem in which P1 chooses among their cells; and those cells."""
    old = held.dynamics
    reached = reachable_states(old, held.start > 0)
    states = np.flatnonzero(reached)
    cells = cells_of(old, states)
    outcomes = outcomes_of(old, cells)
    dynamics = make_dynamics(
        np.diff(old.cell_start)[states],
        np.ones(len(states)),
        group_starts(np.diff(old.outcome_start)[cells]),
        (np.cumsum(reached) - 1)[old.successor[outcomes]],
        old.probability[outcomes],
    )
    duration = None if held.duration is None else held.duration[cells]
    step = None if held.step is None else held.step[states]
    return Problem(dynamics, held.reward[cells], held.start[states], duration, held.discount, step), cells

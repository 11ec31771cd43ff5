"""Solves a problem to a precision that follows the rewards of optimal play, however large the other rewards are.

One `solve` usually suffices. If its bracket is wide beside the rewards of the play that it found, the rewards far from
those are clipped, and the clipped problem is solved. That only proposes strategies: `shaping` bounds what they
guarantee in the true problem. If they fall short, the clipping is loosened.
"""

from dataclasses import replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import cell_state_actions
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.play import RewardStatistics
from gamelang.solvers.problem import (
    PreciseSolution,
    Problem,
    Solution,
    Strategies,
    both_players_choose,
    drop_actions,
    fix_strategy,
    intersect_solutions,
)
from gamelang.solvers.scale import earnable_range
from gamelang.solvers.shaping import guarantees, shape_rewards
from gamelang.solvers.solve import solve, solve_unrounded
from gamelang.solvers.total.other_objectives import solve_by_absorption, solve_discounted_in_order
from gamelang.solvers.total.solve import solve_total
from gamelang.support.progress import NEVER, Deadline, Report

_DISCOUNT_ROUNDING = 1e-6  # the greatest share of the value that the discount's rounding may leave open
NEAREST_DISCOUNT = EPSILON / _DISCOUNT_ROUNDING  # a discount nearer 1 than this can leave more

# Shares of the range of all rewards.
_USUAL_DEVIATION = 1 / 16  # optimal play's rewards usually vary by more than this
_PLAIN_PRECISION = 1e-13  # what `solve` can be expected to reach
_ROUNDING_AT_MOST = 1e-6  # a wider gap has another cause than rounding

_SPARE_DIGITS = 1e-3  # a gap this far within the tolerance is not worth narrowing
_OUTLIER_JUMP = 100  # rewards beyond a jump of this factor are outliers
_LOOSENING = 3e4  # each clipping reaches this many times as far as the last
_MOST_CLIPPINGS = 8
_MOST_FRUITLESS_CLIPPINGS = 2
_MOST_SHAPINGS = 3
_SHARE_IN_ORDER = 0.9  # of the time


def solve_precisely(
    problem: Problem,
    tolerance: float = 1e-8,
    deadline: Deadline = NEVER,
    bias: np.ndarray | None = None,
    report: Report | None = None,
) -> PreciseSolution:
    """Computes a bracket on the value from the start, with stationary strategies that prove its ends.

    Args:
        problem: The game and its objective.
        tolerance: The gap to aim for, as a share of the mean absolute deviation of the reward under optimal play.
            Where the objective is a total, so is that deviation, up to the size of the value.
        deadline: When it passes, the bracket is wider but still true.
        bias: [state], a warm start.
        report: Takes the share of the work that is done.
    """
    if problem.ended is not None:
        return solve_total(problem, tolerance, deadline)

    in_order = _solve_in_order(problem, tolerance, deadline)
    if in_order is not None and in_order.bracket.converged:
        return in_order
    found = _solve_as_a_whole(problem, tolerance, deadline, bias, report)
    if in_order is None or found.bracket.converged:
        return found
    both = intersect_solutions(found, in_order)
    bracket = replace(both.bracket, converged=both.bracket.gap <= found.allowance)
    return PreciseSolution(bracket, both.strategies, found.bias, found.allowance)


def _solve_in_order(problem: Problem, tolerance: float, deadline: Deadline) -> PreciseSolution | None:
    """Solves one strongly connected component after another, or returns None if the problem does not suit that."""
    if problem.is_long_run:
        return solve_by_absorption(problem, tolerance, deadline.share(_SHARE_IN_ORDER))
    found = solve_discounted_in_order(problem, deadline.share(_SHARE_IN_ORDER))
    if found is None:
        return None
    allowance = _Refinement(problem, tolerance, deadline, found).allowance
    bracket = replace(found.bracket, converged=found.bracket.gap <= allowance)
    return PreciseSolution(bracket, found.strategies, found.bias, allowance)


def _solve_as_a_whole(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None, report: Report | None
) -> PreciseSolution:
    deadline = deadline.share(1)  # so that `cut_short` speaks of this solve alone
    first = solve(problem, tolerance * _USUAL_DEVIATION, deadline, bias, report)
    least, greatest = problem.rates
    if not first.bracket.converged and first.bracket.gap > tolerance * (greatest - least) and deadline.passed:
        return PreciseSolution(first.bracket, first.strategies, first.bias, allowance=0.0)

    refinement = _Refinement(problem, tolerance, deadline, first)
    if refinement.unfinished:
        refinement.run()
    allowance = refinement.allowance
    if refinement.unfinished and not deadline.cut_short:
        allowance = max(allowance, tolerance * refinement.fallback_scale())

    best = refinement.best
    bracket = Bracket(best.bracket.lower, best.bracket.upper, best.bracket.gap <= allowance)
    return PreciseSolution(bracket, best.strategies, best.bias, allowance)


class _Refinement:
    """The state of `solve_precisely`: the best solution so far, and the play that sets the scale of the tolerance."""

    def __init__(self, problem: Problem, tolerance: float, deadline: Deadline, first: Solution) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.deadline = deadline
        self.best = first
        self.play = RewardStatistics.of(problem, first.strategies)
        self.least_allowance = 0.0

    @property
    def allowance(self) -> float:
        """The widest gap that counts as converged: the tolerance, or else the rounding of the rewards played."""
        play = self.play
        stages = self.problem.stages
        bracket = self.best.bracket
        value_size = max(bracket.lower, -bracket.upper, 0.0)  # the least that it can be
        rounding = 32 * EPSILON * max(play.size * stages, value_size) + 4 * play.rounding_error * stages
        if self.problem.discount is not None:
            rounding += min(EPSILON * stages, _DISCOUNT_ROUNDING) * value_size

        # Over many stages, gains and losses may cancel to a value far below their total.
        scale = min(play.deviation * stages, max(play.deviation, value_size))
        return max(self.tolerance * scale, rounding, self.least_allowance)

    @property
    def target_gap(self) -> float:
        """The gap to ask of a solver. For a total it is that of one stage, so that no single choice goes wrong."""
        return self.tolerance * self.play.deviation / 8

    @property
    def unfinished(self) -> bool:
        """Whether the bracket is too wide, and there is time to narrow it."""
        return self.best.bracket.gap > self.allowance and not self.deadline.passed

    def fallback_scale(self) -> float:
        """Returns the scale to settle for when nothing narrows the bracket. It counts what P1 could earn instead."""
        low, high = earnable_range(self.problem)
        distances = _distances_to_other_rewards(self.problem, self.play)
        spacing = float(distances.min()) / self.play.time if len(distances) else 0.0
        return max(spacing, min(high - low, abs(self.play.mean)), self.play.deviation * self.problem.stages)

    def run(self) -> None:
        """Tries ever costlier ways to narrow the bracket."""
        problem = self.problem
        if self.has_digits_to_spare():
            self.least_allowance = self.best.bracket.gap
            return

        least, greatest = problem.rates
        reward_range = greatest - least
        plain_gap = (_PLAIN_PRECISION + EPSILON * problem.stages) * reward_range * problem.stages
        if self.best.bracket.converged and 0 < plain_gap < self.allowance:
            again = solve(problem, self.target_gap / reward_range, self.deadline, self.best.bias)
            self.keep_best(again, self.play)

        unclipped = self.best
        if self.unfinished:
            self.clip_outliers()
        if self.unfinished and self.play.deviation <= self.allowance / problem.stages:
            # Play earns one reward throughout, so its strategies may secure that stage by stage.
            without_bias = replace(self.best, bias=np.zeros(len(problem.start)))
            self.certify(without_bias, self.play, shapings=1)

        # Shaping removes rounding error, which is all that can be left in a bracket this narrow or with short stages.
        narrow = unclipped.bracket.gap <= _ROUNDING_AT_MOST * reward_range * problem.stages
        if self.unfinished and (narrow or unclipped.bracket.converged or problem.duration is not None):
            self.certify(unclipped, RewardStatistics.of(problem, unclipped.strategies))

    def has_digits_to_spare(self) -> bool:
        """Returns whether the gap is far within the tolerance, as a share of both the value and what P1 can earn.

        Where play's rewards hardly vary, such a gap is not worth another solution.
        """
        gap = self.best.bracket.gap
        share = _SPARE_DIGITS * self.tolerance * self.problem.stages
        if not gap <= share * abs(self.play.mean):
            return False
        low, high = earnable_range(fix_strategy(self.problem, 1, self.best.strategies[1]))
        return gap <= share * (high - low)

    def clip_outliers(self) -> None:
        """Tries the strategies of clipped problems, ever less clipped, until one suffices or nothing is clipped."""
        problem = self.problem
        reach = _LOOSENING
        fruitless = 0
        warm_bias = None
        for attempt in range(_MOST_CLIPPINGS):
            play_before = self.play
            size = _ordinary_size(problem, play_before)
            excess = problem.reward - play_before.mean * problem.times
            clipped = np.clip(excess, -reach * size, reach * size)
            is_outlier = clipped != excess
            if attempt == 0 and not is_outlier.any():
                return

            clipped_problem = replace(problem, reward=clipped)
            found = solve_unrounded(clipped_problem, self.target_gap, self.deadline.share(0.5), warm_bias, size=size)
            strategies = _drop_risky_actions(problem, found.strategies, excess - clipped, reach)
            play = RewardStatistics.of(problem, strategies)

            warm_bias = None
            outliers_played = (play.shares * np.abs(excess))[is_outlier].sum()
            if outliers_played <= self.target_gap * play.time:
                gap_before = self.best.bracket.gap
                # What dropping a risk costs is no rounding error, so only looser clipping can win it back.
                nothing_dropped = all(map(np.array_equal, found.strategies, strategies))
                self.certify(replace(found, strategies=strategies), play, _MOST_SHAPINGS if nothing_dropped else 1)
                if self.best.bracket.gap > gap_before / 2:
                    fruitless += 1
                warm_bias = found.bias
            if not self.unfinished or fruitless == _MOST_FRUITLESS_CLIPPINGS:
                return

            # Strategies that shed most of the deviation have found a finer scale, at which to clip afresh.
            if self.play.deviation < play_before.deviation / 2:
                continue
            if not is_outlier.any():
                return
            reach *= _LOOSENING

    def certify(self, candidate: Solution, play: RewardStatistics, shapings: int = _MOST_SHAPINGS) -> None:
        """Bounds what the candidate's strategies guarantee, and corrects them for as long as that halves the gap."""
        bias = candidate.bias
        previous_gap = np.inf
        for round_number in range(shapings):
            shaped = shape_rewards(self.problem, bias, play)
            if round_number > 0:
                candidate = self.solve_shaped(shaped.problem, play, previous_gap)
                bias = bias + candidate.bias
                play = RewardStatistics.of(self.problem, candidate.strategies)
                shaped = shape_rewards(self.problem, bias, play)

            bracket = guarantees(
                shaped,
                candidate.strategies,
                play,
                gap=self.target_gap,
                slack=self.allowance / 4,
                deadline=self.deadline,
            )
            self.keep_best(Solution(bracket, candidate.strategies, bias), play)
            if not (self.unfinished and bracket.gap < previous_gap / 2):
                return
            previous_gap = bracket.gap

    def solve_shaped(self, shaped: Problem, play: RewardStatistics, gap: float) -> Solution:
        """Solves a shaped problem, with the rewards clipped that are too far from 0 for a `gap` to turn on them."""
        radius = _LOOSENING * max(gap * play.time, np.abs(shaped.reward[play.shares > 0]).max())

        def solve_with(margin: np.ndarray | float) -> Solution:
            clipped = replace(shaped, reward=np.clip(shaped.reward + margin, -radius, radius))
            return solve_unrounded(clipped, self.target_gap, self.deadline.share(0.4))

        if shaped.rounding_error is None or not both_players_choose(shaped.dynamics):
            return solve_with(0.0)

        # Each player allows for rounding against it, which a short stage would magnify.
        for_p1 = solve_with(-4 * shaped.rounding_error)
        for_p2 = solve_with(4 * shaped.rounding_error)
        return replace(for_p1, strategies=(for_p1.strategies[0], for_p2.strategies[1]))

    def keep_best(self, found: Solution, play: RewardStatistics) -> None:
        """Keeps the better ends. A solution that suffices alone is kept whole, as it is sharper off the path too."""
        if found.bracket.gap <= self.best.bracket.gap:
            self.play = play
        if found.bracket.gap <= self.allowance:
            self.best = found
        else:
            self.best = intersect_solutions(self.best, found)


def _ordinary_size(problem: Problem, play: RewardStatistics) -> float:
    """Returns how far the rewards reach from those that are played, before the first jump to outliers."""
    deviation = play.deviation * play.time
    distances = np.maximum(_distances_to_other_rewards(problem, play), deviation)
    distances = np.sort(np.append(distances, np.inf))
    jumps = np.flatnonzero(distances[1:] > _OUTLIER_JUMP * distances[:-1])
    all_are_outliers = deviation > 0 and distances[0] > _OUTLIER_JUMP * deviation
    if len(jumps) == 0 or all_are_outliers:
        return deviation
    return float(distances[jumps[0]])


def _distances_to_other_rewards(problem: Problem, play: RewardStatistics) -> np.ndarray:
    """Returns the distances from the reward nearest to play's mean, to those that differ by more than rounding."""
    expected = play.mean * problem.times
    excess = problem.reward - expected
    nearest = excess[np.abs(excess).argmin()]
    distance = np.abs(excess - nearest)

    rounding = 8 * EPSILON * np.abs(expected)
    if problem.rounding_error is not None:
        rounding += 2 * problem.rounding_error
    return distance[distance > rounding]


def _drop_risky_actions(problem: Problem, strategies: Strategies, clipped_off: np.ndarray, reach: float) -> Strategies:
    """Drops the slight chances of actions that risk a clipped loss, which the true loss would not allow.

    Args:
        problem: The true problem.
        strategies: Optimal ones in the clipped problem.
        clipped_off: [cell], the true reward less the clipped one.
        reach: The size of the clipped rewards, as a multiple of the rewards that matter.
    """
    dynamics = problem.dynamics
    state_actions = cell_state_actions(dynamics)

    def drop(seat: int, is_loss: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
        risky = np.bincount(state_actions[seat], is_loss) > 0
        slight = strategies[seat] < reach**-0.5
        return drop_actions(strategies[seat], risky & slight, state_action_start)

    return drop(0, clipped_off < 0, dynamics.row_start), drop(1, clipped_off > 0, dynamics.column_start)

"""Solves a problem to a precision that follows optimal play, whatever the rewards that it never meets.

One `solve` usually suffices. If its bracket is wide beside the rewards of the play that it found, the rewards far from
those are clipped, and the clipped problem is solved. That only proposes strategies: `shaping` bounds what they
guarantee in the true problem. If they fall short, the clipping is loosened.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import cell_state_actions
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.play import Play
from gamelang.solvers.problem import Problem, Solution, Strategies, fix_strategy, tighter
from gamelang.solvers.scale import earnable_range
from gamelang.solvers.shaping import guarantees, shaped
from gamelang.solvers.solve import solve, solve_unrounded
from gamelang.support.progress import NEVER, Deadline, Report

_DISCOUNT_ROUNDING = 1e-6  # the greatest share of the value that the discount's rounding may leave open
NEAREST_DISCOUNT = EPSILON / _DISCOUNT_ROUNDING  # nearer 1 than this, it can leave more
_FIRST_AIM = 1 / 16  # optimal play's rewards usually vary by more than this share of the range
_PLAIN_PRECISION = 1e-13  # the share of the range that `solve` can be expected to reach
_ROUNDING_AT_MOST = 1e-6  # the share of the range beyond which a gap has another cause
_SPARE_DIGITS = 1e-3
_JUMP = 100  # rewards beyond a jump of this factor are outliers
_LOOSENING = 3e4
_MOST_CLIPPINGS = 8
_MOST_FRUITLESS = 2
_MOST_SHAPINGS = 3


@dataclass(frozen=True, eq=False)
class PreciseSolution(Solution):
    allowance: float  # the widest gap that counts as converged


def solve_precisely(
    problem: Problem,
    tolerance: float = 1e-8,
    deadline: Deadline = NEVER,
    bias: np.ndarray | None = None,
    report: Report | None = None,
) -> PreciseSolution:
    """A bracket on the value from the start, with stationary strategies that prove its ends.

    Args:
        problem: The game and its objective.
        tolerance: The gap to aim for, as a share of the mean absolute deviation of the reward under optimal play.
            Where the objective is a total, so is that deviation, up to the size of the value.
        deadline: When to stop and return a wider bracket.
        bias: [state]: a warm start.
        report: Takes the share of the work that is done.
    """
    deadline = deadline.share(1)
    first = solve(problem, tolerance * _FIRST_AIM, deadline, bias, report)
    least, greatest = problem.rates
    if not first.bracket.converged and first.bracket.gap > tolerance * (greatest - least) and deadline.passed:
        return PreciseSolution(first.bracket, first.strategies, first.bias, 0.0)
    search = _Search(problem, tolerance, deadline, first)
    if search.unfinished:
        search.run()
    allowance = search.allowance
    if search.unfinished and not deadline.cut_short:
        allowance = max(allowance, tolerance * search.coarser_scale())
    best = search.best
    bracket = Bracket(best.bracket.lower, best.bracket.upper, best.bracket.gap <= allowance)
    return PreciseSolution(bracket, best.strategies, best.bias, allowance)


class _Search:
    """Holds the best solution so far, and the play of the last strategies that were found fit."""

    def __init__(self, problem: Problem, tolerance: float, deadline: Deadline, first: Solution) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.deadline = deadline
        self.best = first
        self.play = Play.of(problem, first.strategies)
        self.least_allowance = 0.0

    @property
    def allowance(self) -> float:
        """The widest gap that counts as converged: the tolerance, or else the rounding of the rewards played."""
        play = self.play
        stages = self.problem.stages
        bracket = self.best.bracket
        value = max(bracket.lower, -bracket.upper, 0.0)  # the least that its size can be
        rounding = 32 * EPSILON * max(play.size * stages, value) + 4 * play.rounding_error * stages
        if self.problem.discount is not None:
            rounding += min(EPSILON * stages, _DISCOUNT_ROUNDING) * value
        # Over many stages, gains and losses may cancel to a value far below their total.
        scale = min(play.deviation * stages, max(play.deviation, value))
        return max(self.tolerance * scale, rounding, self.least_allowance)

    @property
    def aim(self) -> float:
        """The gap to ask of a solver. For a total it is that of one stage, so that no single choice goes wrong."""
        return self.tolerance * self.play.deviation / 8

    @property
    def unfinished(self) -> bool:
        return self.best.bracket.gap > self.allowance and not self.deadline.passed

    def coarser_scale(self) -> float:
        """To settle for when nothing narrows the bracket further: it also counts what P1 could earn instead."""
        low, high = earnable_range(self.problem)
        distances = _distances(self.problem, self.play)
        spacing = float(distances.min()) / self.play.time if len(distances) else 0.0
        return max(spacing, min(high - low, abs(self.play.mean)), self.play.deviation * self.problem.stages)

    def run(self) -> None:
        """Tries ever costlier ways to narrow the bracket."""
        problem = self.problem
        least, greatest = problem.rates
        # Where play's rewards hardly vary, digits far beyond the tolerance are not worth another solution.
        spare = _SPARE_DIGITS * self.tolerance * problem.stages
        if self.best.bracket.gap <= spare * abs(self.play.mean):
            low, high = earnable_range(fix_strategy(problem, 1, self.best.strategies[1]))
            if self.best.bracket.gap <= spare * (high - low):
                self.least_allowance = self.best.bracket.gap
                return
        precision = _PLAIN_PRECISION + EPSILON * problem.stages
        if self.best.bracket.converged and self.allowance > precision * (greatest - least) * problem.stages > 0:
            again = solve(problem, self.aim / (greatest - least), self.deadline, self.best.bias)
            self.offer(again, self.play)
        unclipped = self.best
        if self.unfinished:
            self.clip_far_rewards()
        if self.unfinished and self.play.deviation <= self.allowance / problem.stages:
            # Play earns one reward throughout, so its strategies may secure that stage by stage.
            self.certify(replace(self.best, bias=np.zeros(len(problem.start))), self.play, shapings=1)
        # Shaping removes rounding error, which is all that can be left in a bracket this narrow or with short stages.
        rounded = unclipped.bracket.gap <= _ROUNDING_AT_MOST * (greatest - least) * problem.stages
        if self.unfinished and (rounded or unclipped.bracket.converged or problem.duration is not None):
            self.certify(unclipped, Play.of(problem, unclipped.strategies))

    def clip_far_rewards(self) -> None:
        """Tries the strategies of clipped problems, ever less clipped, until one suffices or nothing is clipped."""
        problem = self.problem
        reach = _LOOSENING
        fruitless = 0
        warm = None
        for attempt in range(_MOST_CLIPPINGS):
            before = self.play
            size = _ordinary_size(problem, before)
            excess = problem.reward - before.mean * problem.times
            clipped = np.clip(excess, -reach * size, reach * size)
            outlying = clipped != excess
            if not (attempt or outlying.any()):
                return
            found = solve_unrounded(
                replace(problem, reward=clipped), self.aim, self.deadline.share(0.5), warm, size=size
            )
            candidate = replace(found, strategies=_without_risks(problem, found.strategies, excess - clipped, reach))
            play = Play.of(problem, candidate.strategies)
            warm = None
            if (play.shares * np.abs(excess))[outlying].sum() <= self.aim * play.time:
                gap = self.best.bracket.gap
                # What dropping a risk costs is no rounding error, so only looser clipping can win it back.
                whole = all(map(np.array_equal, found.strategies, candidate.strategies))
                self.certify(candidate, play, _MOST_SHAPINGS if whole else 1)
                fruitless += self.best.bracket.gap > gap / 2
                warm = found.bias
            # Strategies that shed most of the deviation have found a finer scale, at which to clip afresh.
            finer = self.play.deviation < before.deviation / 2
            if not self.unfinished or fruitless == _MOST_FRUITLESS or not (finer or outlying.any()):
                return
            reach *= 1 if finer else _LOOSENING

    def certify(self, candidate: Solution, play: Play, shapings: int = _MOST_SHAPINGS) -> None:
        """Bounds what the candidate's strategies guarantee, and corrects them for as long as that helps."""
        bias = candidate.bias
        before = np.inf
        for round_number in range(shapings):
            shape = shaped(self.problem, bias, play)
            if round_number:
                candidate = self.corrected(shape.problem, play, before)
                bias = bias + candidate.bias
                play = Play.of(self.problem, candidate.strategies)
                shape = shaped(self.problem, bias, play)
            bracket = guarantees(shape, candidate.strategies, play, self.aim, self.allowance / 4, self.deadline)
            self.offer(Solution(bracket, candidate.strategies, bias), play)
            if not (self.unfinished and bracket.gap < before / 2):
                return
            before = bracket.gap

    def corrected(self, advantages: Problem, play: Play, gap: float) -> Solution:
        """Solves the shaped problem, without the advantages that are too far from 0 for a `gap` to turn on them."""
        radius = _LOOSENING * max(gap * play.time, np.abs(advantages.reward[play.shares > 0]).max())

        def solved(margin: np.ndarray | float) -> Solution:
            clipped = replace(advantages, reward=np.clip(advantages.reward + margin, -radius, radius))
            return solve_unrounded(clipped, self.aim, self.deadline.share(0.4))

        if (
            advantages.rounding_error is None
            or min(advantages.dynamics.rows.max(), advantages.dynamics.columns.max()) == 1
        ):
            return solved(0.0)
        # Each player allows for rounding against it, which a short stage would magnify.
        low = solved(-4 * advantages.rounding_error)
        high = solved(4 * advantages.rounding_error)
        return replace(low, strategies=(low.strategies[0], high.strategies[1]))

    def offer(self, found: Solution, play: Play) -> None:
        """Keeps the better ends. A solution that suffices alone is kept whole, as it is sharper off the path too."""
        merged = tighter(self.best, found)
        if found.bracket.gap <= self.best.bracket.gap:
            self.play = play
        self.best = found if found.bracket.gap <= self.allowance else merged


def _ordinary_size(problem: Problem, play: Play) -> float:
    """How far the rewards reach from the play's, before the first jump to outliers."""
    deviation = play.deviation * play.time
    distances = np.sort(np.append(np.maximum(_distances(problem, play), deviation), np.inf))
    jumps = np.flatnonzero(distances[1:] > _JUMP * distances[:-1])
    if len(jumps) == 0 or distances[0] > _JUMP * deviation > 0:
        return deviation
    return float(distances[jumps[0]])


def _distances(problem: Problem, play: Play) -> np.ndarray:
    """From the reward nearest to the play's mean, to each that differs from it by more than rounding."""
    expected = play.mean * problem.times
    excess = problem.reward - expected
    distance = np.abs(excess - excess[np.abs(excess).argmin()])
    different = distance > 8 * EPSILON * np.abs(expected) + (
        0.0 if problem.rounding_error is None else 2 * problem.rounding_error
    )
    return distance[different]


def _without_risks(problem: Problem, strategies: Strategies, cut: np.ndarray, reach: float) -> Strategies:
    """Drops the slight chances of actions that risk a loss that was clipped, which the true loss would not allow.

    Args:
        problem: The true problem.
        strategies: Optimal ones in the clipped problem.
        cut: [cell]: the true reward less the clipped one.
        reach: How many times the rewards that matter the clipped ones are.
    """
    dynamics = problem.dynamics
    slots = cell_state_actions(dynamics)

    def dropped(seat: int, losses: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
        strategy = strategies[seat]
        risky = np.bincount(slots[seat], losses) > 0
        slight = risky & (strategy > 0) & (strategy < reach**-0.5)
        if not slight.any():
            return strategy
        kept = np.where(slight, 0.0, strategy)
        return kept / np.add.reduceat(kept, state_action_start[:-1]).repeat(np.diff(state_action_start))

    return dropped(0, cut < 0, dynamics.row_start), dropped(1, cut > 0, dynamics.column_start)

"""Measures how far play is from equilibrium. docs/concepts/equilibrium-gaps.md defines each gap."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.offset import without_offset
from gamelang.model.rearrange import from_seat
from gamelang.play.matches.recorders import CellCounts, Strategies
from gamelang.play.regret.baseline import Bounds, Readings
from gamelang.play.regret.conditional import hindsight
from gamelang.play.regret.tally import Counts, join_counts
from gamelang.solvers.problem import Problem, Solution, fix_strategy, is_small
from gamelang.solvers.refine import solve_precisely
from gamelang.solvers.response import best_response, evaluate
from gamelang.solvers.solve import solve
from gamelang.support import jit, progress
from gamelang.support.progress import Deadline

_ROUNDING = 2.0**-49  # of the rewards that are played
_TOLERANCE = 1e-10
_DIGITS_WANTED = 1e-6  # of a gap: a wider bracket is worth the slower solver
_MOST_INTERPRETED = 4  # pairs of strategies, which plain Python solves sooner than the solver compiles


class Gaps(ABC):
    """The gaps of one game.

    Attributes:
        recorders: What must be recorded of the play.
        is_costly: Whether each run takes a solver at each stop.
    """

    recorders: Sequence[CellCounts | Strategies]
    is_costly: bool = False

    @abstractmethod
    def measure(self, readings: Sequence[Readings], deadline: Deadline) -> dict[str, Bounds]:
        """Returns each gap by name, [stop, run], given the readings of `recorders`; or none, if one may be infinite."""


def gaps_of(views: Sequence[Game], stages: int, mixed: bool) -> Gaps:
    """Returns the gaps that suit a game.

    Args:
        views: The game as each seat sees it, with that seat as P1.
        stages: The length of a run.
        mixed: Whether the average play is that of the mixed actions.
    """
    game = views[0]
    if game.objective == "total":
        return _TotalGaps(views, mixed)
    if game.states == 1 and game.duration is None:
        return _MatrixGaps(views, stages, mixed)
    return _StochasticGaps(views, mixed)


class _MatrixGaps(Gaps):
    """The gaps of a repeated matrix game, per stage."""

    def __init__(self, views: Sequence[Game], stages: int, mixed: bool) -> None:
        game = views[0]
        self._views = [without_offset(view) for view in views]
        self._widths = [actions.width for actions in game.actions]
        self.recorders = [CellCounts(game, stages, mixed), Strategies(game, 0), Strategies(game, 1)]

    def measure(self, readings: Sequence[Readings], deadline: Deadline) -> dict[str, Bounds]:
        cells, *strategies = readings
        stops, runs, _ = strategies[0]["last"].shape
        points = stops * runs
        counts = join_counts(cells["counts"], runs)
        counts = counts._replace(times=counts.times / np.bincount(counts.run, counts.times)[counts.run])

        actions = np.divmod(counts.key, self._widths[1])
        last = [each["last"].reshape(points, -1) for each in strategies]
        average = [
            np.bincount(counts.run * width + action, counts.times, points * width).reshape(points, width)
            for action, width in zip(actions, self._widths, strict=True)
        ]
        gains = []
        for seat, view in enumerate(self._views):
            other = 1 - seat
            payoff = view.reward.mean.reshape(self._widths[seat], -1)
            joint = counts.with_keys(actions[seat] * self._widths[other] + actions[other])
            earned, rounding = _mean_reward(view, joint)
            swapped = hindsight(view, np.zeros(self._widths[other], np.int64), joint, points).rate
            gains.append(
                {
                    "nash": _reply_gain(payoff, average[seat], average[other]),
                    "correlated": _beyond(swapped - earned, rounding),
                    "coarse": _beyond(_against(payoff, average[other]).max(axis=1) - earned, rounding),
                    "last": _reply_gain(payoff, last[seat], last[other]),
                }
            )
        first, second = gains
        return {name: Bounds.exact(np.maximum(first[name], second[name]).reshape(stops, runs)) for name in first}


def _mean_reward(game: Game, shares: Counts) -> tuple[np.ndarray, np.ndarray]:
    """Returns P1's mean reward under each distribution over the cells, and how far rounding may move such a sum."""
    terms = shares.times * game.reward.mean[shares.key]
    return np.bincount(shares.run, terms), _ROUNDING * np.bincount(shares.run, np.abs(terms))


def _against(payoff: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Returns what each action earns against each mixed action. BLAS would round differently on other processors."""
    return np.einsum("ab,pb->pa", payoff, other)


def _reply_gain(payoff: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Returns how much more a best reply earns than `own` does against `other`. Both are [point, action]."""
    rewards = _against(payoff, other)
    shortfall = rewards.max(axis=1, keepdims=True) - rewards
    return (own * _beyond(shortfall, _ROUNDING * _against(np.abs(payoff), other))).sum(axis=1)


def _beyond(gains: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """Returns the gains, with 0 for those that are negative or may be rounding alone."""
    return np.where(gains > rounding, gains, 0.0)


class _StochasticGaps(Gaps):
    """The gaps of stationary strategies, in the units of the game's objective. Each is bracketed by the solver."""

    is_costly = True

    def __init__(self, views: Sequence[Game], mixed: bool) -> None:
        game = views[0]
        self._is_zero_sum = game.opponent_reward is None
        scored = [without_offset(view) for view in views]
        if self._is_zero_sum:  # with the same offset for both, one evaluation serves both
            scored[1], _ = from_seat(scored[0], 1)
        self._problems = [Problem.of(each) for each in scored]
        self.recorders = [Strategies(game, seat, average=True, mixed=mixed) for seat in (0, 1)]

    def measure(self, readings: Sequence[Readings], deadline: Deadline) -> dict[str, Bounds]:
        stops, runs, _ = readings[0]["last"].shape
        kinds = ("average", "last")
        gains = np.zeros((len(kinds), stops, runs, 2, 2))  # the last two axes are the seat, and the end of a bracket
        is_brief = stops * runs * len(kinds) <= _MOST_INTERPRETED and is_small(self._problems[0].dynamics)
        with jit.interpreted(is_brief), progress.task("measuring the gaps") as report:
            for done, (stop, run) in enumerate(np.ndindex(stops, runs)):
                report(done / (stops * runs))
                for index, kind in enumerate(kinds):
                    gains[index, stop, run] = self._gains([each[kind][stop, run] for each in readings], deadline)

        if not np.isfinite(gains).all():
            return {}
        gaps = dict(zip(("nash", "last"), gains.max(axis=3), strict=True))
        if self._is_zero_sum:
            gaps.update(zip(("exploitability", "last_exploitability"), gains.sum(axis=3), strict=True))
        return {name: Bounds(ends[..., 0], ends[..., 1]) for name, ends in gaps.items()}

    def _gains(self, strategies: Sequence[np.ndarray], deadline: Deadline) -> list[tuple[float, float]]:
        """Returns, for each seat, bounds on how much more its best response earns than its strategy does."""
        if deadline.passed:
            return [(0.0, float(np.ptp(problem.rates)) * problem.stages) for problem in self._problems]
        gains = self._solve_gains(solve, strategies, deadline)
        least, most = np.max(gains, axis=0)
        if most - least > _DIGITS_WANTED * most and not deadline.passed:  # as it is beside a huge penalty
            return self._solve_gains(solve_precisely, strategies, deadline)
        return gains

    def _solve_gains(
        self, solver: Callable[..., Solution], strategies: Sequence[np.ndarray], deadline: Deadline
    ) -> list[tuple[float, float]]:
        gains = []
        earned = Bracket(0.0, 0.0)
        for seat, problem in enumerate(self._problems):
            against_other = fix_strategy(problem, 1, strategies[1 - seat])
            best = solver(against_other, _TOLERANCE, deadline)
            if seat and self._is_zero_sum:
                earned = Bracket(-earned.upper, -earned.lower)
            else:
                chain = fix_strategy(against_other, 0, strategies[seat])
                earned = solver(chain, _TOLERANCE, deadline, best.bias).bracket
            gains.append(_gain(best.bracket, earned))
        return gains


class _TotalGaps(_StochasticGaps):
    """The same for the total reward until a goal, which has a solver of its own."""

    def __init__(self, views: Sequence[Game], mixed: bool) -> None:
        super().__init__(views, mixed)
        self._views = views

    def _gains(self, strategies: Sequence[np.ndarray], deadline: Deadline) -> list[tuple[float, float]]:
        if deadline.passed:
            return [(0.0, np.inf)] * 2
        f, g = strategies
        first, second = self._views
        earned = evaluate(first, f, g, deadline=deadline)
        other = (
            Bracket(-earned.upper, -earned.lower) if self._is_zero_sum else evaluate(second, g, f, deadline=deadline)
        )
        return [
            _gain(best_response(first, g, deadline=deadline).bracket, earned),
            _gain(best_response(second, f, deadline=deadline).bracket, other),
        ]


def _gain(best: Bracket, earned: Bracket) -> tuple[float, float]:
    """Returns bounds on how much more a best response earns, which cannot be negative."""
    if not np.isfinite([best.gap, earned.gap, best.upper, earned.lower]).all():
        return 0.0, np.inf
    return max(0.0, best.lower - earned.upper), max(0.0, best.upper - earned.lower)

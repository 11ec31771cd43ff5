"""From each run's curves to means with intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.game import Game
from gamelang.model.offset import less_offset, reward_offset
from gamelang.play.matches.estimate import Estimate, agree, rounding_of
from gamelang.play.matches.risks import Figure, Risk, Risks
from gamelang.play.matches.runner import Curves
from gamelang.play.regret.baseline import Bounds
from gamelang.play.regret.registry import BY_OBJECTIVE

_ROUNDING = 1e-13  # of the rewards that count, for what a baseline's own sums lose
_LOOSE = 1e-3  # of the rewards: a bracket wider than this is remarked on
TOO_RARE = "the intervals allow for outcomes too rare for these runs to measure; raise --steps or --runs"
_FIXED_LEVELS = (*BY_OBJECTIVE, "truth")

_ranges: WeakKeyDictionary[Game, dict[int, tuple[float, float, float]]] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Averages per stage, unit of time or episode, except for the discounted return."""

    reward: Estimate
    regret: dict[str, Estimate]  # by baseline
    opponent_reward: Estimate | None = None  # in a general-sum game
    discounted_return: Estimate | None = None  # in a discounted game
    distance: Estimate | None = None  # to the set that is approached, with a baseline such as `cbe`
    figures: dict[str, Estimate] | None = None  # the learner's own, such as a calibration score

    def measures(self) -> dict[str, Estimate]:
        return flattened(self)


@dataclass(frozen=True)
class Sample:
    """One figure of every run, with what the model adds to them.

    Attributes:
        runs: Bounds on the figure, each [run].
        possible: The least and the most that it can be.
        risk: What the runs may have missed; None if nothing was left to chance.
        rounding: How far rounding may have moved it.
    """

    runs: Bounds
    possible: tuple[float, float]
    risk: Risk | None
    rounding: float

    def estimate(self) -> Estimate:
        lower, upper = (np.zeros(len(each)) if np.abs(each).max() <= self.rounding else each for each in self.runs)
        runs = Bounds(lower, upper)
        if self.risk is None:
            found = Estimate.of(runs, rounding=self.rounding)
        elif len(lower) == 1:
            found = Estimate.of(runs, (-np.inf, np.inf))
        else:
            least = max(self.possible[0], lower.min() - self.risk.swing)
            most = min(self.possible[1], upper.max() + self.risk.swing)
            found = Estimate.of(runs, (least, most), self.rounding).widened(self.risk.below, self.risk.above)
        return found if len(lower) == 1 else found.within(*self.possible)

    def is_mostly_rare(self) -> bool:
        """Whether rare outcomes make up most of its interval."""
        rare = self.risk.below + self.risk.above if self.risk else 0.0
        return bool(rare and rare > np.ptp(self.estimate().ci95) / 2 > 0)

    def negated(self) -> "Sample":
        runs = Bounds(0 - self.runs.upper, 0 - self.runs.lower)
        return Sample(runs, (-self.possible[1], -self.possible[0]), self.risk and self.risk.negated(), self.rounding)

    def less(self, other: "Sample") -> "Sample":
        """The difference, run by run."""
        runs = Bounds(self.runs.lower - other.runs.upper, self.runs.upper - other.runs.lower)
        possible = self.possible[0] - other.possible[1], self.possible[1] - other.possible[0]
        risk = (self.risk or Risk()).less(other.risk or Risk()) if self.risk or other.risk else None
        return Sample(runs, possible, risk, max(self.rounding, other.rounding))

    @classmethod
    def mean_of(cls, samples: "list[Sample]") -> "Sample":
        """The mean of several figures, run by run."""
        ends = np.array([each.runs for each in samples])
        runs = Bounds(*(ends[0] + (ends - ends[0]).mean(axis=0)))
        possible = min(each.possible[0] for each in samples), max(each.possible[1] for each in samples)
        risks = [each.risk or Risk() for each in samples]
        risk = Risk.of_mean(risks) if any(each.risk for each in samples) else None
        return cls(runs, possible, risk, max(each.rounding for each in samples))


class Samples:
    """The figures of one pairing at one stop.

    Args:
        certain: Whether nothing in the play was left to chance.
    """

    def __init__(self, game: Game, curves: Curves, stop: int, certain: bool) -> None:
        self._game = game
        self._curves = curves
        self._stop = stop
        self._certain = certain
        self._risks = Risks(game, curves.play, curves.steps[stop] * (game.horizon or 1))

    def reward(self, seat: int = 0) -> Sample:
        """A seat's reward per stage, unit of time or episode."""
        if seat and self._curves.opponent_reward is None:
            return self.reward().negated()
        return self.earned(self._rewards(seat), seat, discounted=False)

    def earned(self, runs: np.ndarray, seat: int, discounted: bool) -> Sample:
        """`runs` is [run]: a seat's mean reward, or its discounted total."""
        weight = self._weight(discounted)
        least, most = rate_range(self._game, seat)
        rounding = self._rounding(seat) * weight
        figure = self._figure(runs, seat, discounted, rounding)
        risk = None if self._certain else self._risks.of_reward(figure, seat)
        return Sample(Bounds.exact(runs), (least * weight, most * weight), risk, rounding)

    def regret(self, name: str) -> Sample:
        runs = Bounds(*(each[self._stop] for each in self._curves.regret[name]))
        discounted = self._game.discount is not None and name in BY_OBJECTIVE
        least, most = rate_range(self._game)
        spread = (most - least) * self._weight(discounted)
        rounding = self._regret_rounding() * self._weight(discounted)
        risk = None
        if not self._certain:
            figure = self._figure(runs.lower, 0, discounted, rounding)
            risk = self._risks.of_regret(figure, float(runs.lower.mean()), name not in _FIXED_LEVELS)
        if discounted:  # the level may count stages after the last
            return Sample(runs, (-np.inf, np.inf), risk, rounding)
        return Sample(runs, (-spread, spread), risk, rounding)

    def other(self, values: np.ndarray | Bounds, least: float, most: float) -> Sample:
        """A figure, [stop, run], of which the model knows only the range."""
        runs = Bounds(*(each[self._stop] for each in bounded(values)))
        rounding = _ROUNDING * most if np.isfinite(most) else 0.0
        return Sample(runs, (least, most), None if self._certain else Risk(swing=np.inf), rounding)

    def _rewards(self, seat: int) -> np.ndarray:
        curves = self._curves
        if seat == 0:
            return curves.reward[self._stop]
        return 0 - curves.reward[self._stop] if curves.opponent_reward is None else curves.opponent_reward[self._stop]

    def _weight(self, discounted: bool) -> float:
        discount = self._game.discount
        if not discounted or discount is None:
            return 1.0
        return (1 - discount ** self._curves.steps[self._stop]) / (1 - discount)

    def _rounding(self, seat: int) -> float:
        """It follows what the runs earned and the game's smallest rewards, so an unplayed penalty adds nothing."""
        least, most, smallest = _rates(self._game, seat)
        rewards = self._rewards(seat)
        size = max(float(np.abs(rewards).max()), smallest)
        return rounding_of(rewards) + _ROUNDING * min(size, most - least)

    def _regret_rounding(self) -> float:
        """Regrets are worked out without the game's offset, so it costs them nothing."""
        scored = less_offset(self._game)
        if scored is self._game:
            return self._rounding(0)
        excess = self._rewards(0) - reward_offset(self._game) * (scored.horizon or 1)
        return _ROUNDING * max(float(np.abs(excess).max()), _rates(scored, 0)[2])

    def _figure(self, runs: np.ndarray, seat: int, discounted: bool, rounding: float) -> Figure:
        game, rewards = self._game, self._rewards(seat)
        discount = game.discount if discounted and game.discount is not None else 1.0
        return Figure(rewards, discount, agree(runs, rounding), agree(rewards, self._rounding(seat)))


def flattened(scores: Scores | Curves) -> dict[str, Any]:
    """What was measured, named as in a tidy table: `reward`, `regret_bayes` and so on."""
    regrets = {f"regret_{name}": each for name, each in scores.regret.items()}
    others = {name: getattr(scores, name) for name in ("opponent_reward", "discounted_return", "distance")}
    figures = {f"learner_{name}": each for name, each in (scores.figures or {}).items()}
    measures = {"reward": scores.reward, **regrets, **others, **figures}
    return {name: each for name, each in measures.items() if each is not None}


def bounded(values: np.ndarray | Bounds) -> Bounds:
    return values if isinstance(values, Bounds) else Bounds.exact(values)


def scores_at(game: Game, curves: Curves, stop: int, certain: bool) -> Scores:
    """The estimates at one stop. `certain` says that nothing in the play was left to chance."""
    samples = Samples(game, curves, stop, certain)
    returns = curves.discounted_return
    return Scores(
        reward=samples.reward().estimate(),
        regret={name: samples.regret(name).estimate() for name in curves.regret},
        opponent_reward=None if curves.opponent_reward is None else samples.reward(1).estimate(),
        discounted_return=None if returns is None else samples.earned(returns[stop], 0, discounted=True).estimate(),
        distance=None if curves.distance is None else samples.other(curves.distance, 0, 2).estimate(),
        figures={name: samples.other(each, -np.inf, np.inf).estimate() for name, each in curves.figures.items()}
        or None,
    )


def paired_differences(game: Game, first: Curves, second: Curves, certain: bool) -> dict[str, Any]:
    """The reward and the regrets of `first` less those of `second`, run by run, at the last stop."""
    left, right = (Samples(game, curves, -1, certain) for curves in (first, second))
    shared = [name for name in first.regret if name in second.regret]
    return {
        "reward": left.reward().less(right.reward()).estimate(),
        "regret": {name: _regret_difference(left, right, name).estimate() for name in shared},
    }


def _regret_difference(left: Samples, right: Samples, name: str) -> Sample:
    first, second = left.regret(name), right.regret(name)
    if name in BY_OBJECTIVE:  # both have the same level, so the width of its bracket cancels
        first, second = (replace(each, runs=Bounds.exact(each.runs.lower)) for each in (first, second))
    return first.less(second)


def remarks(game: Game, curves: Curves, certain: bool) -> Iterator[str]:
    """What a reader of one pairing's intervals should know about their width."""
    least, most, smallest = _rates(game, 0)
    spread = min(most - least, max(float(np.abs(curves.reward[-1]).mean()), smallest))  # whatever an unplayed penalty
    measures = [(f"`{name}` regret", each, spread) for name, each in curves.regret.items()]
    for name, bounds, scale in measures + ([("distance", curves.distance, 1.0)] if curves.distance else []):
        if (gap := float((bounds.upper - bounds.lower).mean(axis=1).max())) > _LOOSE * scale > 0:
            yield f"the {name} is only known to within {gap:.2g}, and its interval allows for that"
    if certain or curves.reward.shape[1] == 1:
        return
    samples = Samples(game, curves, -1, certain)
    rewards = [samples.reward(seat) for seat in range(1 if curves.opponent_reward is None else 2)]
    if any(each.is_mostly_rare() for each in rewards):
        yield TOO_RARE
    elif agree(rewards[0].runs.lower, rewards[0].rounding) and np.ptp(rewards[0].estimate().ci95):
        yield "all runs earned the same, but play is random, so the intervals allow for a rare outcome"


def rate_range(game: Game, seat: int = 0) -> tuple[float, float]:
    """The least and the most that a run can earn per stage, unit of time or episode."""
    return _rates(game, seat)[:2]


def _rates(game: Game, seat: int) -> tuple[float, float, float]:
    """Of the cells' rewards per stage, unit of time or episode: the least, the greatest, and the smallest size."""
    known = _ranges.setdefault(game, {})
    if seat not in known:
        rates = (game.horizon or 1) * game.reward_of(seat).mean / (game.duration.mean if game.duration else 1)
        smallest = np.abs(rates[rates != 0]).min() if rates.any() else 0.0
        known[seat] = float(rates.min()), float(rates.max()), float(smallest)
    return known[seat]

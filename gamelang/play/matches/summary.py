"""Turns the measures of each run, such as its reward and its regrets, into means with intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.game import Game
from gamelang.model.offset import reward_offset, without_offset
from gamelang.play.matches.estimate import Estimate, agree, rounding_of
from gamelang.play.matches.goals import EpisodeCounts, EpisodeRisks, seems_endless, total_range, unended_remarks
from gamelang.play.matches.risks import Measure, Risk, Risks
from gamelang.play.matches.runner import Curves
from gamelang.play.matches.self_play import other_seat
from gamelang.play.regret.baseline import Bounds, Readings
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.reprs import Record

_ROUNDING = 1e-13  # of the rewards that count, for what a baseline's own sums lose
_SOLVER_ROUNDING = 10  # times that, for the width of a bracket that has closed
_LOOSE = 1e-3  # of the rewards: a bracket wider than this is remarked on
TOO_RARE = "the intervals allow for outcomes too rare for these runs to measure; raise --steps or --runs"
_NOT_IN_HINDSIGHT = (*BY_OBJECTIVE, "truth")

_GREATEST_DISTANCE = 2


class _Rates(NamedTuple):
    """The range of a seat's rewards per stage, unit of time or episode, over all cells."""

    least: float
    most: float
    smallest: float  # the least absolute value other than 0


_rates_by_game: WeakKeyDictionary[Game, dict[int, _Rates]] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class Scores(Record):
    """Averages per stage, unit of time or episode, except for the discounted return."""

    reward: Estimate
    regret: dict[str, Estimate]  # by baseline
    opponent_reward: Estimate | None = None  # in a general-sum game
    discounted_return: Estimate | None = None  # in a discounted game
    length: Estimate | None = None  # the stages in an episode, in a game that restarts at its goal
    episodes: EpisodeCounts | None = None  # in such a game
    distance: Estimate | None = None  # to the set that is approached, with a baseline such as `cbe`
    figures: dict[str, Estimate] | None = None  # the learner's own, such as a calibration score
    opponent_regret: dict[str, Estimate] | None = None  # by baseline, if P2 is a learner
    gaps: dict[str, Estimate] | None = None  # from equilibrium, if P2 is a learner

    def measures(self) -> dict[str, Estimate]:
        """Returns all the estimates, named as in a tidy table."""
        return flatten_scores(self)


@dataclass(frozen=True)
class Sample:
    """One measure in every run, together with what the model of the game says about it.

    Attributes:
        runs: Bounds on the measure, each [run].
        possible: The least and the most that it can be.
        risk: What the runs may have missed; None if nothing was left to chance.
        rounding: How far rounding may have moved it.
    """

    runs: Bounds
    possible: tuple[float, float]
    risk: Risk | None
    rounding: float

    def estimate(self) -> Estimate:
        """Returns the mean, with an interval that allows for the risk."""
        lower = self._without_rounding_noise(self.runs.lower)
        upper = self._without_rounding_noise(self.runs.upper)
        runs = Bounds(lower, upper)
        if len(lower) == 1:
            if self.risk is None:
                return Estimate.of(runs, rounding=self.rounding)
            return Estimate.of(runs, (-np.inf, np.inf))
        if self.risk is None:
            return Estimate.of(runs, rounding=self.rounding).within(*self.possible)

        least = max(self.possible[0], lower.min() - self.risk.swing)
        most = min(self.possible[1], upper.max() + self.risk.swing)
        estimate = Estimate.of(runs, (least, most), self.rounding)
        return estimate.widened(self.risk.below, self.risk.above).within(*self.possible)

    def _without_rounding_noise(self, values: np.ndarray) -> np.ndarray:
        """Returns zeros in place of values that are all 0 but for rounding."""
        return np.zeros(len(values)) if np.abs(values).max() <= self.rounding else values

    def is_mostly_rare(self) -> bool:
        """Returns whether rare outcomes make up most of the interval."""
        rare = self.risk.below + self.risk.above if self.risk else 0.0
        return bool(rare and rare > np.ptp(self.estimate().ci95) / 2 > 0)

    def negated(self) -> "Sample":
        """Returns the sample of the measure's negative."""
        runs = Bounds(0 - self.runs.upper, 0 - self.runs.lower)  # subtracting from 0 never gives -0.0
        risk = self.risk.negated() if self.risk else None
        return Sample(runs, (-self.possible[1], -self.possible[0]), risk, self.rounding)

    def reaching(self, infinity: float | None) -> "Sample":
        """Returns the sample of a measure that may truly be -inf or inf. None leaves it as it is."""
        if infinity is None:
            return self
        risk = Risk(below=np.inf) if infinity < 0 else Risk(above=np.inf)
        possible = (min(self.possible[0], infinity), max(self.possible[1], infinity))
        return replace(self, possible=possible, risk=risk.combine(self.risk or Risk()))

    def minus(self, other: "Sample") -> "Sample":
        """Returns the sample of the difference, run by run."""
        runs = Bounds(self.runs.lower - other.runs.upper, self.runs.upper - other.runs.lower)
        possible = (self.possible[0] - other.possible[1], self.possible[1] - other.possible[0])
        risk = None
        if self.risk or other.risk:
            risk = (self.risk or Risk()).minus(other.risk or Risk())
        return Sample(runs, possible, risk, max(self.rounding, other.rounding))

    @classmethod
    def mean_of(cls, samples: "list[Sample]") -> "Sample":
        """Returns the sample of the mean of several measures, run by run."""
        ends = np.array([each.runs for each in samples])
        runs = Bounds(*(ends[0] + (ends - ends[0]).mean(axis=0)))
        possible = min(each.possible[0] for each in samples), max(each.possible[1] for each in samples)
        risks = [each.risk or Risk() for each in samples]
        risk = Risk.of_mean(risks) if any(each.risk for each in samples) else None
        return cls(runs, possible, risk, max(each.rounding for each in samples))


class Samples:
    """Makes the samples of one pairing at one stop.

    Args:
        game: The game played.
        curves: The measures of each run.
        stop: The index of the stop in `curves`.
        certain: Whether nothing in the play was left to chance.
    """

    def __init__(self, game: Game, curves: Curves, stop: int, certain: bool) -> None:
        self._game = game
        self._curves = curves
        self._stop = stop
        self._certain = certain
        stages = curves.steps[stop] * (game.horizon or 1)
        self._risks = Risks(game, curves.play, stages)
        self._infinity = None  # what P1 earns from a play that never ends, if there seems to be one
        self._share_cut_off = 0.0  # of the runs, which finished no episode
        if curves.of_episodes:
            episodes = _episodes_at(curves, stop)
            self._risks = EpisodeRisks(game, curves.play, stages, episodes)
            self._infinity = game.unending_reward if seems_endless(episodes) else None
            self._share_cut_off = float((episodes["episodes"] == 0).mean())

    def infinite_sign(self, seat: int) -> int:
        """Returns -1 or 1 if some play seems never to end and that is worth -inf or inf to a seat, and otherwise 0."""
        if self._infinity is None or (seat and self._curves.opponent_reward is not None):
            return 0
        return int(np.sign(-self._infinity if seat else self._infinity))

    def reward(self, seat: int = 0) -> Sample:
        """Returns the sample of a seat's reward per stage, unit of time or episode."""
        if seat and self._curves.opponent_reward is None:
            return self.reward().negated()
        return self.earned(self._rewards(seat), seat, discounted=False)

    def earned(self, runs: np.ndarray, seat: int, discounted: bool) -> Sample:
        """Returns the sample of `runs`, [run], which holds a seat's mean reward or its discounted total."""
        weight = self._weight(discounted)
        least, most = self._range(seat)
        rounding = self._rounding(seat) * weight
        if self._certain:
            risk = None
        elif len(runs) == 1:  # it has no interval to widen
            risk = Risk()
        else:
            risk = self._risks.of_reward(self._measure(runs, seat, discounted, rounding), seat)
        sample = Sample(Bounds.exact(runs), (least * weight, most * weight), risk, rounding)
        return sample.reaching(self._infinity if seat == 0 else None)

    def regret(self, name: str) -> Sample:
        """Returns the sample of the regret against the named baseline."""
        runs = Bounds(*(each[self._stop] for each in self._curves.regret[name]))
        discounted = self._game.discount is not None and name in BY_OBJECTIVE
        least, most = self._range(0)
        spread = (most - least) * self._weight(discounted)
        rounding = self._regret_rounding() * self._weight(discounted)
        risk = None
        if not self._certain:
            measure = self._measure(runs.lower, 0, discounted, rounding)
            risk = self._risks.of_regret(measure, float(runs.lower.mean()), name not in _NOT_IN_HINDSIGHT)
        if self._share_cut_off and least < 0 and not discounted:
            # The baseline pays for a whole play, while a play that is cut off is spared the costs still to come.
            risk = Risk(above=-least * self._share_cut_off).combine(risk or Risk())
        if discounted:  # the value may count stages after the last
            return Sample(runs, (-np.inf, np.inf), risk, rounding)
        return Sample(runs, (-spread, spread), risk, rounding).reaching(self._infinity and -self._infinity)

    def gap(self, name: str) -> Sample:
        """Returns the sample of a gap from equilibrium."""
        assert self._curves.gaps is not None
        runs = Bounds(*(each[self._stop] for each in self._curves.gaps[name]))
        stages = 1.0
        if self._game.discount is not None and self._game.states > 1:
            stages = 1 / (1 - self._game.discount)
        rounding = min(2 * float((runs.upper - runs.lower).max()), _SOLVER_ROUNDING * self._regret_rounding() * stages)
        if self._certain:
            return Sample(runs, (0.0, np.inf), None, rounding)

        swing = np.inf
        if agree(runs.lower, rounding) or agree(
            runs.upper, rounding
        ):  # another run may differ as much as the rewards may
            rewards = [self._rewards(seat) for seat in (0, 1)]
            measures = [Measure(each, 1.0, agrees=True, rewards_agree=agree(each)) for each in rewards]
            swing = stages * sum(self._risks.of_reward(each, seat).swing for seat, each in enumerate(measures))
        return Sample(runs, (0.0, np.inf), Risk(swing=swing), rounding)

    def length(self) -> Sample | None:
        """Returns the sample of the stages in an episode, or None unless the game restarts at its goal."""
        if self._curves.length is None or not isinstance(self._risks, EpisodeRisks):
            return None
        runs = self._curves.length[self._stop]
        risk = None if self._certain else self._risks.of_length(runs, agree(runs))
        return Sample(Bounds.exact(runs), (0.0, self._risks.stages), risk, 0.0)

    def other(self, values: np.ndarray | Bounds, least: float, most: float) -> Sample:
        """Returns the sample of a measure, [stop, run], of which the model knows only the range."""
        runs = Bounds(*(each[self._stop] for each in as_bounds(values)))
        rounding = _ROUNDING * most if np.isfinite(most) else 0.0
        return Sample(runs, (least, most), None if self._certain else Risk(swing=np.inf), rounding)

    def _rewards(self, seat: int) -> np.ndarray:
        curves = self._curves
        if seat == 0:
            return curves.reward[self._stop]
        if curves.opponent_reward is None:
            return 0 - curves.reward[self._stop]
        return curves.opponent_reward[self._stop]

    def _range(self, seat: int) -> tuple[float, float]:
        """Returns the least and the most that a seat's mean reward can be."""
        return total_range(self._game, seat) if self._game.restarts_at_goal else rate_range(self._game, seat)

    def _weight(self, discounted: bool) -> float:
        """Returns the total weight of the stages in a discounted total, or 1 for a mean."""
        discount = self._game.discount
        if not discounted or discount is None or self._game.restarts_at_goal:
            return 1.0
        return (1 - discount ** self._curves.steps[self._stop]) / (1 - discount)

    def _rounding(self, seat: int) -> float:
        """Returns how far rounding may have moved a seat's mean reward.

        It follows what the runs earned and the game's smallest rewards, so a penalty that is never paid adds nothing.
        """
        least, most, smallest = _rates(self._game, seat)
        rewards = self._rewards(seat)
        size = max(float(np.abs(rewards).max()), smallest)
        return rounding_of(rewards) + _ROUNDING * min(size, most - least)

    def _regret_rounding(self) -> float:
        """Returns the same for a regret. Regrets are computed without the game's offset, which so costs no digits."""
        scored = without_offset(self._game)
        if scored is self._game:
            return self._rounding(0)
        excess = self._rewards(0) - reward_offset(self._game) * (scored.horizon or 1)
        return _ROUNDING * max(float(np.abs(excess).max()), _rates(scored, 0).smallest)

    def _measure(self, runs: np.ndarray, seat: int, discounted: bool, rounding: float) -> Measure:
        game = self._game
        rewards = self._rewards(seat)
        discount = game.discount if discounted and game.discount is not None else 1.0
        return Measure(rewards, discount, agree(runs, rounding), agree(rewards, self._rounding(seat)))


def flatten_scores(scores: Scores | Curves) -> dict[str, Any]:
    """Returns all that was measured, named as in a tidy table: `reward`, `regret_bayes` and so on."""
    regrets = {f"regret_{name}": each for name, each in scores.regret.items()}
    others = {name: getattr(scores, name) for name in ("opponent_reward", "discounted_return", "length", "distance")}
    figures = {f"learner_{name}": each for name, each in (scores.figures or {}).items()}
    of_opponent = {f"opponent_regret_{name}": each for name, each in (scores.opponent_regret or {}).items()}
    gaps = {f"gap_{name}": each for name, each in (scores.gaps or {}).items()}
    measures = {"reward": scores.reward, **regrets, **others, **figures, **of_opponent, **gaps}
    return {name: each for name, each in measures.items() if each is not None}


def as_bounds(values: np.ndarray | Bounds) -> Bounds:
    """Returns bounds as they are, and exact values as bounds."""
    return values if isinstance(values, Bounds) else Bounds.exact(values)


def scores_at(game: Game, curves: Curves, stop: int, certain: bool) -> Scores:
    """Returns the estimates of one pairing at one stop. The arguments are those of `Samples`."""
    samples = Samples(game, curves, stop, certain)
    returns = curves.discounted_return
    distance = curves.distance
    length = samples.length()
    metrics = {name: samples.other(each, -np.inf, np.inf).estimate() for name, each in curves.figures.items()}
    return Scores(
        reward=samples.reward().estimate(),
        regret={name: samples.regret(name).estimate() for name in curves.regret},
        opponent_reward=None if curves.opponent_reward is None else samples.reward(1).estimate(),
        discounted_return=None if returns is None else samples.earned(returns[stop], 0, discounted=True).estimate(),
        distance=None if distance is None else samples.other(distance, 0, _GREATEST_DISTANCE).estimate(),
        length=None if length is None else length.estimate(),
        episodes=EpisodeCounts.of(_episodes_at(curves, stop), curves.steps[stop]) if curves.of_episodes else None,
        figures=metrics or None,
        opponent_regret=_regrets(other_seat(game), curves.opponent, stop, certain) if curves.opponent else None,
        gaps={name: samples.gap(name).estimate() for name in curves.gaps} if curves.gaps else None,
    )


def _episodes_at(curves: Curves, stop: int) -> Readings:
    return {name: values[stop] for name, values in (curves.of_episodes or {}).items()}


def _regrets(game: Game, curves: Curves, stop: int, certain: bool) -> dict[str, Estimate]:
    samples = Samples(game, curves, stop, certain)
    return {name: samples.regret(name).estimate() for name in curves.regret}


def paired_differences(game: Game, first: Curves, second: Curves, certain: bool) -> dict[str, Any]:
    """Estimates the reward and the regrets of `first` minus those of `second`, run by run, at the last stop."""
    left = Samples(game, first, -1, certain)
    right = Samples(game, second, -1, certain)
    shared = [name for name in first.regret if name in second.regret]
    return {
        "reward": left.reward().minus(right.reward()).estimate(),
        "regret": {name: _regret_difference(left, right, name).estimate() for name in shared},
    }


def _regret_difference(left: Samples, right: Samples, name: str) -> Sample:
    first = left.regret(name)
    second = right.regret(name)
    if name in BY_OBJECTIVE:  # both are measured against the same value, so the width of its bracket cancels
        first = replace(first, runs=Bounds.exact(first.runs.lower))
        second = replace(second, runs=Bounds.exact(second.runs.lower))
    return first.minus(second)


def remarks_on_ending(game: Game, curves: Curves) -> Iterator[str]:
    """Yields a sentence on one pairing's plays that did not end, if it has any."""
    if curves.of_episodes:
        yield from unended_remarks(game, _episodes_at(curves, -1), curves.steps[-1])


def remarks(game: Game, curves: Curves, certain: bool) -> Iterator[str]:
    """Yields what a reader of one pairing's intervals should know about their width."""
    yield from remarks_on_ending(game, curves)
    least, most, smallest = _rates(game, 0)
    earned = float(np.abs(curves.reward[-1]).mean())
    reward_scale = min(most - least, max(earned, smallest))  # a penalty that is never paid does not count
    bracketed = [(f"`{name}` regret", bounds, reward_scale) for name, bounds in curves.regret.items()]
    bracketed += [(f"`{name}` gap", bounds, reward_scale) for name, bounds in (curves.gaps or {}).items()]
    if curves.distance:
        bracketed.append(("distance", curves.distance, 1.0))
    for name, bounds, scale in bracketed:
        gap = float((bounds.upper - bounds.lower).mean(axis=1).max())
        if gap > _LOOSE * scale > 0:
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
    """Returns the least and the most that a run can earn per stage, unit of time or episode."""
    rates = _rates(game, seat)
    return rates.least, rates.most


def _rates(game: Game, seat: int) -> _Rates:
    known = _rates_by_game.setdefault(game, {})
    if seat not in known:
        rates = (game.horizon or 1) * game.reward_of(seat).mean / (game.duration.mean if game.duration else 1)
        smallest = np.abs(rates[rates != 0]).min() if rates.any() else 0.0
        known[seat] = _Rates(float(rates.min()), float(rates.max()), float(smallest))
    return known[seat]

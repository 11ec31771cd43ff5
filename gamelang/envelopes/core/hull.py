"""The least reward rate over a convex hull whose points are found as they are needed (column generation).

A point is a vector (reward, duration, frequencies) in `Units`. A mixture of known points gives the upper end of a
bracket. The master's duals suggest a linear function that is nowhere negative on the hull; whatever the pricing can
prove about its minimum is a *cut*, and gives the lower end. Points and cuts are kept for later questions.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, ROUNDING, EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD, Master, Mix, Target
from gamelang.envelopes.core.units import Units, per_time
from gamelang.support import progress
from gamelang.support.progress import Deadline

_GREATEST_PENALTY = 1e9
_ROUNDING_ERROR = 1e-14
_GUESSING = 0.1  # the share of the time for local search, after each cut from `enclose`
_GRACE = 0.2  # seconds past the deadline, for one more mixture of points that are already known


class Point(NamedTuple):
    vector: np.ndarray
    origin: Any  # what shows that the point belongs to the hull

    @property
    def rate(self) -> float:
        return float(self.vector[REWARD] / self.vector[DURATION])

    def distance(self, frequencies: np.ndarray) -> float:
        return float(np.abs(self.vector[FREQUENCIES] - frequencies).sum())


class Mixture(NamedTuple):
    """The witness of an upper end."""

    shares: np.ndarray  # of the stages
    origins: list[Any]


class Cut(NamedTuple):
    """`weights @ vector >= bound` all over the hull. The points were met on the way to proving that."""

    weights: np.ndarray
    bound: float
    points: Iterable[Point]


class Pricing(Protocol):
    """Finds the points of a hull at which `weights @ vector` is negative."""

    def propose(self, weights: np.ndarray, near: Sequence[Point], deadline: Deadline) -> Iterable[Point]:
        """Quick guesses, perhaps none. `near` are the points of the best mixture so far."""

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline) -> Cut:
        """It is enough for the bound to reach 0 or, where some point is negative, to be within `slack` of the least."""

    def enclose(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[Cut]:
        """Ever better cuts, perhaps none, with the weights of masters that are solved over supersets of the hull."""


class Hull:
    """The hull of all that `pricing` can find. The search starts from the points given to `add`."""

    def __init__(self, pricing: Pricing, units: Units, frequencies: Frequencies) -> None:
        self._pricing, self._units = pricing, units
        self._quickest = frequencies.least(units.duration)  # [coordinate]: the shortest stage that is counted there
        size = frequencies.size
        self.points: list[Point] = []
        self.vectors = np.zeros((0, 2 + size))
        self.cuts = np.zeros((0, 2 + size))  # each has `cut @ vector >= 0` all over the hull
        self._seen: set[bytes] = set()

    def add(self, points: Iterable[Point]) -> bool:
        """Says whether any of them is new."""
        known = len(self.points)
        for point in points:
            key = (np.append(point.vector, point.rate).round(12) + 0.0).tobytes()
            if key not in self._seen:
                self._seen.add(key)
                self.points.append(point)
        if len(self.points) > known:
            self.vectors = np.vstack([self.vectors, *(point.vector for point in self.points[known:])])
        return len(self.points) > known

    def guess(self, weights: np.ndarray, shares: np.ndarray, by: float, deadline: Deadline) -> bool:
        """Look quickly for new points with `weights @ vector < -by`, starting from those that have a share."""
        near = [self.points[index] for index in np.flatnonzero(shares)]
        return self.add(self._pricing.propose(less(weights, -by), near, deadline))

    def cut(self, weights: np.ndarray, slack: float, deadline: Deadline, keep: bool = True) -> tuple[float, bool]:
        """A true lower bound on `weights @ vector`, and whether looking for it turned up new points."""
        return self._learn(self._pricing.prove(weights, slack, deadline), keep)

    def _learn(self, cut: Cut, keep: bool = True) -> tuple[float, bool]:
        terms = np.abs(cut.weights).sum() + abs(cut.weights[REWARD]) * (self._units.magnitude - 1)
        bound = cut.bound - _ROUNDING_ERROR * terms
        if keep and bound > -np.inf:
            self.cuts = np.vstack([self.cuts, less(cut.weights, bound)])
        return bound, self.add(cut.points)

    def at(self, frequencies: np.ndarray, floor: float, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """The least rate at these frequencies. It is at least `floor`."""
        mix, outside = self._approach(frequencies, deadline)
        if mix is not None and mix.miss <= EXACT:
            return self._descend(Target.point(frequencies), mix, tolerance, deadline, floor)
        if mix is not None and mix.miss <= ROUNDING:
            moved = mix.vector[FREQUENCIES]
            level = self._descend(Target.point(moved), mix, tolerance, deadline, floor)
            return EnvelopeValue(True, level.bracket, level.witness, moved)
        if outside:
            return OUTSIDE
        return self._units.undecided(max(floor, self._proved(Target.point(frequencies))))

    def over(self, target: Target, known: Point, floor: float, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """The least rate over a set of frequencies, to which those of `known` belong. It is at least `floor`."""
        self.add([known])
        index = np.abs(self.vectors - known.vector).sum(axis=1).argmin()
        mix = Mix(np.eye(1, len(self.points), index)[0], known.vector, 0.0, np.empty(0), np.empty(0))
        return self._descend(target, mix, tolerance, deadline, floor)

    def _master(self, target: Target, rated: bool, stage: float = 1.0) -> Master:
        return Master(target, rated, stage=stage, magnitude=self._units.magnitude)

    def _phases(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[tuple[Cut | None, Deadline]]:
        """Spells of mixing points. Those that follow a cut from `enclose` only guess; the last also proves."""
        yield None, Deadline(0)  # what is known may be enough
        for cut in self._pricing.enclose(target, rated, deadline):
            yield cut, deadline.share(_GUESSING)
        yield None, deadline

    def _approach(self, frequencies: np.ndarray, deadline: Deadline) -> tuple[Mix | None, bool]:
        """The mixture nearest to the frequencies, and whether they are proved to be outside the domain."""
        walls = self.cuts[~self.cuts[:, :2].any(axis=1), FREQUENCIES]
        if (-walls @ frequencies > ROUNDING * np.ptp(walls, axis=1) / 2).any():
            return None, True
        target = Target.point(frequencies)
        master, best, outside = self._master(target, rated=False), None, False
        for enclosing, phase in self._phases(target, False, deadline):
            distance = self._learn(enclosing)[0] if enclosing else 0.0
            mixing = deadline if best else Deadline(deadline.remaining + _GRACE, deadline)
            while distance <= ROUNDING and (mix := master.solve(self.vectors, 1.0, mixing)):
                best = mix
                if mix.miss <= EXACT or phase.passed:
                    break
                # No price exceeds 1, so on the hull `weights @ vector` is at most the distance from the frequencies.
                if self.guess(less(mix.weights, mix.miss), mix.shares, mix.miss / 100, phase):
                    continue
                if mix.miss < ROUNDING / 1000:
                    return mix, False
                if enclosing:
                    break
                rounded = mix.miss <= ROUNDING
                aim = mix.miss / 2 if rounded else min(1.01 * ROUNDING, mix.miss - ROUNDING / 10)
                bound, grown = self.cut(less(mix.weights, aim), aim / 10, phase.share(0.25) if rounded else phase)
                if bound > -aim / 100 or not grown:
                    distance = bound + aim
                    break
            outside = outside or distance > 0
            if best is None or best.miss <= EXACT or distance > min(ROUNDING, best.miss / 3) or deadline.passed:
                break
        return best, outside

    def _descend(self, target: Target, best: Mix, tolerance: float, deadline: Deadline, floor: float) -> EnvelopeValue:
        master = self._master(target, rated=True, stage=float(best.vector[DURATION]))
        penalty = 1.0
        quickest = self._quickest_mean(target)
        lower, goal = max(floor, self._proved(target)), tolerance - 2 * self._units.margin
        aim = max(0.9 * goal - 2 * EXACT, EXACT)
        with progress.task("narrowing the envelope") as report:
            for enclosing, phase in self._phases(target, True, deadline):
                if enclosing:
                    lower = max(lower, per_time(self._learn(enclosing)[0], quickest) - enclosing.weights[DURATION])
                while _upper(best) - lower > goal and (mix := master.solve(self.vectors, penalty, deadline)):
                    if not master.suits(stage := float(mix.vector[DURATION])):
                        master = self._master(target, rated=True, stage=stage)
                        mix = master.solve(self.vectors, penalty, deadline) or mix
                    if mix.miss <= EXACT:
                        best = min(mix, best, key=_upper)
                    gap = _upper(best) - lower
                    if gap <= goal or phase.passed:
                        break
                    report(float(np.clip(np.log(gap) / np.log(min(tolerance, 0.5) + 1e-300), 0, 1)))
                    excess, slack = mix.weights.copy(), aim * mix.vector[DURATION]
                    if self.guess(excess, mix.shares, slack / 8, phase):
                        continue
                    if mix.miss > EXACT and _upper(best) - mix.objective > aim / 16 and penalty < _GREATEST_PENALTY:
                        penalty *= 4
                        continue
                    if enclosing:
                        break
                    excess[DURATION] += aim
                    bound, grown = self.cut(excess, slack, phase)
                    before, lower = lower, max(lower, mix.objective - aim + per_time(bound, quickest))
                    if not grown and lower < before + aim / 100:
                        break
                if _upper(best) - lower <= goal or deadline.passed:
                    break
        if _upper(best) - lower > goal:  # the newest points may not have been mixed in yet
            mix = master.solve(self.vectors, 1e4, Deadline(_GRACE, deadline))
            best = min(mix, best, key=_upper) if mix and mix.miss <= EXACT else best
        used = np.flatnonzero(best.shares)
        witness = Mixture(best.shares[used], [self.points[index].origin for index in used])
        return EnvelopeValue(True, self._units.bracket(min(lower, _upper(best)), _upper(best), tolerance), witness)

    def _proved(self, target: Target) -> float:
        """The greatest rate that the cuts so far guarantee over the target."""
        cuts = self.cuts[self.cuts[:, REWARD] == 1]
        spare = -(cuts[:, FREQUENCIES] @ target.counted).max(axis=1)
        rates = per_time(spare, self._quickest_mean(target)) - cuts[:, DURATION]
        return float(rates.max(initial=self._units.bottom))

    def _quickest_mean(self, target: Target) -> float:
        """A lower bound on the mean duration of a stage, for play with frequencies in the target."""
        return float((self._quickest @ target.counted).min())


def less(weights: np.ndarray, constant: float) -> np.ndarray:
    """The weights of `weights @ vector - constant`: frequencies sum to 1, so they can carry it."""
    result = weights.copy()
    result[FREQUENCIES] -= constant
    return result


def _upper(mix: Mix) -> float:
    """The mixture's rate. Where its stages are short, even a slight miss may stand for much of the time."""
    rate = float((mix.vector[REWARD] + mix.miss) / mix.vector[DURATION])
    return rate + EXACT * max(1.0, abs(rate))

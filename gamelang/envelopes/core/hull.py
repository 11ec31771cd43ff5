"""Finds the least rate over a convex hull whose points are generated as they are needed (column generation).

A point is a vector (reward, duration, frequencies) in `Units`. The master problem mixes the known points, which gives
the upper end of a bracket. Its duals suggest a linear function that is nowhere negative on the hull. The pricing then
either finds new points at which that function is negative, or proves a lower bound on it. Such a bound is a *cut*, and
gives the lower end. Points and cuts are kept for later questions.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, ROUNDING, EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD, Master, MasterSolution, Target
from gamelang.envelopes.core.units import Units, least_rate_of
from gamelang.support import progress
from gamelang.support.progress import Deadline

_GREATEST_PENALTY = 1e9  # for missing the target
_FINAL_PENALTY = 1e4  # likewise, in the last mixture
_ROUNDING_ERROR = 1e-14  # in a cut's bound, as a share of its weights
_SHARE_FOR_LOCAL_SEARCH = 0.1  # of the time, after each cut from `enclose`
_GOOD_ENCLOSURE_GAIN = 0.2  # of the gap
_LEAST_USEFUL_GAIN = 0.05  # of the gap: after a good enclosure, local search goes on only while it gains this much
_GRACE_SECONDS = 0.2  # past the deadline, for one more mixture of points that are already known


class Point(NamedTuple):
    """A point of a hull.

    Attributes:
        vector: [2 + coordinates], the mean reward, duration and frequencies per stage.
        origin: What shows that the point belongs to the hull, such as a pair of strategies.
    """

    vector: np.ndarray
    origin: Any

    @property
    def rate(self) -> float:
        """The reward per unit of time."""
        return float(self.vector[REWARD] / self.vector[DURATION])

    def distance(self, frequencies: np.ndarray) -> float:
        """Returns the L1 distance between the point's frequencies and these."""
        return float(np.abs(self.vector[FREQUENCIES] - frequencies).sum())


class Mixture(NamedTuple):
    """The witness of an upper end: the origins of some points, and the share of the stages that each one gets."""

    shares: np.ndarray
    origins: list[Any]


class Cut(NamedTuple):
    """The proved claim that `weights @ vector >= bound` all over the hull, and the points met while proving it."""

    weights: np.ndarray
    bound: float
    points: Iterable[Point]


class Pricing(Protocol):
    """Searches a hull for points at which `weights @ vector` is negative, or proves that there are none."""

    def propose(self, weights: np.ndarray, near: Sequence[Point], deadline: Deadline) -> Iterable[Point]:
        """Returns points from a quick local search, perhaps none. `near` are the points of the best mixture so far."""

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline) -> Cut:
        """Returns a cut with these weights. It may stop when the bound reaches 0, or is within `slack` of a point."""

    def enclose(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[Cut]:
        """Yields ever better cuts, perhaps none, from master problems over polytopes that contain the hull."""


class Hull:
    """The convex hull of all the points that a pricing can find. The search starts from the points given to `add`.

    Attributes:
        points: The points that are known.
        vectors: [point, 2 + coordinates], their vectors.
        cuts: [cut, 2 + coordinates]. Each row has `cut @ vector >= 0` all over the hull.
    """

    def __init__(self, pricing: Pricing, units: Units, frequencies: Frequencies) -> None:
        self.units = units
        self.points: list[Point] = []
        self.vectors = np.zeros((0, 2 + frequencies.size))
        self.cuts = np.zeros((0, 2 + frequencies.size))
        self._pricing = pricing
        self._shortest_stage = frequencies.least_per_coordinate(units.duration)
        self._point_keys: set[bytes] = set()

    def at(self, frequencies: np.ndarray, floor: float, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Brackets the least rate of the hull at one point, or shows that the point is outside the domain.

        Args:
            frequencies: The point y.
            floor: A known lower bound on the rate.
            tolerance: The gap to aim for.
            deadline: When it passes, the bracket is wider, and the domain may stay undecided.
        """
        if self.is_cut_off(frequencies):
            return OUTSIDE
        nearest, is_outside = _DomainSearch(self, Target.point(frequencies), deadline).run()
        if nearest is not None and nearest.miss <= EXACT:
            return _RateSearch(self, Target.point(frequencies), nearest, floor, tolerance, deadline).run()
        if nearest is not None and nearest.miss <= ROUNDING:
            moved_to = nearest.vector[FREQUENCIES]
            level = _RateSearch(self, Target.point(moved_to), nearest, floor, tolerance, deadline).run()
            return EnvelopeValue(True, level.bracket, level.witness, moved_to)
        if is_outside:
            return OUTSIDE
        return self.units.undecided(max(floor, self.proved_rate(Target.point(frequencies))))

    def over(self, target: Target, known: Point, floor: float, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Brackets the least rate over a set of frequencies, which includes those of `known`. Otherwise like `at`."""
        index = self.index_of(known)
        shares = np.eye(1, len(self.points), index)[0]
        first = MasterSolution(shares, known.vector, miss=0.0, weights=np.empty(0), side_prices=np.empty(0))
        return _RateSearch(self, target, first, floor, tolerance, deadline).run()

    def over_any(self, target: Target, floor: float, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Like `over`, where no point of the hull is known to be in the target. There may be none."""
        nearest, is_outside = _DomainSearch(self, target, deadline.share(0.6)).run()
        if nearest is not None and nearest.miss <= EXACT:
            return _RateSearch(self, target, nearest, floor, tolerance, deadline).run()
        if is_outside:
            return OUTSIDE
        return self.units.undecided(max(floor, self.proved_rate(target)))

    def add(self, points: Iterable[Point]) -> bool:
        """Stores the points that are not known yet, and returns whether there were any."""
        new_points = []
        for point in points:
            rounded = np.append(point.vector, point.rate).round(12) + 0.0  # adding 0 turns −0 into 0
            key = rounded.tobytes()
            if key not in self._point_keys:
                self._point_keys.add(key)
                new_points.append(point)

        if new_points:
            self.points += new_points
            self.vectors = np.vstack([self.vectors, *(point.vector for point in new_points)])
        return bool(new_points)

    def index_of(self, point: Point) -> int:
        """Stores a point unless it is known, and returns where it is in `points`."""
        self.add([point])
        return int(np.abs(self.vectors - point.vector).sum(axis=1).argmin())

    def search_locally(self, weights: np.ndarray, shares: np.ndarray, margin: float, deadline: Deadline) -> bool:
        """Looks for points with `weights @ vector < -margin`, and returns whether it found new ones.

        The search starts from the known points that have a positive entry in `shares` [point].
        """
        near = [self.points[index] for index in np.flatnonzero(shares)]
        return self.add(self._pricing.propose(minus_constant(weights, -margin), near, deadline))

    def prove(self, weights: np.ndarray, slack: float, deadline: Deadline, keep: bool = True) -> tuple[float, bool]:
        """Asks the pricing for a cut with these weights, and passes it to `accept`."""
        return self.accept(self._pricing.prove(weights, slack, deadline), keep)

    def accept(self, cut: Cut, keep: bool = True) -> tuple[float, bool]:
        """Stores a cut's points, and the cut itself if `keep` is true.

        Returns:
            The cut's bound, rounded down, and whether any of its points is new.
        """
        size = np.abs(cut.weights).sum() + abs(cut.weights[REWARD]) * (self.units.magnitude - 1)
        bound = cut.bound - _ROUNDING_ERROR * size
        if keep and bound > -np.inf:
            self.cuts = np.vstack([self.cuts, minus_constant(cut.weights, bound)])
        return bound, self.add(cut.points)

    def phases(self, target: Target, rated: bool, deadline: Deadline) -> Iterator[tuple[Cut | None, Deadline]]:
        """Yields the phases of a search, each as an enclosure's cut (or None) and a deadline.

        The first phase only mixes the known points, which may be enough. Each cut from the pricing's enclosures then
        starts a phase of local search. The last phase also asks for proofs.
        """
        yield None, Deadline(0)
        for cut in self._pricing.enclose(target, rated, deadline):
            yield cut, deadline.share(_SHARE_FOR_LOCAL_SEARCH)
        yield None, deadline

    def is_cut_off(self, frequencies: np.ndarray) -> bool:
        """Returns whether a stored cut on the frequencies alone puts a point more than `ROUNDING` from the domain."""
        on_frequencies_alone = ~self.cuts[:, [REWARD, DURATION]].any(axis=1)
        domain_cuts = self.cuts[on_frequencies_alone, FREQUENCIES]
        # A move of L1 length d between two distributions changes a cut by at most d/2 times the range of its weights.
        return bool((-domain_cuts @ frequencies > ROUNDING * np.ptp(domain_cuts, axis=1) / 2).any())

    def proved_rate(self, target: Target) -> float:
        """Returns the greatest lower bound on the rate over the target that the stored cuts give."""
        # A cut r − ρτ + λ·y ≥ 0 gives r/τ ≥ ρ − λ·y/τ.
        cuts = self.cuts[self.cuts[:, REWARD] == 1]
        surplus = -(cuts[:, FREQUENCIES] @ target.counted).max(axis=1)
        rates = least_rate_of(surplus, self.shortest_mean_stage(target)) - cuts[:, DURATION]
        return float(rates.max(initial=self.units.bottom))

    def shortest_mean_stage(self, target: Target) -> float:
        """Returns a lower bound on the mean duration of a stage, for play with frequencies in the target."""
        return float((self._shortest_stage @ target.counted).min())


class _DomainSearch:
    """Column generation that minimises the L1 distance from a target to the frequencies of the hull."""

    def __init__(self, hull: Hull, target: Target, deadline: Deadline) -> None:
        self._hull = hull
        self._target = target
        self._deadline = deadline
        self._nearest: MasterSolution | None = None
        self._is_near_enough = False

    def run(self) -> tuple[MasterSolution | None, bool]:
        """Returns the nearest mixture found, if any, and whether the target is proved to be outside the domain."""
        hull = self._hull
        target = self._target
        master = Master(target, rated=False, magnitude=hull.units.magnitude)
        is_outside = False
        for enclosure_cut, phase in hull.phases(target, False, self._deadline):
            distance = self._run_phase(master, enclosure_cut, phase)
            if self._is_near_enough:
                return self._nearest, False
            is_outside = is_outside or distance > 0
            if self._nearest is None or self._nearest.miss <= EXACT:
                break
            if distance > min(ROUNDING, self._nearest.miss / 3) or self._deadline.passed:
                break
        return self._nearest, is_outside

    def _run_phase(self, master: Master, enclosure_cut: Cut | None, phase: Deadline) -> float:
        """Improves the nearest mixture, and returns a proved lower bound on the distance."""
        hull = self._hull
        distance = hull.accept(enclosure_cut)[0] if enclosure_cut else 0.0
        deadline = self._deadline
        if self._nearest is None:
            deadline = Deadline(deadline.remaining + _GRACE_SECONDS, deadline)

        while distance <= ROUNDING:
            mixture = master.solve(hull.vectors, 1.0, deadline)
            if mixture is None:
                break
            self._nearest = mixture
            if mixture.miss <= EXACT or phase.passed:
                break

            # No price exceeds 1, so on the hull `weights @ vector` is at most the distance from the point.
            weights = minus_constant(mixture.weights, mixture.miss)
            if hull.search_locally(weights, mixture.shares, mixture.miss / 100, phase):
                continue
            self._is_near_enough = mixture.miss < ROUNDING / 1000
            if self._is_near_enough or enclosure_cut:
                break

            proved, is_final = self._prove_distance(mixture, phase)
            if is_final:
                return proved
        return distance

    def _prove_distance(self, mixture: MasterSolution, phase: Deadline) -> tuple[float, bool]:
        """Returns a lower bound on the distance, and whether to stop: the proof met its aim or found no new point."""
        if mixture.miss <= ROUNDING:  # the mixture can already stand in for the point, so less is at stake
            aim = mixture.miss / 2
            deadline = phase.share(0.25)
        else:
            aim = min(1.01 * ROUNDING, mixture.miss - ROUNDING / 10)
            deadline = phase
        bound, has_new_points = self._hull.prove(minus_constant(mixture.weights, aim), aim / 10, deadline)
        return bound + aim, bound > -aim / 100 or not has_new_points


class _RateSearch:
    """Column generation that narrows a bracket on the least rate over a target, from a mixture that meets it."""

    def __init__(
        self, hull: Hull, target: Target, first: MasterSolution, floor: float, tolerance: float, deadline: Deadline
    ) -> None:
        self._hull = hull
        self._target = target
        self._tolerance = tolerance
        self._deadline = deadline
        self._master = self._master_for(first)
        self._penalty = 1.0
        self._shortest_mean_stage = hull.shortest_mean_stage(target)

        self._best = first
        self._lower = max(floor, hull.proved_rate(target))
        self._goal = tolerance - 2 * hull.units.margin  # the gap at which to stop
        self._aim = max(0.9 * self._goal - 2 * EXACT, EXACT)  # how far below the master's rate each proof aims

    def run(self) -> EnvelopeValue:
        """Returns the bracket, with the best mixture as its witness."""
        hull = self._hull
        with progress.task("narrowing the envelope") as report:
            for enclosure_cut, phase in hull.phases(self._target, True, self._deadline):
                self._run_phase(enclosure_cut, phase, report)
                if self._gap <= self._goal or self._deadline.passed:
                    break
        if self._gap > self._goal:  # the newest points may not have been mixed in yet
            grace = Deadline(_GRACE_SECONDS, self._deadline)
            self._keep_if_best(self._master.solve(hull.vectors, _FINAL_PENALTY, grace))

        used = np.flatnonzero(self._best.shares)
        witness = Mixture(self._best.shares[used], [hull.points[index].origin for index in used])
        upper = _upper_end(self._best)
        return EnvelopeValue(True, hull.units.bracket(min(self._lower, upper), upper, self._tolerance), witness)

    @property
    def _gap(self) -> float:
        return _upper_end(self._best) - self._lower

    def _run_phase(self, enclosure_cut: Cut | None, phase: Deadline, report: progress.Report) -> None:
        """Alternates the master with the cheapest step that helps: a local search, a higher penalty or a proof."""
        gap_before = self._gap
        if enclosure_cut:
            bound, _ = self._hull.accept(enclosure_cut)
            rate = least_rate_of(bound, self._shortest_mean_stage) - enclosure_cut.weights[DURATION]
            self._lower = max(self._lower, rate)

        enclosures_gain = self._gap < (1 - _GOOD_ENCLOSURE_GAIN) * gap_before
        last_objective = np.inf  # before the last local search
        while self._gap > self._goal:
            mixture = self._solve_master()
            self._keep_if_best(mixture)
            if mixture is None or self._gap <= self._goal or phase.passed:
                return
            digits_done = np.log(self._gap) / np.log(min(self._tolerance, 0.5) + 1e-300)
            report(float(np.clip(digits_done, 0, 1)))

            slack = self._aim * mixture.vector[DURATION]
            is_worth_searching = True
            if enclosures_gain:  # the next one may narrow the bracket sooner
                is_gaining = last_objective - mixture.objective > _LEAST_USEFUL_GAIN * self._gap
                is_worth_searching = is_gaining and self._gap > gap_before / 2
            last_objective = mixture.objective
            if is_worth_searching and self._hull.search_locally(mixture.weights, mixture.shares, slack / 8, phase):
                continue
            if self._pays_to_miss(mixture) and self._penalty < _GREATEST_PENALTY:
                self._penalty *= 4
                last_objective = np.inf
                continue
            if enclosure_cut or not self._prove_lower_end(mixture, slack, phase):
                return

    def _master_for(self, mixture: MasterSolution) -> Master:
        stage = float(mixture.vector[DURATION])
        return Master(self._target, rated=True, stage=stage, magnitude=self._hull.units.magnitude)

    def _solve_master(self) -> MasterSolution | None:
        """Solves the master, and again in a new unit of time if the mixture's stages are far from the old unit."""
        mixture = self._master.solve(self._hull.vectors, self._penalty, self._deadline)
        if mixture is None or self._master.is_scaled_for(float(mixture.vector[DURATION])):
            return mixture
        self._master = self._master_for(mixture)
        return self._master.solve(self._hull.vectors, self._penalty, self._deadline) or mixture

    def _keep_if_best(self, mixture: MasterSolution | None) -> None:
        """Only a mixture that meets the target is a witness."""
        if mixture is not None and mixture.miss <= EXACT:
            self._best = min(mixture, self._best, key=_upper_end)

    def _pays_to_miss(self, mixture: MasterSolution) -> bool:
        """Whether the master lowered its objective by missing the target, so that the penalty is too small."""
        return mixture.miss > EXACT and _upper_end(self._best) - mixture.objective > self._aim / 16

    def _prove_lower_end(self, mixture: MasterSolution, slack: float, phase: Deadline) -> bool:
        """Tries to prove a rate just below the master's. Returns whether that gave new points or a higher lower end."""
        weights = mixture.weights.copy()
        weights[DURATION] += self._aim
        bound, has_new_points = self._hull.prove(weights, slack, phase)

        before = self._lower
        self._lower = max(before, mixture.objective - self._aim + least_rate_of(bound, self._shortest_mean_stage))
        return has_new_points or self._lower >= before + self._aim / 100


def minus_constant(weights: np.ndarray, constant: float) -> np.ndarray:
    """Returns the weights of the function `weights @ vector - constant`. Frequencies sum to 1, so they can carry it."""
    result = weights.copy()
    result[FREQUENCIES] -= constant
    return result


def _upper_end(mixture: MasterSolution) -> float:
    """Returns a mixture's rate, rounded up. If its stages are short, a slight miss may stand for much of the time."""
    rate = float((mixture.vector[REWARD] + mixture.miss) / mixture.vector[DURATION])
    return rate + EXACT * max(1.0, abs(rate))

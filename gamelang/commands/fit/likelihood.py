"""Fits the params that decide probabilities by maximum likelihood, with profile-likelihood intervals.

The deviance is twice the log-likelihood of the log's own frequencies, less twice that of the model. It is the sum of
the squared deviance residuals, so minimising it is a least-squares problem.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from gamelang.commands.fit.counts import Counts, Prediction
from gamelang.commands.fit.identify import confounded, null_space
from gamelang.commands.fit.optimise import Function, SumOfSquares, differ, inverse_gram, roundest, with_values
from gamelang.commands.fit.trials import feasible_game, typical_sizes
from gamelang.language.explore.parametric import ParametricGame

# How far the deviance rises at the end of a 95% interval. The first is the quantile of χ² with one degree of freedom.
# That does not hold on a boundary, where the second gives the exact Clopper–Pearson interval for a count of 0.
_RISE = 3.841458820694124
_RISE_FROM_BOUNDARY = 2 * math.log(40)

_LEAST_EXPECTED = 1e-200  # stands for an expected count of 0, so that the optimiser can leave such a point
_FURTHER_STARTS = 4
_MOST_CATEGORIES_FOR_ALL_STARTS = 100_000
_PREDICTIONS_KEPT = 24
_ROUGH_TOLERANCE = 1e-4  # of the deviance: enough to compare local optima, and for a point of a profile
_END_TOLERANCE = 1e-5  # of the distance from the estimate
_NEARLY_QUADRATIC = 0.01
_FARTHEST = 1e6  # times a param's size, past which an interval has no end


@dataclass
class Estimates:
    """What is known of the params so far. They are numbered as in the `ParametricGame`.

    Attributes:
        values: float64 [param], the best values, with the given ones for params that are not fitted.
        covariance: float64 [param, param], from the curvature of the likelihood.
        null: float64 [param, direction], changes that leave the likelihood as it is.
        intervals: The 95% interval of each identified param.
        methods: "likelihood" or "least squares", for each param that the log depends on.
        on_boundary: The params whose estimate is at the edge of the values that the spec allows.
        partners: For each param in `methods` that is not identified, the others that can make up for it.
        rivals: Other local optima that fit nearly as well.
    """

    values: np.ndarray
    covariance: np.ndarray
    null: np.ndarray
    intervals: dict[int, tuple[float, float]] = field(default_factory=dict)
    methods: dict[int, str] = field(default_factory=dict)
    on_boundary: set[int] = field(default_factory=set)
    partners: dict[int, list[int]] = field(default_factory=dict)
    rivals: list[np.ndarray] = field(default_factory=list)


class Likelihood:
    """The probabilities that a spec gives the categories of a log, as a function of its params."""

    def __init__(self, model: ParametricGame, counts: Counts) -> None:
        self.model = model
        self.counts = counts
        self.deviance = SumOfSquares(self._residuals, typical_sizes(model))
        self._recent: dict[bytes, Prediction | None] = {}  # oldest first

    def predict(self, values: np.ndarray) -> Prediction | None:
        """Returns what the spec says of the categories, or None if it fails with these values."""
        key = values.tobytes()
        if key not in self._recent:
            if len(self._recent) == _PREDICTIONS_KEPT:
                del self._recent[next(iter(self._recent))]
            game = feasible_game(self.model, values)
            self._recent[key] = None if game is None else self.counts.predict(game)
        return self._recent[key]

    def observed_probabilities(self, values: np.ndarray) -> np.ndarray | None:
        """Returns the probabilities of the categories that occur, which are all that the likelihood reads."""
        prediction = self.predict(values)
        return None if prediction is None else prediction.probability[self.counts.count > 0]

    def _residuals(self, values: np.ndarray) -> np.ndarray | None:
        prediction = self.predict(values)
        if prediction is None:
            return None
        counts = self.counts
        expected = counts.size[counts.stratum] * prediction.probability
        signed = np.sign(expected - counts.count) * np.sqrt(deviances(counts.count, expected))
        return np.append(signed, math.sqrt(2 * prediction.unlisted))


def deviances(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Returns 2 (n log(n / m) − n + m) for counts n with expectations m, accurately even where they nearly agree."""
    divisor = np.maximum(observed, 1)
    excess = (expected - observed) / divisor
    log_ratio = np.log(np.maximum(expected, _LEAST_EXPECTED) / divisor)
    np.log1p(excess, out=log_ratio, where=np.abs(excess) < 0.5)
    return 2 * np.where(observed > 0, observed * np.maximum(excess - log_ratio, 0), expected)


def params_that_matter(function: Function, trials: Sequence[np.ndarray], among: Sequence[int]) -> list[int]:
    """Returns the params that change a function, when each alone takes other trials' values at a few of the trials."""

    def matters(index: int) -> bool:
        others = dict.fromkeys(trial[index] for trial in trials)
        for base in trials[0], trials[-1]:
            here = function(base)
            for value in others if here is not None else ():
                there = function(with_values(base, [index], value))
                if here is not None and there is not None and differ(here, there):
                    return True
        return False

    return [index for index in among if matters(index)]


def maximise_likelihood(likelihood: Likelihood, trials: Sequence[np.ndarray]) -> Estimates:
    """Estimates the params on which the probability of the log depends.

    Args:
        likelihood: The model and the counts.
        trials: Values of the params to start from, the given ones first.

    Raises:
        GamelangError: If a row has probability 0 at the best values found.
    """
    counts = likelihood.counts
    deviance = likelihood.deviance
    total = len(likelihood.model.names)
    free = params_that_matter(likelihood.observed_probabilities, trials, range(total))
    best, *others = _local_optima(likelihood, trials, free)
    prediction = likelihood.predict(best)
    assert prediction is not None
    counts.refuse_rows((prediction.probability == 0)[counts.category_of_row])

    observed = counts.count > 0
    weights = np.sqrt(counts.count[observed]) / prediction.probability[observed]
    scores = weights[:, None] * deviance.slopes(likelihood.observed_probabilities, best, free).jacobian
    null = null_space(scores)
    estimates = Estimates(best, np.zeros((total, total)), np.zeros((total, null.shape[1])))
    estimates.covariance[np.ix_(free, free)] = inverse_gram(scores)
    estimates.null[free] = null
    estimates.methods = dict.fromkeys(free, "likelihood")
    estimates.partners = confounded(null, free)

    least = deviance(best)
    identified = [index for index in free if index not in estimates.partners]
    for index in identified:
        profile = _Profile(deviance, best, least, index, free, estimates.covariance)
        estimates.intervals[index] = profile.interval()
        if profile.is_on_boundary:
            estimates.on_boundary.add(index)
    for index in [index for index, partners in estimates.partners.items() if not partners]:
        _limit_if_saturated(estimates, likelihood, index, free)
    for rival in others:
        if deviance(rival) < least + _RISE:
            _allow_for_rival(estimates, deviance, rival, free)
    return estimates


def _local_optima(likelihood: Likelihood, trials: Sequence[np.ndarray], free: list[int]) -> list[np.ndarray]:
    """Optimises from the given values and the best trials. The best optimum, or the first of equals, comes first."""
    deviance = likelihood.deviance
    given = trials[0]
    starts = {}
    for trial in trials:
        start = with_values(given, free, trial[free])
        if deviance(start) == math.inf:
            start = trial
        starts[start.tobytes()] = (deviance(start), start)
    first, *rest = [each for each in starts.values() if each[0] < math.inf]
    further = _FURTHER_STARTS if len(likelihood.counts.count) <= _MOST_CATEGORIES_FOR_ALL_STARTS else 1
    chosen = [first, *sorted(rest, key=lambda each: each[0])[:further]]

    optima = [deviance.minimise(start, free, _ROUGH_TOLERANCE) for _, start in chosen]
    scores = np.array([deviance(optimum) for optimum in optima])
    best = optima.pop(int(np.argmax(scores <= scores.min() + 10 * _ROUGH_TOLERANCE)))
    return [deviance.tidy(deviance.minimise(best, free), free), *optima]


def _limit_if_saturated(estimates: Estimates, likelihood: Likelihood, index: int, free: list[int]) -> None:
    """Gives a one-sided interval to a param that has no effect only because it has driven a probability to 0 or 1."""
    deviance = likelihood.deviance
    best = estimates.values
    interval = _Profile(deviance, best, deviance(best), index, free, estimates.covariance).interval()
    finite_ends = [end for end in interval if math.isfinite(end)]
    if len(finite_ends) != 1:
        return
    at_end = with_values(best, [index], finite_ends[0])
    is_gradual = abs(deviance(at_end) - deviance(best) - _RISE) < _RISE / 10  # and not a step, or a boundary
    if is_gradual:
        estimates.intervals[index] = interval
        del estimates.partners[index]


def _allow_for_rival(estimates: Estimates, deviance: SumOfSquares, rival: np.ndarray, free: list[int]) -> None:
    """Widens the intervals to hold those about another local optimum, if that lies outside them."""
    if all(low <= rival[index] <= high for index, (low, high) in estimates.intervals.items()):
        return
    estimates.rivals.append(rival)
    least = deviance(estimates.values)
    for index, interval in estimates.intervals.items():
        ends = [*interval, *_Profile(deviance, rival, least, index, free, estimates.covariance).interval()]
        estimates.intervals[index] = (min(ends), max(ends))


class _Profile:
    """The least deviance for each value of one param, as the others vary.

    Args:
        deviance: The function.
        optimum: The values at a local minimum.
        least: The least deviance anywhere.
        index: The param.
        free: All the params that are fitted.
        covariance: Their approximate covariance, which guides the search.
    """

    def __init__(
        self,
        deviance: SumOfSquares,
        optimum: np.ndarray,
        least: float,
        index: int,
        free: list[int],
        covariance: np.ndarray,
    ) -> None:
        self.deviance = deviance
        self.optimum = optimum
        self.least = least
        self.index = index
        self.others = [each for each in free if each != index]
        self.size = max(deviance.sizes[index], abs(optimum[index]))
        variance = covariance[index, index] or self.size**2
        self.error = math.sqrt(variance)
        self.trend = covariance[index] / variance  # how the others' best values move with this one
        self.is_on_boundary = False

    def interval(self) -> tuple[float, float]:
        """Returns the 95% interval, and sets `is_on_boundary`. An end that the log does not limit is infinite."""
        estimate = float(self.optimum[self.index])
        step = self.deviance.step(self.optimum, self.index)[self.index]
        has_room = [self._start(self.optimum, sign * step) is not None for sign in (-1, 1)]
        self.is_on_boundary = not all(has_room)
        rise = _RISE_FROM_BOUNDARY if self.is_on_boundary else _RISE
        low = self._end(-1, rise) if has_room[0] else estimate
        high = self._end(1, rise) if has_room[1] else estimate
        return low, high

    def _end(self, sign: int, rise: float) -> float:
        """Returns the value, on one side of the estimate, at which the profile has risen so far or the spec fails."""
        estimate = float(self.optimum[self.index])
        ratios = {0.0: 0.0}  # by distance: the root of the profile's rise, as a share of that wanted; nearly linear
        inside = self.optimum  # the farthest point of the profile that is known to be in the interval

        def ratio(distance: float) -> float:
            nonlocal inside
            if distance not in ratios:
                start = self._start(inside, estimate + sign * distance - inside[self.index])
                if start is None:
                    ratios[distance] = math.inf
                else:
                    best = self.deviance.minimise(start, self.others, _ROUGH_TOLERANCE)
                    ratios[distance] = math.sqrt(max(0, self.deviance(best) - self.least) / rise)
                    if ratios[distance] < 1 and distance > abs(inside[self.index] - estimate):
                        inside = best
            return ratios[distance]

        near = 0.0
        far = min(math.sqrt(rise) * self.error, self.size)
        if abs(ratio(far) - 1) < _NEARLY_QUADRATIC:
            return estimate + sign * far / ratio(far)
        while ratio(far) < 1:
            if far > _FARTHEST * self.size:
                return sign * math.inf
            near = far
            far *= 2 if ratio(far) > 0.5 else 8

        def excess(distance: float) -> float:
            return round(min(ratio(distance), 10) - 1, 4)  # the search stops at 0

        tolerance = _END_TOLERANCE * far
        distance = optimize.brentq(excess, near, far, xtol=tolerance)
        first_outside = min(each for each, value in ratios.items() if value >= 1)
        if excess(distance) and ratios[first_outside] == math.inf:
            return roundest(float(inside[self.index]), 2 * tolerance)
        return estimate + sign * distance

    def _start(self, known: np.ndarray, change: float) -> np.ndarray | None:
        """Returns feasible values with the param changed from a known point of the profile, if any are found."""
        alone = with_values(known, [self.index], known[self.index] + change)
        along_trend = with_values(known + change * self.trend, [self.index], alone[self.index])
        best = min([along_trend, alone], key=self.deviance) if self.others else alone
        if self.deviance(best) < math.inf:
            return best
        return self.deviance.make_feasible(alone, self.others, np.full(len(known), abs(change)))

"""Fits by least squares the params that decide only the size of a reward, a duration or a signal.

Such a param gives a log probability 0 at all values but one, and at every value if the log has noise, so likelihood is
of no use. Each logged amount is instead compared with its expectation, given the row's category. Later passes give
less weight to the rows in which chance has more say. The intervals use the sandwich estimate of variance, which assumes
nothing of the noise but that its mean is 0 given the past.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gamelang.commands.fit.identify import confounded, null_space
from gamelang.commands.fit.likelihood import Estimates, Likelihood, params_that_matter
from gamelang.commands.fit.optimise import SumOfSquares, inverse_gram, roundest, with_values
from gamelang.play.matches.estimate import student_quantile
from gamelang.tables.numerals import last_place, rounding_error

_MAGNIFICATION = 1e3  # of the residuals: amounts with no noise fix a param far more finely than their spread suggests
_LEAST_NOISE = 1e-3  # of a column's spread; it limits how far the weights can differ
_WITHIN_CHANCE = 2  # the mean squared error, in variances, above which a column gets a note
_WEIGHTED_PASSES = 2
_HARMLESS_OFFSET = 100  # spreads
_MOST_COARSENESS = 1e5
_STANDS_OUT = 3  # standard errors
_CANCELS = 1e-4  # a sum this small beside its terms counts as 0


class Means:
    """The averaged columns of a log, and what the spec expects of them.

    Vectors run over the columns and, within each, over the categories that occur, which are called *groups*.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        counts = likelihood.counts
        self.likelihood = likelihood
        self.occurs = counts.count > 0
        self.group = (np.cumsum(self.occurs) - 1)[counts.category_of_row]  # [row]: its place among those that occur
        self.logged = np.array(list(counts.averaged.values()))  # [column, row]
        self.spread = np.array([column.std() or np.abs(column).max() or 1.0 for column in self.logged])[:, None]
        self.unit = self.spread  # [column, group], or the same for all groups: what an error is divided by
        self.count = counts.count[self.occurs]
        self.observed = np.array([np.bincount(self.group, column) for column in self.logged]) / self.count
        offset = float((np.abs(self.logged) / self.spread).max())  # it hides small changes, so they must be larger
        coarseness = min(max(1.0, offset / _HARMLESS_OFFSET), _MOST_COARSENESS)
        self.squares = SumOfSquares(self._residuals, likelihood.deviance.sizes, coarseness)

    def expected(self, values: np.ndarray) -> np.ndarray | None:
        """Returns the expected amounts, or None if the spec fails with these values."""
        prediction = self.likelihood.predict(values)
        if prediction is None:
            return None
        return np.concatenate([means[self.occurs] for means in prediction.means.values()])

    def errors(self, values: np.ndarray) -> np.ndarray:
        """Returns float64 [column, row], the logged amounts less the expected ones, at feasible values."""
        expected = self.expected(values)
        assert expected is not None
        return self.logged - expected.reshape(self.observed.shape)[:, self.group]

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Returns float64 [column, group], the variance that the spec's own chance gives an amount."""
        prediction = self.likelihood.predict(values)
        assert prediction is not None
        return np.array([variances[self.occurs] for variances in prediction.variances.values()])

    def reweight(self, values: np.ndarray) -> None:
        """Sets each group's unit to its standard deviation: that of the spec's chance, with the log's own noise."""
        variances = self.variances(values)
        least_variance = np.square(_LEAST_NOISE * self.spread)
        noise = []
        for errors, is_sure in zip(self.errors(values), variances <= least_variance, strict=True):
            noise.append(np.square(errors[is_sure[self.group]] if is_sure.any() else errors).mean())
        self.unit = np.sqrt(variances + np.array(noise)[:, None] + least_variance)

    def _residuals(self, values: np.ndarray) -> np.ndarray | None:
        expected = self.expected(values)
        if expected is None:
            return None
        errors = expected.reshape(self.observed.shape) - self.observed
        return (_MAGNIFICATION * np.sqrt(self.count) * errors / self.unit).ravel()


def fit_means(means: Means, trials: Sequence[np.ndarray], estimates: Estimates) -> None:
    """Adds to `estimates` the params that the likelihood left alone, but on which the averaged columns depend."""
    every = list(range(len(estimates.values)))
    unfitted = [index for index in every if index not in estimates.methods]
    starts = [with_values(estimates.values, unfitted, trial[unfitted]) for trial in trials]
    free = params_that_matter(means.expected, starts, unfitted)
    if not free:
        return
    starts = [with_values(estimates.values, free, trial[free]) for trial in trials]
    optima = [means.squares.minimise(start, free) for start in (estimates.values, min(starts, key=means.squares))]
    is_second_better = means.squares(optima[1]) < 0.999 * means.squares(optima[0]) - 1
    values = optima[is_second_better]
    for _ in range(_WEIGHTED_PASSES):
        means.reweight(values)
        values = means.squares.minimise(values, free)
    values = means.squares.tidy(values, free)
    estimates.values = values
    estimates.methods |= dict.fromkeys(free, "least squares")

    slopes = means.squares.slopes(means.expected, values, every)
    by_group = slopes.jacobian.reshape(*means.observed.shape, len(every)) / means.unit[:, :, None]
    jacobian = (np.sqrt(means.count)[:, None] * by_group).reshape(-1, len(every))
    inverse = inverse_gram(jacobian[:, free])
    influence = by_group[:, :, free] @ inverse / means.unit[:, :, None]  # [column, group, param]: of one row's amount
    carried = inverse @ jacobian[:, free].T @ jacobian  # [param, any param]: how an error in another one carries over

    unweighted = slopes.jacobian[:, free] / means.spread.repeat(len(means.count))[:, None]
    estimates.partners |= confounded(null_space(unweighted), free)
    for index, row in zip(free, carried, strict=True):
        is_moved = np.abs(row @ estimates.null) > _CANCELS * (np.abs(row) @ np.abs(estimates.null))
        if is_moved.any():
            estimates.partners[index] = np.flatnonzero(estimates.null[:, is_moved].any(axis=1)).tolist()

    margins = _margins(means, values, influence, np.diag(carried @ estimates.covariance @ carried.T))
    for index, margin in zip(free, margins, strict=True):
        if index not in estimates.partners:
            low, high = (_feasible_end(means.squares, values, index, sign * margin) for sign in (-1, 1))
            estimates.intervals[index] = (low, high)
            if not (slopes.can_rise[index] and slopes.can_fall[index]):
                estimates.on_boundary.add(index)


def _margins(means: Means, values: np.ndarray, influence: np.ndarray, carried_variance: np.ndarray) -> np.ndarray:
    """Returns half the width of each param's interval.

    Args:
        means: The columns.
        values: The estimates.
        influence: [column, group, param], the change in each estimate for a unit change in one row's amount.
        carried_variance: [param], what the estimates by likelihood add to the variance.
    """
    errors = means.errors(values)
    rows = errors.shape[1]
    fitted = influence.shape[2]
    if rows <= fitted:
        return np.full(fitted, math.inf)
    by_row = sum(each[means.group] * error[:, None] for each, error in zip(influence, errors, strict=True))
    variance = np.square(by_row).sum(axis=0) * rows / (rows - fitted) + carried_variance
    margins = student_quantile(rows - fitted) * np.sqrt(variance)

    # Rounding is the same in every row of a group, so it does not average out as noise does.
    for each, error, logged in zip(influence, errors, means.logged, strict=True):
        place = last_place(logged)
        if _negligible(logged) < np.abs(error).max() <= place < 1:
            margins += place / 2 * (means.count @ np.abs(each))
    return margins


def _feasible_end(squares: SumOfSquares, values: np.ndarray, index: int, margin: float) -> float:
    """Returns a param's estimate plus a margin, or the boundary if the spec fails before that."""
    inside = float(values[index])
    outside = inside + float(margin)
    if math.isinf(margin) or squares(with_values(values, [index], outside)) < math.inf:
        return outside
    for _ in range(20):
        middle = (inside + outside) / 2
        if squares(with_values(values, [index], middle)) < math.inf:
            inside = middle
        else:
            outside = middle
    return roundest(inside, 1e-5 * abs(margin))


def describe_errors(means: Means, values: np.ndarray) -> Iterator[str]:
    """Yields a note for each averaged column that differs from the fitted spec, and any place that stands out."""
    counts = means.likelihood.counts
    stratum_of_row = counts.stratum[counts.category_of_row]
    columns = zip(counts.averaged, means.logged, means.errors(values), means.variances(values), strict=True)
    for name, logged, errors, variances in columns:
        by_chance = variances[means.group] + _negligible(logged) ** 2
        if np.mean(np.square(errors) / by_chance) <= _WITHIN_CHANCE:
            continue
        mean_square = np.square(errors).mean()
        note = (
            f"the logged {name} differs from its fitted mean by {math.sqrt(mean_square):.3g} (root mean square), "
            "which the test of fit does not cover"
        )
        totals = np.bincount(stratum_of_row, errors)
        scores = np.abs(totals) / np.sqrt(np.bincount(stratum_of_row, by_chance + mean_square))
        worst = int(scores.argmax())
        if scores[worst] > _STANDS_OUT:
            observed = logged[stratum_of_row == worst].mean()
            expected = observed - totals[worst] / counts.size[worst]
            note += (
                f"; it is furthest off for {counts.describe_stratum(worst)}: {observed:.6g} against {expected:.6g}, "
                f"over {counts.size[worst]:,} of the rows"
            )
        yield note


def _negligible(logged: np.ndarray) -> float:
    """Returns the size of an error that the fit's own arithmetic can explain."""
    return 1e-5 * float(np.ptp(logged)) + rounding_error(np.abs(logged).max() or 1.0)

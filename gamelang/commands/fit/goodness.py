"""Tests whether the fitted spec could have produced the log, and finds where it fits worst.

The deviance is far from χ² where counts are small, as most are in a game with many states. So its mean and variance are
found by drawing counts from the fitted spec, with each stratum's number of rows as in the log. Those are reduced for
the fitted params, and the p-value is that of the gamma distribution with the same two moments.
"""

import numpy as np
from scipy.special import gammaincc

from gamelang.commands.fit.counts import Counts
from gamelang.commands.fit.likelihood import deviances
from gamelang.commands.fit.result import Goodness, Misfit, OutcomeCount
from gamelang.model.dynamics import group_starts

_WORK = 2_000_000  # counts to draw, if that allows a number of samples between the next two
_FEWEST_SAMPLES = 50
_MOST_SAMPLES = 1000
_LEAST_TO_TEST = 0.5  # the expected deviance that must be left after fitting; a degree of freedom gives about 1
_MOST_MISFITS = 10
_MOST_OUTCOMES = 10


def goodness_of_fit(counts: Counts, probability: np.ndarray, fitted: int) -> Goodness:
    """Compares a log's counts with a fitted spec.

    Args:
        counts: The log.
        probability: float64 [category], by the fitted spec.
        fitted: The number of independent params that were fitted to these counts.
    """
    expected = counts.size[counts.stratum] * probability
    by_category = deviances(counts.count, expected)
    by_stratum = np.bincount(counts.stratum, by_category)
    deviance = float(by_stratum.sum())

    means, variances = _moments_by_chance(counts, probability)
    mean = float(means.sum()) - fitted
    variance = max(float(variances.sum()) - 2 * fitted, float(variances.sum()) * mean / max(float(means.sum()), 1))
    freedom = np.count_nonzero(probability) - len(counts.size) - fitted
    p_value = None
    if freedom > 0 and mean > _LEAST_TO_TEST and variance > 0:
        p_value = float(gammaincc(mean**2 / variance, deviance * mean / variance))

    first = group_starts(np.bincount(counts.stratum))
    worst = []
    for stratum in np.argsort(means - by_stratum, kind="stable")[:_MOST_MISFITS].tolist():
        if by_stratum[stratum] <= means[stratum] + 1e-9:
            break
        categories = np.arange(first[stratum], first[stratum + 1])
        # Of two outcomes that are as far off, the one that occurred too often says more.
        distance = np.abs(counts.count[categories] - expected[categories]).round(6)
        order = np.lexsort((-by_category[categories], -distance))[:_MOST_OUTCOMES]
        outcomes = [
            OutcomeCount(counts.describe_category(each), int(counts.count[each]), float(expected[each]))
            for each in categories[order].tolist()
        ]
        when = counts.describe_stratum(stratum)
        size = int(counts.size[stratum])
        worst.append(Misfit(when, size, float(by_stratum[stratum]), float(means[stratum]), outcomes))
    return Goodness(deviance, max(mean, 0.0), p_value, worst)


def _moments_by_chance(counts: Counts, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean and the variance of each stratum's deviance, if the probabilities are right."""
    random = np.random.default_rng(0)
    samples = int(np.clip(_WORK // len(probability), _FEWEST_SAMPLES, _MOST_SAMPLES))
    widths = np.bincount(counts.stratum)
    first = group_starts(widths)
    means = np.zeros(len(widths))
    variances = np.zeros(len(widths))
    for width in np.unique(widths[widths > 1]).tolist():  # strata with equally many categories are drawn together
        alike = np.flatnonzero(widths == width)
        batches = min(len(alike), 1 + len(alike) * width * samples // _WORK)
        for strata in np.array_split(alike, batches):
            shares = probability[first[strata, None] + np.arange(width)]
            shares /= shares.sum(axis=1, keepdims=True)
            sizes = counts.size[strata]
            drawn = random.multinomial(sizes, shares, (samples, len(strata)))
            totals = deviances(drawn, sizes[:, None] * shares).sum(axis=2)
            means[strata] = totals.mean(axis=0)
            variances[strata] = totals.var(axis=0, ddof=1)
    return means, variances

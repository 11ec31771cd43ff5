"""The mean of independent runs, with a 95% interval for what infinitely many would give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gamelang.play.regret.baseline import Bounds
from gamelang.support.reprs import Record

_NORMAL_QUANTILE = 1.959963984540054  # the 97.5% point
_MISS_CHANCE = 0.05
_NEGLIGIBLE = 0.1  # of a margin: a bias below this costs under half a point of coverage

# The 97.5% points of Student's distribution with 1, 2, … degrees of freedom. SciPy would take long to import.
_STUDENT_QUANTILES = (
    *(12.70620473617, 4.302652729749, 3.182446305284, 2.776445105198, 2.570581835636, 2.446911851145),
    *(2.364624251593, 2.306004135204, 2.262157162798, 2.228138851986, 2.200985160092, 2.178812829667),
    *(2.160368656463, 2.144786687918, 2.13144954556, 2.119905299221, 2.109815577833, 2.100922040241),
    *(2.093024054408, 2.085963447266, 2.079613844728, 2.073873067904, 2.068657610419, 2.063898561628),
    *(2.059538552753, 2.055529438643, 2.05183051648, 2.048407141795, 2.045229642133),
)


@dataclass(frozen=True)
class Estimate(Record):
    """A mean over runs, and the ends of its 95% confidence interval."""

    mean: float
    ci95: tuple[float, float]

    @classmethod
    def of(
        cls, samples: np.ndarray | Bounds, possible: tuple[float, float] | None = None, rounding: float = 0.0
    ) -> "Estimate":
        """Returns the mean of the runs, with Student's interval. For bounds, the interval covers both ends.

        Args:
            samples: [run]: a figure, or bounds on it.
            possible: The range of a run's figure. Give it wherever runs could differ: if they all agree, the interval
                then allows for a rare outcome.
            rounding: Runs that differ by no more than this agree.
        """
        lower, upper = samples if isinstance(samples, Bounds) else (samples, samples)
        low, high = _interval(lower, possible, rounding)
        if upper is not lower:
            high = _interval(upper, possible, rounding)[1]
        return cls(_mean(lower / 2 + upper / 2), (low, high))

    def widened(self, below: float, above: float) -> "Estimate":
        """Returns the estimate with its interval lengthened by a bias on each side, unless that is negligible."""
        low, high = self.ci95
        if below > _NEGLIGIBLE * (self.mean - low):
            low -= below
        if above > _NEGLIGIBLE * (high - self.mean):
            high += above
        return Estimate(self.mean, (low, high))

    def within(self, least: float, most: float) -> "Estimate":
        """Returns the estimate with its interval cut to the figure's possible range, but still holding the mean."""
        low, high = self.ci95
        low = min(max(low, least), self.mean)
        high = max(min(high, most), self.mean)
        return Estimate(self.mean, (low, high))

    def moved(self, offset: float, factor: float = 1.0) -> "Estimate":
        """Returns the estimate of `(figure + offset) * factor`."""
        low, high = sorted((end + offset) * factor for end in self.ci95)
        return Estimate((self.mean + offset) * factor, (low, high))


def columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Returns a row of a table, by column: each estimate's mean, and then the ends of its interval."""
    row = {}
    for name, estimate in estimates.items():
        row[name] = estimate.mean
        row.update(zip(end_columns(name), estimate.ci95, strict=True))
    return row


def end_columns(name: str) -> tuple[str, str]:
    """Returns the names of the columns for the two ends of an estimate's interval."""
    return f"{name}_low", f"{name}_high"


def rounding_of(samples: np.ndarray) -> float:
    """Returns how far the rounding of the last few operations may have moved figures of this size."""
    return 4 * math.ulp(np.abs(samples).max())


def agree(samples: np.ndarray, rounding: float = 0.0) -> bool:
    """Returns whether the runs differ by no more than their own rounding, or than the `rounding` given."""
    return bool(samples.max() - samples.min() <= max(rounding, rounding_of(samples)))


def small_sample_factor(count: int) -> float:
    """Returns how much wider Student's interval for `count` samples is than the normal one."""
    return student_quantile(count - 1) / _NORMAL_QUANTILE


def _mean(samples: np.ndarray) -> float:
    """Returns the mean, measured from the first sample so that a large offset costs no digits."""
    return float(samples[0] + np.mean(samples - samples[0]))


def _interval(samples: np.ndarray, possible: tuple[float, float] | None, rounding: float) -> tuple[float, float]:
    """Returns a 95% interval for the mean. The arguments are those of `Estimate.of`."""
    count = len(samples)
    mean = _mean(samples)
    if not agree(samples, rounding):
        return _student_interval(samples, mean)
    if possible is None or possible[1] - possible[0] <= rounding:
        return mean, mean
    if count == 1:
        return -math.inf, math.inf

    least, most = possible
    missed = 1 - _MISS_CHANCE ** (1 / count)  # an outcome this likely shows in 95% of such samples
    return mean - missed * max(0, mean - least), mean + missed * max(0, most - mean)


def _student_interval(samples: np.ndarray, mean: float) -> tuple[float, float]:
    """Returns Student's interval, lengthened on the side of a long tail by the first Cornish–Fisher term."""
    count = len(samples)
    scale = float(np.abs(samples - mean).max())  # keeps the cubes from overflowing
    deviations = (samples - mean) / scale
    spread = float(np.std(deviations, ddof=1))
    skewness = float(np.mean(deviations**3)) / spread**3
    correction = skewness * (2 * _NORMAL_QUANTILE**2 + 1) / (6 * math.sqrt(count))
    error = scale * spread / math.sqrt(count)
    quantile = student_quantile(count - 1)
    return mean - error * (quantile + max(0, -correction)), mean + error * (quantile + max(0, correction))


def student_quantile(freedom: int) -> float:
    """Returns the 97.5% point of Student's distribution.

    With more degrees of freedom than the table has, Fisher's expansion is good to 1e-5.
    """
    if freedom <= len(_STUDENT_QUANTILES):
        return _STUDENT_QUANTILES[freedom - 1] if freedom > 0 else math.nan
    z = _NORMAL_QUANTILE
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    ]
    return sum(term / freedom**power for power, term in enumerate(terms))

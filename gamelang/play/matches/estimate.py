"""The mean of independent runs, with a 95% interval for what infinitely many would give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gamelang.play.regret.baseline import Bounds

_Z = 1.959963984540054
_MANY = 30
_NEGLIGIBLE = 0.1  # of a margin: a bias below this costs under half a point of coverage


@dataclass(frozen=True)
class Estimate:
    mean: float
    ci95: tuple[float, float]

    @classmethod
    def of(
        cls, samples: np.ndarray | Bounds, possible: tuple[float, float] | None = None, rounding: float = 0.0
    ) -> "Estimate":
        """The mean of the runs, with Student's interval.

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
        """Allowing for a bias on each side, unless it is negligible."""
        low, high = self.ci95
        if below > _NEGLIGIBLE * (self.mean - low):
            low -= below
        if above > _NEGLIGIBLE * (high - self.mean):
            high += above
        return Estimate(self.mean, (low, high))

    def within(self, least: float, most: float) -> "Estimate":
        """Without the part of the interval that the figure cannot reach."""
        low, high = self.ci95
        return Estimate(self.mean, (min(max(low, least), self.mean), max(min(high, most), self.mean)))

    def moved(self, offset: float, factor: float = 1.0) -> "Estimate":
        """That of `(figure + offset) * factor`."""
        low, high = sorted((end + offset) * factor for end in self.ci95)
        return Estimate((self.mean + offset) * factor, (low, high))


def columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """For a row of a table: each mean, and the ends of its interval."""
    return {
        column: value
        for name, each in estimates.items()
        for column, value in zip((name, *end_columns(name)), (each.mean, *each.ci95), strict=True)
    }


def end_columns(name: str) -> tuple[str, str]:
    return f"{name}_low", f"{name}_high"


def rounding_of(samples: np.ndarray) -> float:
    """How far the last few operations on figures of this size may have moved them."""
    return 4 * math.ulp(np.abs(samples).max())


def agree(samples: np.ndarray, rounding: float = 0.0) -> bool:
    """Whether the runs differ by their own rounding at most, or by the `rounding` given."""
    return bool(samples.max() - samples.min() <= max(rounding, rounding_of(samples)))


def _mean(samples: np.ndarray) -> float:
    return float(samples[0] + np.mean(samples - samples[0]))


def _interval(samples: np.ndarray, possible: tuple[float, float] | None, rounding: float) -> tuple[float, float]:
    """Student's interval, lengthened on the side of a long tail by the first Cornish–Fisher term."""
    count, mean = len(samples), _mean(samples)
    if agree(samples, rounding):
        if possible is None or possible[1] - possible[0] <= rounding:
            return mean, mean
        if count == 1:
            return -math.inf, math.inf
        missed = 1 - 0.05 ** (1 / count)  # an outcome this likely shows in 95% of such samples
        return mean - missed * max(0, mean - possible[0]), mean + missed * max(0, possible[1] - mean)
    scale = float(np.abs(samples - mean).max())
    deviations = (samples - mean) / scale
    spread = float(np.std(deviations, ddof=1))
    lean = float(np.mean(deviations**3)) / spread**3 * (2 * _Z**2 + 1) / (6 * math.sqrt(count))
    error, quantile = scale * spread / math.sqrt(count), _student(count - 1)
    return mean - error * (quantile + max(0, -lean)), mean + error * (quantile + max(0, lean))


def _student(freedom: int) -> float:
    """The 97.5% point. Fisher's expansion is good to 1e-5 for many runs, and spares importing SciPy."""
    if freedom >= _MANY:
        terms = (_Z, (_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96)
        last = (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384
        return sum(term / freedom**power for power, term in enumerate([*terms, last]))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))

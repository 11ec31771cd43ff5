"""Estimates from a bandit log what another policy would have earned.

A row *matches* a policy if its logged action is the one that the policy takes there. A matching row stands for
1 / propensity rows, which is its *weight*; the other rows have weight 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from gamelang.play.logs.bandit_logs import BanditLog
from gamelang.play.logs.grouping import number_keys, positions_among
from gamelang.play.logs.intervals import RowMeans
from gamelang.play.matches.estimate import Estimate, agree, small_sample_factor

_LEAST_SAMPLE_SIZE = 5
_MOST_UNSUPPORTED = 0.05  # of the rows; up to this share the interval is widened, and past it there is no estimate
_TELLING_ABSENCE = 10  # matches expected of a category that has none; chance does that once in 22,000 times
_TELLING_DEVIATIONS = 4  # standard errors by which the mean weight must differ from 1
_ROUNDED_PROPENSITIES = 0.01  # a mean weight this close to 1 may be put down to rounding
_PRIOR_ROWS = 4  # how strongly the reward model shrinks a category's mean towards the action's
_MISS_CHANCE = 0.05

_UNKNOWN = Estimate(math.nan, (-math.inf, math.inf))


@dataclass(frozen=True)
class PolicyValue(Estimate):
    """What a policy would have earned per stage. Its own `mean` and `ci95` are the doubly robust estimate.

    Attributes:
        inverse_propensity: The mean over all rows of weight × reward.
        self_normalised: The same, divided by the mean weight.
        doubly_robust: A model's prediction of the reward, corrected by the mean of weight × the model's error.
        gain: The doubly robust estimate less what the log earned.
        stages: The number of rows that match the policy.
        effective_sample_size: The number of equally weighted rows that would tell as much as those.
        refusal: Why the log supports no estimate, or None if it does. Then every mean is NaN.
    """

    inverse_propensity: Estimate
    self_normalised: Estimate
    doubly_robust: Estimate
    gain: Estimate
    stages: int
    effective_sample_size: float
    refusal: str | None


class Evaluator:
    """Estimates the values of policies from one bandit log.

    A policy is one action, or a learned policy's action in each row, int [row]. That must not depend on the row's own
    action or reward, but for the first row, where it copies the log.

    Sums are taken over each reward's excess above the first, so that a huge offset costs no precision.
    """

    def __init__(self, log: BanditLog) -> None:
        self.log = log
        self.offset = float(log.reward[0])
        self.excess = log.reward - self.offset
        self.inverse = 1 / log.propensity
        self._means = RowMeans(len(log), log.run)
        self._range = (float(self.excess.min()), float(self.excess.max()))
        self._category_sizes = np.bincount(log.contexts.category)
        self._certain_rows = np.flatnonzero(log.propensity == 1)
        self._model = _RewardModel(log, self.excess, self.inverse)

    def value(self, action: int | np.ndarray) -> tuple[PolicyValue, np.ndarray]:
        """Estimates a policy's value, or refuses to.

        Returns:
            The estimates; and float [row], the terms of the doubly robust estimate of its gain over the log.
        """
        rows = np.flatnonzero(action == self.log.chosen)
        weights = self.inverse[rows]
        if not isinstance(action, int):
            weights[0] = 1.0  # a copied action matches for certain, so its row stands only for itself
        sample_size = float(weights.sum() ** 2 / np.square(weights).sum()) if len(rows) else 0.0
        unsupported = self._unsupported_share(np.broadcast_to(action, len(self.log)), rows)
        refusal = self._refusal(weights, sample_size, unsupported)
        if refusal:
            unknowns = (_UNKNOWN, _UNKNOWN, _UNKNOWN, _UNKNOWN)
            return PolicyValue(_UNKNOWN.mean, _UNKNOWN.ci95, *unknowns, len(rows), sample_size, refusal), np.empty(0)

        excess = self.excess[rows]
        weighted_mean = float(np.average(excess, weights=weights))
        margins = self._unseen_margins(excess, weighted_mean, sample_size)
        bias = unsupported * (self._range[1] - self._range[0])  # such rows may have any reward

        def estimate(terms: np.ndarray, offset: float) -> Estimate:
            return _widen(self._means.estimate(terms), sample_size, margins, bias).moved(offset)

        terms = np.zeros(len(self.log))
        terms[rows] = weights * self.log.reward[rows]
        inverse_propensity = estimate(terms, 0.0)

        # A ratio's interval comes from its first-order terms (the delta method).
        terms[rows] = weights * (excess - weighted_mean) * (len(self.log) / weights.sum())
        self_normalised = estimate(terms, self.offset + weighted_mean)

        terms = self._model.predict(action, rows)
        terms[rows] += weights * (excess - terms[rows])
        doubly_robust = estimate(terms, self.offset)
        gains = terms - self.excess
        value = PolicyValue(
            mean=doubly_robust.mean,
            ci95=doubly_robust.ci95,
            inverse_propensity=inverse_propensity,
            self_normalised=self_normalised,
            doubly_robust=doubly_robust,
            gain=estimate(gains, 0.0),
            stages=len(rows),
            effective_sample_size=sample_size,
            refusal=None,
        )
        return value, gains

    def difference(self, terms: np.ndarray, sample_size: float) -> Estimate:
        """Estimates how much one policy gains over another.

        Args:
            terms: float [row], the difference of the terms that `value` returns for them.
            sample_size: The lesser of their effective sample sizes.
        """
        share_differing = np.count_nonzero(terms) / len(terms)
        margin = share_differing * _missed_share(sample_size) * (self._range[1] - self._range[0])
        return _widen(self._means.estimate(terms), sample_size, (margin, margin))

    def has_excess_weight(self, action: int) -> bool:
        """Returns whether an action was chosen more often than its logged propensities can explain."""
        return self._weight_deviation(self.inverse[self.log.chosen == action]) > _TELLING_DEVIATIONS

    def _unsupported_share(self, action: np.ndarray, rows: np.ndarray) -> float:
        """Returns the share of rows in which the logging policy evidently could not have taken the policy's action.

        Those are the rows where another action was certain, and the categories without any of the matching `rows`.
        With logged propensities, a small category may lack them by chance, which the weights make up for.
        """
        log = self.log
        category = log.contexts.category
        sizes = self._category_sizes
        is_absent = np.bincount(category[rows], minlength=len(sizes)) == 0
        if log.has_propensities:
            is_absent &= sizes * len(rows) / len(log) >= _TELLING_ABSENCE
        certain = self._certain_rows
        is_excluded = (action[certain] != log.chosen[certain]) & ~is_absent[category[certain]]
        return float(sizes[is_absent].sum() + is_excluded.sum()) / len(log)

    def _weight_deviation(self, weights: np.ndarray) -> float:
        """Returns by how many standard errors the mean weight exceeds 1, which is its expectation under full support.

        Args:
            weights: Those of the matching rows.
        """
        if not self.log.has_propensities:
            return 0.0
        mean_weight = weights.sum() / len(self.log)
        if abs(mean_weight - 1) <= _ROUNDED_PROPENSITIES:
            return 0.0
        variance = np.square(weights).sum() / weights.sum() - 1  # as it would be if the mean were 1
        return float((mean_weight - 1) / math.sqrt(variance / len(self.log))) if variance > 0 else -math.inf

    def _refusal(self, weights: np.ndarray, sample_size: float, unsupported: float) -> str | None:
        """Says why the log cannot support an estimate, if it cannot."""
        if unsupported > _MOST_UNSUPPORTED:
            return f"{unsupported:.0%} of the rows are of a kind in which the log never makes that choice"
        if round(sample_size, 1) < _LEAST_SAMPLE_SIZE:
            return f"its effective sample size is {sample_size:.2g}, and an estimate needs {_LEAST_SAMPLE_SIZE}"
        if self._weight_deviation(weights) < -_TELLING_DEVIATIONS:
            share = weights.sum() / len(self.log)
            return (
                f"by their propensities, the rows with that choice stand for only {share:.0%} of the log, so in the "
                "rest it had next to no chance, or the propensities are wrong"
            )
        return None

    def _unseen_margins(self, seen: np.ndarray, mean: float, sample_size: float) -> tuple[float, float]:
        """Returns how far below and above `mean` the truth may be, through rows too rare to have been sampled.

        Such a row may have any of the rewards `seen` or, if those all agree, any in the log. Without this, a click on a
        row of small weight would make the interval far narrower than no click does.
        """
        least, most = self._range if agree(seen) else (seen.min(), seen.max())
        missed = _missed_share(sample_size)
        return missed * (mean - least), missed * (most - mean)


def _missed_share(sample_size: float) -> float:
    """Returns the share of rows that a sample of this size misses one time in twenty. It is about 3 / size."""
    return 1 - _MISS_CHANCE ** (1 / sample_size)


def _widen(found: Estimate, sample_size: float, least_margins: tuple[float, float], bias: float = 0.0) -> Estimate:
    """Stretches an interval by Student's factor, then to some least margins below and above, and then by a bias."""
    factor = small_sample_factor(round(sample_size))
    below = max(factor * (found.mean - found.ci95[0]), least_margins[0]) + bias
    above = max(factor * (found.ci95[1] - found.mean), least_margins[1]) + bias
    return Estimate(found.mean, (float(found.mean - below), float(found.mean + above)))


class _RewardModel:
    """Predicts a reward by the action's weighted mean in the row's category, shrunk towards its mean over all rows.

    A row's own reward is left out of its prediction. Otherwise small categories would fit their own noise, and the
    doubly robust estimate would seem far more certain than it is. A *pair* is a category and an action that occur
    together.
    """

    def __init__(self, log: BanditLog, excess: np.ndarray, weight: np.ndarray) -> None:
        self._category = log.contexts.category
        self._keys, pair, _ = number_keys(self._category * len(log.labels) + log.chosen)
        by_row = np.array([np.ones(len(log)), weight, weight * excess])
        by_action = np.array([np.bincount(log.chosen, each) for each in by_row])
        by_pair = np.array([np.bincount(pair, each) for each in by_row])

        overall = float(excess.mean())
        self._of_action = _shrink(by_action, overall, prior_rows=0)
        self._of_pair = _shrink(by_pair, self._of_action[self._keys % len(log.labels)], _PRIOR_ROWS)
        of_action_without_row = _shrink(by_action.take(log.chosen, axis=1) - by_row, overall, prior_rows=0)
        self._of_logged_action = _shrink(by_pair.take(pair, axis=1) - by_row, of_action_without_row, _PRIOR_ROWS)

    def predict(self, action: int | np.ndarray, matching_rows: np.ndarray) -> np.ndarray:
        """Returns float [row], the predicted excess of each row's `action`."""
        if isinstance(action, int):  # one search for each category is enough
            prediction = self._look_up(np.arange(self._category.max() + 1), action)[self._category]
        else:
            prediction = self._look_up(self._category, action)
        prediction[matching_rows] = self._of_logged_action[matching_rows]
        return prediction

    def _look_up(self, category: np.ndarray, action: int | np.ndarray) -> np.ndarray:
        key = category * len(self._of_action) + action
        pair = positions_among(self._keys, key)
        return np.where(pair >= 0, self._of_pair[pair], self._of_action[action])


def _shrink(sums: np.ndarray, prior: np.ndarray | float, prior_rows: int) -> np.ndarray:
    """Returns weighted means, each moved towards a prior that counts as `prior_rows` rows.

    Args:
        sums: float [3, group]: each group's number of rows, total weight and total weighted reward.
        prior: The mean for a group with no rows.
        prior_rows: The prior's strength.
    """
    rows, weight, total = sums
    has_rows = rows > 0
    mean = total / np.where(has_rows, weight, 1.0)
    trust = rows / np.where(has_rows, rows + prior_rows, 1.0)
    return prior + trust * (mean - prior)

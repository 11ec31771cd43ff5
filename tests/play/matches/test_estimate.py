"""Intervals against Student's, and their coverage of known means."""

import numpy as np
import pytest
from scipy import stats

from gamelang.play.matches.estimate import Estimate, student_quantile
from gamelang.play.regret.baseline import Bounds


@pytest.mark.parametrize("runs", [2, 5, 30, 31, 64, 1000])
def test_symmetric_samples_get_students_interval(runs):
    samples = np.linspace(-1, 3, runs)
    assert Estimate.of(samples).ci95 == pytest.approx(stats.t.interval(0.95, runs - 1, 1, stats.sem(samples)), rel=1e-5)


@pytest.mark.parametrize(
    ("law", "runs", "least", "most"),
    [
        (stats.norm(), 4, 0.94, 0.97),
        (stats.norm(), 64, 0.94, 0.97),
        (stats.expon(), 64, 0.94, 0.97),
        (stats.bernoulli(0.05), 64, 0.94, 1),
        (stats.bernoulli(0.005), 64, 0.94, 1),
    ],
)
def test_intervals_cover_the_truth(law, runs, least, most):
    intervals = [Estimate.of(each, (0, 1)).ci95 for each in law.rvs((2000, runs), random_state=1).astype(float)]
    assert least <= np.mean([low <= law.mean() <= high for low, high in intervals]) <= most


def test_a_bracket_widens_the_interval_by_its_gap():
    samples = np.linspace(0, 1, 10)
    plain = Estimate.of(samples)
    bracketed = Estimate.of(Bounds(samples - 0.5, samples + 0.25))
    assert bracketed.ci95 == pytest.approx((plain.ci95[0] - 0.5, plain.ci95[1] + 0.25))


def test_students_quantile_agrees_with_scipy():
    for freedom in range(1, 60):
        tolerance = 1e-12 if freedom < 30 else 1e-5
        assert student_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=tolerance)

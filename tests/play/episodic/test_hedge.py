"""Hedge's draws against their probabilities, and its adaptive rate against AdaHedge's bound."""

import numpy as np
import pytest

from gamelang.play.episodic.hedge import Hedges


def hedge_of(size, rate):
    pick = np.zeros((1, 1), np.int64)
    hedges = Hedges(np.ones(1, np.uint64), np.array([0, size]), rate, pick)
    return hedges, hedges.step(0), pick


def test_hedge_draws_in_proportion_to_the_exponentials():
    (hedges, step, pick) = hedge_of(700, 2.0)
    drawn = []
    hedges.scores[[3, 300, 699]] = 1000 + np.log([1, 2, 5]) / 2
    for _ in range(4000):
        step()
        drawn.append(pick.item())
    assert np.bincount(drawn)[[3, 300, 699]] / 4000 == pytest.approx([1 / 8, 2 / 8, 5 / 8], abs=0.03)


def test_the_adaptive_rate_keeps_its_bound_where_following_the_leader_fails():
    (hedges, step, _) = hedge_of(2, -1.0)
    earned = 0.0
    step()
    for _ in range(2500):
        weights = hedges.weights[0] / hedges.weights[0].sum()
        hedges.scores[weights.argmin()], earned = 1.0, earned + weights.min()
        step()
    assert 5 < hedges.totals.max() - earned < (2500 * np.log(2)) ** 0.5 + 3

"""The bounds of one sweep hold in exact arithmetic, for any bias."""

from fractions import Fraction

import numpy as np
import pytest

from gamelang.model.game import Game
from gamelang.solvers.shapley import Estimate, add_compensated, greedy_space, sweep
from gamelang.support import jit
from tests.solvers.brute_force import distribution

exact = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("g_is_fixed", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_the_margins_cover_rounding(seed, g_is_fixed):
    rng = np.random.default_rng(seed)
    states = 4
    shape = (states, 1 + seed % 3, 1 + seed // 3 % 2)
    reward = rng.normal(size=shape)
    duration = rng.uniform(0.1, 3, shape)
    transition = rng.dirichlet(np.ones(states), shape)
    dynamics = Game.from_arrays(reward, transition).dynamics
    discount = rng.choice([0.9, 1.0])
    level = rng.normal()
    bias = 1e9 * rng.normal(size=states)

    estimate = Estimate(np.full(states, level), bias, np.empty(0))
    with jit.interpreted():
        greedy = greedy_space(dynamics)
        greedy.g[:] = 1 / shape[2]
        sweep(dynamics, reward.ravel(), duration.ravel(), discount, g_is_fixed, estimate, greedy, 0, states)

    for state in range(states):
        time = exact(duration[state])
        probability = np.apply_along_axis(distribution, -1, transition[state])
        change = probability @ (exact(bias) - Fraction(bias[state]))
        decay = (1 - Fraction(discount)) * Fraction(bias[state])
        advantage = exact(reward[state]) + Fraction(discount) * change - time * (Fraction(level) + decay)
        f = exact(greedy.f.reshape(states, -1)[state])
        g = exact(greedy.g.reshape(states, -1)[state])

        conceded = max(advantage @ g / (time @ g))
        guaranteed = min(f @ advantage / (f @ time))
        if g_is_fixed:
            guaranteed = f @ advantage @ g / (f @ time @ g)
        assert guaranteed - 1e-2 < greedy.low[state] <= guaranteed
        assert conceded <= greedy.high[state] < conceded + 1e-2


def test_a_sweep_that_overflows_proves_nothing():
    dynamics = Game.from_arrays(np.zeros((2, 1, 1)), np.full((2, 1, 1, 2), 0.5)).dynamics
    estimate = Estimate(np.zeros(2), np.array([-1e308, 1e308]), np.empty(0))
    with jit.interpreted():
        greedy = greedy_space(dynamics)
        sweep(dynamics, np.zeros(2), np.empty(0), 1.0, False, estimate, greedy, 0, 2)
    assert (greedy.low == -np.inf).all()
    assert (greedy.high == np.inf).all()


def test_a_compensated_sum_keeps_what_rounding_would_lose():
    values = np.array([1e20])
    tail = np.zeros(1)
    for change in (3.0, 4.0, -1.0):
        add_compensated(values, tail, np.array([change]))
    assert (values[0], tail[0]) == (1e20, 6.0)

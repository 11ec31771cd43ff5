"""The temporal envelope, against its closed form, its definition and `calibration`."""

import numpy as np
import pytest
from scipy.optimize import linprog

from gamelang import Game, load
from gamelang.solvers.value import game_value
from tests.envelopes.asking import assert_level, level_at
from tests.envelopes.awkward import timed_arrays


@pytest.mark.parametrize("y", [0, 0.3, 0.8, 0.9, 15 / 16, 0.99, 1])
def test_the_duration_game(y):
    truth = max(5 * (1 - y) / (1 + 2 * y), 5 / 16, y / (9 - 6 * y))
    assert_level(level_at("temporal", load("duration"), [y, 1 - y]), truth)


def least_rate(duration, y, points):
    """The least rate of a mixture of the points (reward, time under each action) whose time some play with y takes.

    The variables are the points' weights and the number of stages, for one unit of time.
    """
    times = points[:, 1:].T
    at_most_longest = np.column_stack([times, -y * duration.max(axis=0)])
    at_least_shortest = np.column_stack([-times, y * duration.min(axis=0)])
    return linprog(
        np.append(points[:, 0], 0),
        A_ub=np.vstack([at_most_longest, at_least_shortest]),
        b_ub=np.zeros(2 * len(y)),
        A_eq=[np.append(times.sum(axis=0), 0)],
        b_eq=[1],
    ).fun


@pytest.mark.parametrize("seed", range(6))
def test_temporal_against_its_definition_and_calibration(seed):
    reward, _, duration = (array[0] for array in timed_arrays(seed, 1, 3, 2 + seed % 2))
    game = Game.from_arrays(reward, duration=duration)
    random = np.random.default_rng(seed)
    y = random.dirichlet(np.ones(reward.shape[1]))
    level = level_at("temporal", game, y, tolerance=1e-6)
    assert level.bracket.converged

    witness_points = []
    for f, g, _ in level.witness.origins:
        assert f @ reward @ g / (f @ duration @ g) >= (reward @ g / (duration @ g)).max() - 1e-8
        witness_points.append([f @ reward @ g, *(f @ duration * g)])
    assert least_rate(duration, y, np.array(witness_points)) <= level.bracket.upper + 1e-7

    qs = random.dirichlet(np.full(len(y), 0.5), 2000)
    best = (qs @ reward.T / (qs @ duration.T)).argmax(axis=1)
    sampled_points = np.column_stack([(reward[best] * qs).sum(axis=1), duration[best] * qs])
    assert level.bracket.lower - 1e-7 <= least_rate(duration, y, sampled_points) <= level.bracket.upper + 0.01

    assert game_value(game).bracket.lower <= level.bracket.upper
    assert level.bracket.lower <= level_at("calibration", game, y).bracket.upper


def test_calibration_is_sometimes_above_temporal():
    calibration = level_at("calibration", load("duration"), [0.8, 0.2])
    temporal = level_at("temporal", load("duration"), [0.8, 0.2])
    assert calibration.bracket.lower > temporal.bracket.upper + 0.1

"""Long-run occupations and the equations of a chain, by elimination and by multigrid."""

import numpy as np
import pytest

from gamelang.solvers.chain import VANISHING_LEAK, Equations, WarmStart, cell_occupation, state_occupation
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.problem import uniform
from tests.solvers import brute_force, games


def uniform_occupation(game):
    return state_occupation(game.dynamics, uniform(game.dynamics, 0), uniform(game.dynamics, 1), game.start)


def test_periodic_and_multichain():
    assert uniform_occupation(games.chain([[0, 1], [1, 0]], [0, 0])) == pytest.approx([0.5, 0.5], rel=1e-14)
    split = games.chain([[0, 0.25, 0.75, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], [0] * 4)
    assert uniform_occupation(split) == pytest.approx([0, 0.25, 0.375, 0.375], rel=1e-14, abs=0)


def test_rare_switching_keeps_every_digit():
    matrix = [[0, 1, 0, 0], [1 - 1e-12, 0, 1e-12, 0], [0, 0, 0, 1], [3e-12, 0, 1 - 3e-12, 0]]
    assert uniform_occupation(games.chain(matrix, [0] * 4)) == pytest.approx([3 / 8, 3 / 8, 1 / 8, 1 / 8], rel=1e-14)


def test_occupation_of_cells():
    game = games.example_1()
    f = np.array([1.0, 0, 1, 0, 1, 0])
    g = np.array([0.7, 0.3, 1, 0, 1, 0])
    assert cell_occupation(game.dynamics, state_occupation(game.dynamics, f, g, game.start), f, g) == pytest.approx(
        [0.35, 0.15, 0, 0, 0.35, 0, 0, 0, 0.15, 0, 0, 0]
    )


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_against_fractions(seed):
    game = brute_force.random_game(seed, "rate")
    f = next(brute_force.pure_strategies(game, 0))
    g = uniform(game.dynamics, 1)
    matrix, reward, time = brute_force.chain(game, f, g)
    ones = [1] * game.states
    limit = np.array(
        [brute_force.long_run(matrix, each, ones) for each in np.eye(game.states, dtype=int).tolist()], float
    ).T
    assert state_occupation(game.dynamics, f, g, game.start) == pytest.approx(game.start @ limit, rel=1e-12, abs=0)

    chain, duration = induced_chain(game.dynamics, f, g, game.duration.mean, 1.0)
    equations = Equations(chain, VANISHING_LEAK * duration / duration.max(), WarmStart())
    gain = VANISHING_LEAK * equations.solve(np.array(reward, float) / duration.max(), 0)
    size = np.abs(game.reward.mean / game.duration.mean).max()
    assert gain == pytest.approx(np.array(brute_force.long_run(matrix, reward, time), float), abs=1e-13 * size)


def test_a_wide_chain_that_mixes_fast():
    game = games.scattered(2500, 2)
    dynamics = game.dynamics
    f = uniform(game.dynamics, 0)
    mass = game.start
    source = np.arange(2500).repeat(12)
    for _ in range(100):
        mass = np.bincount(dynamics.successor, mass[source] * dynamics.probability / 4, 2500)
    assert uniform_occupation(game) == pytest.approx(mass, abs=1e-12)
    chain, _ = induced_chain(dynamics, f, f, np.empty(0), 1.0)
    equations = Equations(chain, np.full(2500, 0.1), WarmStart())
    gain = game.reward.mean.reshape(-1, 4).mean(axis=1)
    for _ in range(20):  # Abel means of Abel means tend to the long-run mean
        gain = 0.1 * equations.solve(gain, 1e-12)
    assert gain == pytest.approx(mass.repeat(4) @ game.reward.mean / 4, abs=1e-10)


def test_a_wide_chain_that_mixes_slowly():
    """Two independent queues, whose lengths are geometric."""
    side = 270
    x, y = np.divmod(np.arange(side * side)[:, None], side)
    successor = np.clip(x + np.array([1, -1, 0, 0]), 0, side - 1) * side + np.clip(
        y + np.array([0, 0, 1, -1]), 0, side - 1
    )
    mass = uniform_occupation(games.sparse(np.zeros((side * side, 1, 1)), successor, [0.2, 0.3, 0.24, 0.26]))
    expected = ((2 / 3) ** x * (24 / 26) ** y).ravel()
    assert mass.min() >= 0
    assert np.abs(mass - expected / expected.sum()).max() <= 1e-10

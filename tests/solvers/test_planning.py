"""The long-run solvers that learners call from compiled code."""

import numpy as np
import pytest

import gamelang
from gamelang.model.game import Game
from gamelang.solvers.chain import state_occupation
from gamelang.solvers.planning import long_run_distribution, plan_long_run
from gamelang.solvers.problem import uniform
from gamelang.solvers.response import best_response
from gamelang.solvers.value import game_value
from tests.solvers import games

GAMES = [
    games.example_1(),
    games.example_2(),
    games.section_5(),
    Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 1], [3, 3]]),
    games.wandering(6, 3, 3),
    games.scattered(50, 3),
    games.scattered(400, 2),
]


def plan(game, g_is_fixed, f, g, bias, rounds=5000):
    duration = np.array(game.duration.mean if game.duration else (), float)
    return plan_long_run(game.dynamics, game.reward.mean.copy(), duration, g_is_fixed, f, g, bias, 1e-7, rounds)


@pytest.mark.parametrize("game", GAMES)
def test_plans_are_optimal(game):
    f = uniform(game.dynamics, 0)
    g = uniform(game.dynamics, 1)
    bias = np.zeros(game.states)
    lower, upper = plan(game, False, f, g, bias)
    assert upper - lower <= 1e-7 and game_value(game).bracket.middle == pytest.approx(lower, abs=2e-7)
    assert best_response(game, g).bracket.lower <= upper


@pytest.mark.parametrize("game", GAMES)
def test_best_responses(game):
    f = uniform(game.dynamics, 0)
    g = np.random.default_rng(0).dirichlet(np.ones(game.dynamics.columns[0]), game.states).ravel()
    given = g.copy()
    lower, upper = plan(game, True, f, g, np.zeros(game.states))
    assert upper - lower <= 1e-7 and best_response(game, g).bracket.middle == pytest.approx(lower, abs=2e-7)
    assert (g == given).all() and set(f) <= {0, 1}


def test_a_solved_bias_needs_one_round_and_a_cold_one_gives_true_bounds():
    game = games.scattered(50, 3)
    f = uniform(game.dynamics, 0)
    g = uniform(game.dynamics, 1)
    bias = np.zeros(50)
    lower, upper = plan(game, False, f, g, bias, rounds=1)
    assert lower + 0.01 < game_value(game).bracket.middle < upper - 0.01
    plan(game, False, f, g, bias)
    assert np.ptp(plan(game, False, f, g, bias, rounds=1)) <= 1e-7


@pytest.mark.parametrize("game", GAMES)
def test_long_run_distribution(game):
    f = uniform(game.dynamics, 0)
    g = uniform(game.dynamics, 1)
    mass = game.start.copy()
    long_run_distribution(game.dynamics, f, g, mass, 1000)
    assert mass == pytest.approx(state_occupation(game.dynamics, f, g, game.start), abs=1e-11)


def test_a_long_walk_that_can_jump_home_from_anywhere_is_solved_in_a_few_rounds():
    game = gamelang.parse("""
        actions walker: stay, climb
        actions wind: calm
        state height: 0..999
        chance falls = bernoulli(0.001)
        transition height = if falls then 0 else min(999, height + (walker == climb))
        reward walker = height / 1000 - 0.1 * (walker == climb)
    """)
    f = uniform(game.dynamics, 0)
    g = uniform(game.dynamics, 1)
    mass = game.start.copy()
    long_run_distribution(game.dynamics, f, g, mass, 1)
    assert mass == pytest.approx(state_occupation(game.dynamics, f, g, game.start), abs=1e-11)

    lower, upper = plan(game, True, f, g, np.zeros(game.states), rounds=30)
    assert upper - lower <= 1e-7 and best_response(game, g).bracket.middle == pytest.approx(lower, abs=2e-7)

"""Values under every objective, against closed forms and exact best responses."""

import subprocess
import sys

import numpy as np
import pytest

from gamelang.model.game import Game
from gamelang.solvers.response import evaluate
from gamelang.solvers.structure import structure
from gamelang.solvers.value import game_value
from gamelang.support.progress import Deadline
from tests.solvers import brute_force, games

RARE = 1e-12


def check_witness(game):
    """In exact arithmetic, each strategy guarantees what is claimed; so the value lies between those claims."""
    value = game_value(game)
    f, g = value.strategies
    assert value.guarantees.lower <= brute_force.best_response(game, 1, f)
    assert value.guarantees.upper >= brute_force.best_response(game, 0, g)
    return value


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        (games.example_1(), 1 / 4),
        (games.example_1(1000), 250),
        (games.example_2(), 3 / 4),
        (games.example_2(0.5), 1 / 2),
        (games.section_5(), -1),
        (Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 1], [3, 3]]), 5 / 16),
        (games.chain([[0, 1], [1, 0]], [0, 1]), 1 / 2),
        (games.chain([[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]], [9, 0, 1]), 1 / 2),
        (games.chain(np.eye(2), [1, 1], duration=[[[1]], [[3]]], start=[0.5, 0.5]), 2 / 3),
        (games.chain([[0, 1, 0, 0], [1 - RARE, 0, RARE, 0], [0, 0, 0, 1], [RARE, 0, 1 - RARE, 0]], [0, 1, 2, 3]), 1.5),
        (
            games.chain([[0, 1, 0, 0], [1 - 4 * RARE, 0, RARE, 3 * RARE], [0, 0, 1, 0], [0, 0, 0, 1]], [5, 5, 1, 0]),
            1 / 4,
        ),
        (games.sure([[[0], [0]], [[1], [1]]], [[[0], [1]], [[1], [1]]]), 1),
        (games.example_1().with_objective(discount=0.9), 0.5 / (1 - 0.81)),
        (games.example_1().with_objective(discount=0), 1 / 2),
        (games.example_1().with_objective(horizon=5), 3 / 2),
        (games.big_match().with_objective(discount=0.99), 50),
        (games.big_match().with_objective(horizon=7), 7 / 2),
    ],
)
def test_known_values(game, expected):
    bracket = check_witness(game).bracket
    assert expected in bracket and bracket.converged and bracket.gap <= 1e-8 * np.ptp(game.reward.mean) + 1e-8


def test_rate_of_a_three_by_three_game():
    game = Game.from_arrays([[3, 0, 1], [0, 3, 1], [1, 1, 2]], duration=[[1, 2, 3], [3, 1, 1], [1, 3, 2]])
    assert check_witness(game).bracket.middle == pytest.approx(0.708377, abs=1e-6)


@pytest.mark.parametrize("seed", [*range(120), 794, 1715, 2937])
def test_random_games(seed):
    game = brute_force.random_game(seed)
    value = check_witness(game)
    assert value.bracket.converged or (not structure(game).reachable and "Big Match" in value.notes[-1])


def test_the_big_match_is_worth_a_half_that_no_stationary_strategy_guarantees():
    value = check_witness(games.big_match())
    assert 1 / 2 in value.bracket and value.bracket.converged and value.bracket.gap < 1e-8
    assert value.optimal == (False, True) and value.guarantees.lower == 0
    assert "never leaves {won}" in value.notes[0] and "no stationary strategy of p1" in value.notes[1]


@pytest.mark.parametrize("seed", range(6))
def test_an_absorbing_game_is_worth_the_limit_of_its_discounted_values(seed):
    """Stopping, P1's first action, fixes a reward of 0 or 1 for ever."""
    rng = np.random.default_rng(seed)
    reward = np.stack([rng.integers(0, 4, (2, 3)) / 3, np.zeros((2, 3)), np.ones((2, 3))])
    transition = np.zeros((3, 2, 3, 3))
    transition[[0, 1, 2], :, :, [0, 1, 2]] = 1
    chance = np.array([0, rng.random(), 1])
    reward[0, 1] = np.sort(reward[0, 1])[::-1]
    transition[0, 0] = np.column_stack([np.zeros(3), 1 - chance, chance])
    value = check_witness(Game.from_arrays(reward, transition)).bracket
    patient = game_value(Game.from_arrays(reward, transition, discount=1 - 1e-7)).bracket
    assert value.converged and value.middle == pytest.approx(patient.middle * 1e-7, abs=1e-3)


def test_a_game_that_ends_has_a_value_for_its_start():
    """P1 wins by matching twice; a miss loses. The states' values are 1/4, 1/2, 1 and 0."""
    successor = [[[1, 3], [3, 1]], [[2, 3], [3, 2]], [[2, 2]] * 2, [[3, 3]] * 2]
    value = check_witness(games.sure(np.array([0.9, 0.1, 1, 0]).repeat(4).reshape(4, 2, 2), successor))
    assert 1 / 4 in value.bracket and value.bracket.converged and "may depend on the state" in value.notes[0]


def test_a_risk_that_every_discounted_optimum_takes_is_dropped():
    reward = np.reshape([1, 0, -1, -1, 0, -2, -1, 0, -2, -2, -1, 0], (3, 2, 2))
    bracket = check_witness(games.sure(reward, np.reshape([1, 1, 0, 1, 1, 2, 0, 0, 2, 2, 2, 2], (3, 2, 2)))).bracket
    assert -1 / 2 in bracket and bracket.converged


def test_second_seat_secures_its_own_reward():
    value = game_value(Game.from_arrays(np.zeros((2, 2)), opponent_reward=[[3, 0], [0, 1]]), seat=1)
    assert 3 / 4 in value.bracket and value.strategies[1] == pytest.approx([1 / 4, 3 / 4])
    assert -1 / 4 in game_value(games.example_1(), seat=1).bracket


@pytest.mark.parametrize(("side", "arrival", "expected"), [(90, 0.15, -45 / 44), (90, 0.2, -5 / 2)])
def test_two_queues(side, arrival, expected):
    bracket = game_value(games.two_queues(side, arrival)).bracket
    assert bracket.converged and bracket.middle == pytest.approx(expected, abs=1e-5)


def test_a_long_overloaded_queue():
    length = np.arange(5000)
    successor = np.clip(length[:, None] + [-1, 1], 0, 4999)
    bracket = game_value(games.sparse(-length.reshape(-1, 1, 1), successor, [1 / 3, 2 / 3])).bracket
    assert -4998 in bracket and bracket.converged


@pytest.mark.parametrize(
    "game",
    [
        games.scattered(600, 3),
        games.scattered(600, 3, discount=0.95),
        games.wandering(20, 3, 3),
        games.wandering(20, 3, 3, discount=0.999),
        games.wandering(70, 3, 1),
        games.wandering(8, 2, 2, horizon=30),
    ],
)
def test_larger_games_converge_on_what_their_strategies_earn(game):
    value = game_value(game)
    assert value.bracket.converged
    assert evaluate(game, *value.strategies).middle == pytest.approx(value.bracket.middle, abs=2e-8)


def test_discounted_value_agrees_with_plain_value_iteration():
    game = games.wandering(6, 3, 1, discount=0.9)
    dynamics = game.dynamics
    values = np.zeros(game.states)
    for _ in range(400):
        future = np.add.reduceat(dynamics.probability * values[dynamics.successor], dynamics.outcome_start[:-1])
        values = (game.reward.mean + 0.9 * future).reshape(-1, 3).max(1)
    assert values[0] in game_value(game).bracket


@pytest.mark.parametrize(
    "game", [games.two_queues(30), games.wandering(12, 3, 3), games.wandering(12, 3, 1, discount=0.99)]
)
def test_out_of_time_the_bracket_is_wide_and_says_so(game):
    value = game_value(game, deadline=Deadline(0))
    assert game_value(game).bracket.middle in value.bracket
    assert not value.bracket.converged and value.notes[-1].startswith("time ran out")


def test_small_games_import_neither_numba_nor_scipy():
    code = """if True:
        import sys, numpy as np
        from gamelang.model.game import Game
        from gamelang.solvers.response import best_response
        from gamelang.solvers.value import game_value
        rng = np.random.default_rng(0)
        game = Game.from_arrays(rng.random((8, 3, 3)), rng.dirichlet(np.ones(8), (8, 3, 3)))
        assert best_response(game, game_value(game).strategies[1]).bracket.converged
        assert not {"numba", "scipy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)

"""Fixing one player's strategy in a problem."""

import numpy as np
import pytest

from gamelang import Game
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.solvers.solve import solve
from gamelang.support import jit
from tests.solvers import games


@pytest.mark.parametrize(
    ("where", "expected"),
    [([True, True], 2 * (0.99 * 0.75 + 0.01 * 0.5) - 1), ([False, True], 0.485), ([False] * 2, -1)],
)
def test_fixing_p2_in_some_states(where, expected):
    problem = fix_strategy(Problem.of(games.section_5()), 1, np.array([2, 2, 3, 1]) / 4, np.array(where))
    assert problem.dynamics.columns.tolist() == [1 if fixed else 2 for fixed in where]
    with jit.interpreted():
        assert solve(problem).bracket.middle == pytest.approx(expected)


def test_fixing_p1_leaves_p2_to_minimise():
    problem = fix_strategy(Problem.of(games.example_1()), 0, np.array([0.7, 0.3, 1, 0, 1, 0]))
    with jit.interpreted():
        found = solve(problem)
    assert 0.15 in found.bracket and found.strategies[1][:2].tolist() == [0, 1]


def test_a_game_takes_arrays_wherever_it_takes_lists():
    lists = {
        "reward": [[[1, 0], [0, 1]], [[2, 0], [0, 3]]],
        "transition": [[[[0.5, 0.5]] * 2] * 2] * 2,
        "opponent_reward": [[[0, 1], [1, 0]]] * 2,
        "start": 1,
        "horizon": 2,
        "actions": [["up", "down"], ["left", "right"]],
        "states": [10, 20],
        "players": ["ann", "bob"],
    }

    def described(game):
        labels = [actions.labels for actions in game.actions]
        return repr((game.players, labels, game.variables, game.horizon, game.start, game.reward.mean))

    arrays = {name: np.array(value) for name, value in lists.items()}
    assert described(Game.from_arrays(**arrays)) == described(Game.from_arrays(**lists))

"""The range of the rewards that good play can earn."""

import numpy as np

from gamelang import Game
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.solvers.scale import earnable_range


def test_the_earnable_range_leaves_out_a_forbidden_action():
    problem = Problem.of(Game.from_arrays([[3, 1, 1e9], [0, 2, 1e9], [-1e20, -1e20, -1e20]]))
    assert earnable_range(problem) == (1, 1e9)
    assert earnable_range(fix_strategy(problem, 1, np.array([0.5, 0.5, 0]))) == (2, 2)


def test_the_earnable_range_leaves_out_avoidable_and_unreachable_states():
    successor = np.array([[0, 1], [0, 2], [3, 3], [0, 0], [4, 4]])
    reward = np.array([[1, 2], [4, 7], [5, 5], [-1e10, -1e10], [1e10, 1e10]])
    game = Game.from_arrays(reward[:, :, None], np.eye(5)[successor][:, :, None])
    assert earnable_range(Problem.of(game)) == (2, 7)

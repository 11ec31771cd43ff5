"""The Bayes envelope with durations, against closed forms."""

import pytest

from gamelang import Game, load
from gamelang.solvers.value import game_value
from tests.envelopes.asking import assert_level, level_at


@pytest.mark.parametrize("y", [0, 0.3, 0.8, 0.9, 15 / 16, 0.99, 1])
def test_the_duration_game(y):
    assert_level(level_at("bayes", load("duration"), [y, 1 - y]), max(5 * (1 - y), y / 3))


def test_bayes_is_the_best_ratio():
    game = Game.from_arrays([[3, 1], [1, 3]], duration=[[1, 1], [1, 2]])
    assert_level(level_at("bayes", game, [1 / 2] * 2), 2)

    game = Game.from_arrays([[3, 0, 1], [0, 3, 1], [1, 1, 2]], duration=[[1, 2, 3], [3, 1, 1], [1, 3, 2]])
    assert_level(level_at("bayes", game, [1 / 3] * 3), 0.8)
    assert game_value(game).bracket.middle == pytest.approx(0.708377, abs=1e-6)

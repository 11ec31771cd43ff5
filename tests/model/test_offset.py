"""Finding and removing a constant that all the rewards share."""

import numpy as np

from gamelang import Game
from gamelang.model.offset import reward_offset, without_offset

PAYOFFS = np.array([[3.0, 0], [1, 2]])


def test_an_offset_is_taken_off_per_unit_of_time():
    duration = np.array([[1.0, 2], [4, 8]])
    game = Game.from_arrays((PAYOFFS + 1e9) * duration, duration=duration)
    assert reward_offset(game) == 1e9 + 1  # what the safer row is sure to earn
    assert without_offset(game).reward.mean.tolist() == ((PAYOFFS - 1) * duration).ravel().tolist()


def test_a_penalty_that_can_be_avoided_is_no_offset():
    game = Game.from_arrays([*PAYOFFS, [-1e9, -1e9]])
    assert reward_offset(game) == 0
    assert without_offset(game) is game

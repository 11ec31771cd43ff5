"""Error messages are safe to print."""

import pytest

import gamelang
from gamelang import GamelangError


def test_an_error_cannot_steer_the_terminal():
    with pytest.raises(GamelangError) as caught:
        gamelang.load("\x1b[2J.game")
    assert "[2J" in caught.value.render()
    assert "\x1b" not in caught.value.render()

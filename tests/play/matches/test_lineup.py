"""Settling the length of a run together with the players that are sized for it."""

from types import SimpleNamespace

import pytest

from gamelang.play.matches.lineup import settle_steps
from gamelang.play.matches.options import Options
from tests.playing import load


@pytest.mark.parametrize(("asked", "expected"), [(None, 7), (5, 5)])
def test_players_are_made_for_the_steps_that_a_replay_sets(asked, expected):
    def make_players(options):
        return [SimpleNamespace(name="replay", recorded_stages=7, sized_for=options.steps)]

    options, (player,) = settle_steps(load("rock-paper-scissors"), Options(steps=asked), make_players, list)
    assert options.steps == expected
    assert player.sized_for == expected

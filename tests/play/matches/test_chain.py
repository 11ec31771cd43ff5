"""The chain of a pairing against the closed forms of a two-state chain."""

import numpy as np
import pytest

import gamelang
from gamelang.play.matches.chain import Chain
from gamelang.play.matches.lineup import match_players
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import MatchRunner


def test_values_are_extrapolated_beyond_the_stages_that_are_followed():
    game = gamelang.parse("""
        state s: 0..1
        actions p1: 0..0
        actions p2: 0..0
        transition s = {s: 0.999, 1 - s: 0.001}
        reward p1 = s
    """)
    stages = 5000
    players = match_players(game, "uniform", "uniform", Options(steps=stages, runs=1, baseline="none"))
    tallies = MatchRunner(game, players.options).play(*players.learners, *players.opponents, [stages])
    chain = Chain(game, tallies.play.mixes, noise=0.0, runs=1, stages=stages)

    differences = [np.diff(row) for row in chain.values(game.reward.mean)]
    truth = (1 - 0.998**stages) / 0.002
    assert differences[-1] < truth / 2
    assert chain.extrapolate(differences, chain.stages) == pytest.approx([truth], rel=1e-3)

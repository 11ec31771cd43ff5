"""A baseline's observer that is restored from a saved state reads the same as one that was never interrupted."""

import numpy as np
import pytest

from gamelang.play.engine.block import Block
from gamelang.play.matches.options import Options
from gamelang.play.matches.runner import context_of
from gamelang.play.players.build import player_factory
from gamelang.play.regret import episodic
from gamelang.play.regret.registry import make_baseline
from tests.games import MARKET
from tests.play.episodic.brute_force import random_game
from tests.playing import parse


def assert_restores(game, opponent, baseline_name, stages, **options):
    baseline = make_baseline(baseline_name, context_of(game, Options(steps=stages, **options)))
    pair = (player_factory(game, "uniform", 0), player_factory(game, opponent, 1))

    def new_block():
        block = Block(game, pair, range(2), seed=3)
        block.observers.append(baseline.bind(block))
        return block

    original = new_block()
    original.play_until(stages // 2 + 1)  # inside an episode, if there are any
    restored = new_block()
    restored.set_state(original.get_state())

    readings = []
    for block in (original, restored):
        block.play_until(stages)
        readings.append(block.observers[-1].read())
    np.testing.assert_equal(*readings)


@pytest.mark.parametrize("baseline", ["order(2)", "order(11)", "swap", "categories", "experts", "truth"])
def test_a_baseline_of_a_stochastic_game(baseline):
    assert_restores(parse(MARKET), "moody", baseline, 2000, experts=["follower", "coin"], classifier="phase")


@pytest.mark.parametrize("baseline", ["markov-policies", "general-policies"])
def test_a_baseline_of_an_episodic_game(baseline, monkeypatch):
    monkeypatch.setattr(episodic, "_CAPACITY", 32)  # so that the store is emptied into the scores before the save
    monkeypatch.setattr(episodic, "_FEW_SCORES", 0)
    assert_restores(random_game(4, horizon=2), "drifting", baseline, 160)

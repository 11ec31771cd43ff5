"""The greedy path, and the strategy that dominates a learner."""

import numpy as np
import pytest

import gamelang
from gamelang import Game
from gamelang.play.engine.block import Block
from gamelang.play.players import build
from gamelang.play.players.dominance import greedy_path, least_gain
from gamelang.play.players.schedule import make_schedule, pure_strategies
from tests.playing import recorded, seated


@pytest.mark.parametrize("learner", ["fictitious-play", "regret-matching", "exp3", "calibrated"])
def test_the_dominating_strategy_gains_on_the_path_and_loses_one_stage_at_most(learner):
    game = Game.from_arrays([[3, 0, 1], [0, 2, 1]])
    assert least_gain(game) == pytest.approx(6 / 5)
    path = greedy_path(game, build.player_factory(game, learner, 0), 400)
    strayed = np.r_[1 - path[0] % 2, path[1:]]
    opponents = [make_schedule(str(n), game, pure_strategies(game), each) for n, each in enumerate([path, strayed])]
    played = gamelang.simulate(game, [learner, f'dominate("{learner}")'], opponents, steps=400, baseline="none")
    on_path, off_path = (each.reward for each in played.differences)
    assert on_path.ci95[1] >= 6 / 5
    assert -3 / 400 - 1e-12 <= off_path.mean <= 0


def test_off_the_path_it_plays_as_the_learner_would_even_with_noise():
    game = Game.from_arrays([[3, 0, 1], [0, 2, 1]])

    def late_actions(player):
        played = Block(game, seated(game, player, "uniform", stages=100), range(4), seed=0, noise=0.2)
        (actions,) = recorded(played, 100, lambda: played.stage.actions[0])
        return actions[20:]

    assert (late_actions('dominate("exp3")') == late_actions("exp3")).all()
